"""The proxy metric: a stock ITK metric that is made to report a value and a derivative computed in Python.

ITK's wheels never call a Python subclass. Its mean squares, however, has the value mean(d^2) and the
derivative mean(2 d J(x)^T G(T(x))), where d is the difference of two images and G the moving one's gradient
image. On tiny images of our own, d and G can be written so that these come out as any numbers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.interop.itk.values import as_array, jacobians, transformed
from itk_retina.transforms.lattice import lattice

# The moving image's pixels are this many times the real image's extent, so that no transform leaves it.
REACH = 2.0**14
# The twin's pixels are so large that no parameter moves a point measurably.
TWIN_SPACING = 2.0**60


class ProxyMetric:
    """`metric` goes into a registration of images of `image_type`; `take_over` then starts each level."""

    def __init__(self, image_type: Any) -> None:
        import itk

        self._image_type, self._ndim = image_type, image_type.GetImageDimension()
        self.metric = itk.MeanSquaresImageToImageMetricv4[image_type, image_type].New()
        self.metric.SetMaximumNumberOfWorkUnits(1)
        self._points_type = itk.PointSet[itk.template(image_type)[1][0], self._ndim]
        self._twin: Any = None
        self.hand_back()

    def hand_back(self) -> None:
        """Let the registration set the next level's real images, which need no gradient."""
        self.metric.SetUseMovingImageGradientFilter(False)
        self.metric.SetUseFixedImageGradientFilter(False)
        self.metric.SetUseSampledPointSet(False)
        self.metric.SetUseVirtualSampledPointSet(False)
        if self._twin is not None:
            self._twin.RemoveAllObservers()
        self._twin = None

    def take_over(self, transform: Any, centre: Array, extent: float) -> None:
        """Report any transform's value and a linear one's derivative, by probes at a box's corners."""
        n = self._ndim
        # ITK keeps the probes in single precision, so they lie on multiples of a power of two.
        side = 2.0 ** np.ceil(np.log2(extent))
        corner = np.round(centre / side) * side
        self._transform, self._probes = transform, corner + side * lattice([np.arange(2.0)] * n)
        points = self._points_type.New()
        for index, probe in enumerate(self._probes.tolist()):
            points.SetPoint(index, probe)
        step = REACH * max(side, np.abs(corner).max(), np.abs(transformed(transform, self._probes)).max())
        self._nodes = np.column_stack([lattice([np.arange(4) - 1.5] * n) * step / side, np.ones(4**n)])
        self._side = side
        self.metric.SetVirtualSampledPointSet(points)
        self.metric.SetUseSampledPointSet(True)
        self.metric.SetUseVirtualSampledPointSet(True)
        fixed = self._image(self._image_type, [2] * n, side, corner)
        self._install(transform, fixed, self._image(self._image_type, [4] * n, step, np.full(n, -1.5 * step)))

    def take_over_spline(self, transform: Any, guarded: Callable[[Callable[[], None]], Any]) -> None:
        """Report a B-spline's derivative.

        The optimizer moves a twin, a displacement field with a pixel for each control point, whose Jacobian
        is the identity. Its parameters are copied to the real transform, by an observer that is `guarded`.
        """
        import itk

        n = self._ndim
        grid = as_array(transform.GetFixedParameters())[:n].astype(int).tolist(), TWIN_SPACING, np.zeros(n)
        twin = self._twin = itk.DisplacementFieldTransform[itk.D, n].New()
        twin.SetDisplacementField(self._image(itk.Image[itk.Vector[itk.D, n], n], *grid))
        twin.SetParameters(transform.GetParameters())
        self.metric.SetUseSampledPointSet(False)
        self._install(twin, self._image(self._image_type, *grid), self._image(self._image_type, *grid))
        twin.AddObserver(itk.ModifiedEvent(), guarded(lambda: transform.SetParameters(twin.GetParameters())))

    def report(self, value: float, derivative: Array | None) -> None:
        """Make the metric give this positive value and, in ITK's sign, this derivative."""
        count = len(self._differences)
        # One difference makes up for the rounding of the others, so single-precision images lose nothing.
        self._differences[1:] = np.sqrt(value * count / (count - 1)) * (1 - 1e-6)
        self._differences[0] = np.sqrt(value * count - (count - 1) * float(self._differences[1]) ** 2)
        if derivative is None:
            return
        twice = 2 * self._differences.astype(np.float64)[:, None]
        if self._twin is not None:
            self._gradient[...] = derivative.reshape(count, -1) / twice
            return
        # G is a linear field, whose coefficients the derivative is linear in.
        mapped = np.column_stack([transformed(self._transform, self._probes) / self._side, np.ones(count)])
        middle = np.append(mapped[:, :-1].mean(axis=0), 0)
        effects = np.einsum(
            "ik,iap->pka", (mapped - middle) * twice / count, jacobians(self._transform, self._probes)
        )
        effects = effects.reshape(len(derivative), -1)
        norms = np.linalg.norm(effects, axis=1) + 1e-300
        field = np.linalg.lstsq(effects / norms[:, None], derivative / norms)[0]
        self._gradient[...] = (self._nodes - middle) @ field.reshape(-1, self._ndim)

    def refuse(self) -> None:
        """Make the metric throw when it is next evaluated, which ends the optimizer."""
        self.metric.SetUseSampledPointSet(True)
        self.metric.SetUseVirtualSampledPointSet(True)
        self.metric.SetVirtualSampledPointSet(self._points_type.New())

    def _install(self, transform: Any, fixed: Any, moving: Any) -> None:
        import itk

        metric = self.metric
        metric.SetFixedTransform(itk.IdentityTransform[itk.D, self._ndim].New())
        metric.SetMovingTransform(transform)
        metric.SetVirtualDomainFromImage(fixed)
        metric.SetFixedImage(fixed)
        metric.SetMovingImage(moving)
        metric.SetUseMovingImageGradientFilter(True)
        metric.Initialize()
        self._differences = itk.array_view_from_image(fixed).view(np.ndarray).reshape(-1)
        gradient = itk.array_view_from_image(metric.GetMovingImageGradientImage())
        self._gradient = gradient.view(np.ndarray).reshape(-1, self._ndim)

    @staticmethod
    def _image(image_type: Any, size: list[int], spacing: float, origin: Array) -> Any:
        image = image_type.New()
        image.SetRegions(size)
        image.SetSpacing([float(spacing)] * len(size))
        image.SetOrigin(origin.tolist())
        image.Allocate(True)
        return image
