"""Our metrics, or any Python function of two arrays, inside ITK's v4 registration framework."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial, partialmethod
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from itk_retina._util.threads import small_arrays
from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import ImageLike
from itk_retina.interop.itk.checks import check_dimensions, check_registration, checked_image
from itk_retina.interop.itk.composite import chained, split
from itk_retina.interop.itk.cost import Cost
from itk_retina.interop.itk.mesh import MeshSizes
from itk_retina.interop.itk.sampling import Sampling, drawn_by
from itk_retina.interop.itk.session import Session
from itk_retina.interop.itk.setters import METRIC, MissingSetterError, refuse_unhonoured, rule_for
from itk_retina.interop.itk.settings import MetricSettings, order_of
from itk_retina.interop.itk.side import Side, geometry_of
from itk_retina.interop.itk.values import as_array, as_parameters
from itk_retina.io.images.read import toolkit_of
from itk_retina.metrics import as_metric
from itk_retina.metrics.base import MetricLike

if TYPE_CHECKING:
    import itk


class ImageToImageMetric:
    """A Python metric that ITK's optimizers can optimise. It is not a subclass of ITK's C++ metric.

    `metric` is a metric, its name as in "rmi:radius=3", or a function of two arrays and perhaps a mask, where
    higher is better. The signs here are ITK's: the value is minus the metric, and the derivative points the
    way that lowers the value.

    During `run`, the optimizer sees a stock mean squares metric on two tiny images, whose pixels are
    rewritten at every step so that it reports the Python metric plus a constant. Tolerances that are relative
    to the value are looser for that constant.

    A metric of resampled pixels has false optima, so the optimizer gets a form without them. MI and its like
    are read between pixels, and FNMI, RMI, FMI and NIMI from sampled windows. `GetValue` gives the metric as
    defined, at the cost of one more evaluation; with sampling it gives the optimizer's form. A metric without
    a gradient costs two evaluations for each parameter.

    Of ITK's optimizers:

    - Amoeba, Powell, OnePlusOneEvolutionary, GradientDescent, ConjugateGradientLineSearch and LBFGS2 work as
      usual. GradientDescentLineSearch needs tuning.
    - RegularStepGradientDescent opens each level with a step of `LearningRate`, which can be a radian. With
      random samples, that now and then throws an aligned pair off.
    - Exhaustive ends each level on its best grid point, not its last.
    - QuasiNewton needs a scales estimator and tuning, and is refused with a B-spline.
    - LBFGSB ignores scales, and ITK crashes on its `SetScales` before it has a metric.
    - LBFGS and any other are refused, since they would not see the metric.

    Examples:
        >>> import itk, itk_retina, numpy as np
        >>> image = itk.image_from_array(np.random.default_rng(0).random((32, 32), np.float32))
        >>> metric = itk_retina.ImageToImageMetric("ncc")
        >>> metric.SetFixedImage(image)
        >>> metric.SetMovingImage(image)
        >>> round(metric.GetValue(), 3)
        -1.0
    """

    def __init__(self, metric: MetricLike = "fnmi") -> None:
        self.metric = as_metric(metric)
        self._fixed, self._moving = Side("fixed", None), Side("moving", None)
        self._settings = MetricSettings()
        self._transform: Any = None
        # What `GetValue` reports, made once it is asked for, and what the optimizer of `run` sees.
        self._cost: Callable[[], Cost] | None = None
        self._climbed: Cost | None = None
        self._session: Session | None = None

    def run(
        self, registration: "itk.ImageRegistrationMethodv4", *, mesh_sizes: MeshSizes | None = None
    ) -> "itk.Transform":
        """In place of `registration.Update()`. Gives the optimised transform.

        The images, transforms, optimizer, levels and sampling are the registration's. The masks,
        interpolators, virtual domain and sampled points are those set here, or else those of its own metric.
        A setting that cannot be honoured raises an `InputError` that names its setter.

        `mesh_sizes` gives a B-spline another mesh at each level, as ITK's adaptors do in C++: for each level,
        the number of cells along every axis, or along each.

        A mesh that divides the cells of the one before keeps the warp exactly. A new mesh resets the
        optimizer's scales to 1, unless it has an estimator.

        Images are float or double. Of a `CompositeTransform` the last transform is optimised, after
        `SetOnlyMostRecentTransformToOptimizeOn()`. A displacement field cannot be. Samples differ between
        runs unless you call `MetricSamplingReinitializeSeed(seed)`. The stock metric's own formula, such as
        its bins, has no effect. `interop/itk/setters.py` says what becomes of every setter.

        A sampling percentage is drawn as windows for FNMI and RMI, and as blocks of pixels for a metric of
        whole images. Of the latter, only your own function takes sampled points. An exception or Ctrl-C in
        the metric comes out as itself, and the same objects can run again.
        """
        check_registration(registration)
        refuse_unhonoured(registration)
        if self._settings.use_points and registration.GetMetricSamplingStrategy():
            raise InputError(
                "SetMetricSamplingStrategy: would replace the points of SetUseSampledPointSet; use only one"
            )
        check_dimensions(registration.GetFixedImage(), virtual_domain=self._settings.virtual_image)
        self._fixed = Side(
            "fixed", registration.GetFixedImage(), None, registration.GetFixedInitialTransform()
        )
        self._moving = Side(
            "moving", registration.GetMovingImage(), None, registration.GetMovingInitialTransform()
        )
        self._transform, self._cost = registration.GetInitialTransform() or registration.GetTransform(), None
        cost_for = partial(self._cost_of_level, registration)
        self._session = Session(registration, cost_for, self._settings.virtual_image, mesh_sizes)
        with small_arrays():
            self._session.run()
        return self._transform

    def SetFixedImage(self, image: "itk.Image") -> None:
        self._fixed, self._cost = replace(self._fixed, image=checked_image(image, "SetFixedImage")), None

    def SetMovingImage(self, image: "itk.Image") -> None:
        self._moving, self._cost = replace(self._moving, image=checked_image(image, "SetMovingImage")), None

    def SetFixedImageMask(self, mask: "itk.SpatialObject | ImageLike | None") -> None:
        """Any spatial object, an image, or an array of the image's shape; None for no mask."""
        self._set(fixed_mask=mask)

    def SetMovingImageMask(self, mask: "itk.SpatialObject | ImageLike | None") -> None:
        """See `SetFixedImageMask`."""
        self._set(moving_mask=mask)

    def SetFixedInterpolator(self, interpolator: "itk.InterpolateImageFunction") -> None:
        """ITK's nearest-neighbour, linear or B-spline interpolator."""
        order_of(interpolator, "SetFixedInterpolator")
        self._set(fixed_interpolator=interpolator)

    def SetMovingInterpolator(self, interpolator: "itk.InterpolateImageFunction") -> None:
        """See `SetFixedInterpolator`."""
        order_of(interpolator, "SetMovingInterpolator")
        self._set(moving_interpolator=interpolator)

    def SetVirtualDomain(self, spacing: Any, origin: Any, direction: Any, region: "itk.ImageRegion") -> None:
        """The grid on which the metric is taken, in place of the fixed image's."""
        import itk

        try:
            image = itk.Image[itk.F, region.GetImageDimension()].New(
                Regions=region, Spacing=spacing, Origin=origin, Direction=direction
            )
        except (AttributeError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                "SetVirtualDomain: expected an image's spacing, origin, direction and itk.ImageRegion"
            ) from error
        self._set(virtual_image=image)

    def SetVirtualDomainFromImage(self, image: "itk.Image") -> None:
        checked_image(image, "SetVirtualDomainFromImage").UpdateOutputInformation()
        self.SetVirtualDomain(
            image.GetSpacing(), image.GetOrigin(), image.GetDirection(), image.GetLargestPossibleRegion()
        )

    def SetFixedSampledPointSet(self, points: "itk.PointSet | Array") -> None:
        """Physical points of the fixed image. As in ITK, they count after `SetUseSampledPointSet(True)`."""
        self._set(fixed_points=points)

    def SetVirtualSampledPointSet(self, points: "itk.PointSet | Array") -> None:
        """Points of the virtual space. They count after `SetUseVirtualSampledPointSet(True)` as well."""
        self._set(virtual_points=points)

    def SetUseSampledPointSet(self, use: bool) -> None:
        self._set(use_points=bool(use))

    def SetUseVirtualSampledPointSet(self, use: bool) -> None:
        self._set(use_virtual_points=bool(use))

    UseSampledPointSetOn = partialmethod(SetUseSampledPointSet, True)
    UseSampledPointSetOff = partialmethod(SetUseSampledPointSet, False)
    UseVirtualSampledPointSetOn = partialmethod(SetUseVirtualSampledPointSet, True)
    UseVirtualSampledPointSetOff = partialmethod(SetUseVirtualSampledPointSet, False)

    def SetFixedTransform(self, transform: "itk.Transform") -> None:
        self._fixed, self._cost = replace(self._fixed, transform=transform), None

    def SetMovingTransform(self, transform: "itk.Transform") -> None:
        if toolkit_of(transform) != "itk" or not hasattr(transform, "TransformPoint"):
            raise InputError(f"SetMovingTransform: expected an itk transform, got {type(transform).__name__}")
        self._transform, self._moving, self._cost = transform, replace(self._moving, transform=None), None

    SetFixedObject, SetMovingObject, SetTransform = SetFixedImage, SetMovingImage, SetMovingTransform

    def SetParameters(self, parameters: "itk.OptimizerParameters | Array") -> None:
        """Those of the moving transform."""
        values = as_array(parameters) if toolkit_of(parameters) == "itk" else np.ravel(parameters)
        if self._transform is None or len(values) != self.GetNumberOfParameters():
            raise InputError(
                f"SetParameters: got {len(values)}, but the transform of SetMovingTransform has "
                f"{self.GetNumberOfParameters()}"
            )
        self._transform.SetParametersByValue(as_parameters(values))

    def __getattr__(self, name: str) -> NoReturn:
        if rule := rule_for(name, METRIC):
            raise MissingSetterError(f"{name}: ImageToImageMetric does not take it, since {rule.note}")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def GetFixedImage(self) -> "itk.Image":
        return self._fixed.image

    def GetMovingImage(self) -> "itk.Image":
        return self._moving.image

    def GetMovingTransform(self) -> "itk.Transform":
        return self._transform

    def GetNumberOfParameters(self) -> int:
        return 0 if self._transform is None else int(self._transform.GetNumberOfParameters())

    def Initialize(self) -> None:
        """Prepare to work alone. Call it again if anything but the optimised transform changes in place."""
        import itk

        for side in (self._fixed, self._moving):
            if side.image is None:
                raise InputError(
                    f"Initialize: there is no {side.name} image; call Set{side.name.title()}Image"
                )
        if self._transform is None:
            self._transform = itk.TranslationTransform[itk.D, self._fixed.image.GetImageDimension()].New()
        domain = self._settings.virtual_image
        check_dimensions(
            self._fixed.image,
            moving_image=self._moving.image,
            moving_transform=self._transform,
            fixed_transform=self._fixed.transform,
            virtual_domain=domain,
        )
        grid = geometry_of(self._fixed.image if domain is None else domain)
        points = self._settings.points(grid, self._fixed.transform)
        sampling = None if points is None else Sampling(points=points)
        cost = self._builder(grid, self._fixed, self._moving, self._settings)(sampling)
        self._cost = lambda: cost

    def GetValue(self) -> float:
        """Minus the metric under the transform as it is now; during and after `run`, on the latest level."""
        return self._ready()(False)[0]

    def GetValueAndDerivative(self) -> tuple[float, Array]:
        value, derivative = self._ready()(True)
        assert derivative is not None
        return value, derivative.copy()

    def GetDerivative(self) -> Array:
        return self.GetValueAndDerivative()[1]

    def GetValueOffset(self) -> float:
        """What the optimizer's own value exceeds `GetValue()` by just now, on the latest level of `run`."""
        if self._session is None or self._climbed is None:
            return 0.0
        return self._session.offset - self.GetValue() + self._climbed(False)[0]

    def _set(self, **settings: Any) -> None:
        self._settings, self._cost = replace(self._settings, **settings), None

    def _ready(self) -> Cost:
        if self._session is not None:  # the user's observer of `StartEvent` comes before ours
            self._session.start_level()
        if self._cost is None:
            self.Initialize()
        assert self._cost is not None
        return self._cost()

    def _cost_of_level(self, registration: Any, level: Any, transform: Any, with_derivative: bool) -> Cost:
        assert self._session is not None
        settings = self._settings.over(MetricSettings.of(self._session.usual_metric))
        grid = geometry_of(level.GetVirtualImage())
        # As in ITK, a strategy replaces the metric's own points.
        drawn = bool(registration.GetMetricSamplingStrategy())
        points = None if drawn else settings.points(grid, self._fixed.transform)
        sampling = drawn_by(registration, level, self.metric) if drawn else Sampling(points=points)
        fixed = replace(self._fixed, image=level.GetFixedImage())
        moving = replace(self._moving, image=level.GetMovingImage())
        self._transform = transform
        build = self._builder(grid, fixed, moving, settings)
        climbed = self._climbed = build(sampling, smooth=with_derivative)
        self._cost = cache(build) if points is None and not drawn else lambda: climbed
        return climbed

    def _builder(
        self, grid: Geometry, fixed: Side, moving: Side, settings: MetricSettings
    ) -> Callable[..., Cost]:
        held, optimised = split(self._transform)
        if held:
            moving = replace(moving, transform=chained(moving.transform, *held))
        return partial(Cost, self.metric, settings.applied(fixed), settings.applied(moving), optimised, grid)
