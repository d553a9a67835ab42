"""One run of an `itk.ImageRegistrationMethodv4`, whose optimizer gets a Python cost from a proxy metric.

It rests on ITK's order of events. Each level sends `MultiResolutionIterationEvent`, gives the metric that
level's images, and starts the optimizer, whose `StartEvent` comes before its first evaluation. From then on
the transform's `ModifiedEvent` comes before every other.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.interop.itk.composite import chained, split
from itk_retina.interop.itk.mesh import MeshSizes, meshes_of, remesh
from itk_retina.interop.itk.motion import is_spline, motion_class
from itk_retina.interop.itk.proxy_metric import ProxyMetric
from itk_retina.interop.itk.quirks import Quirks
from itk_retina.interop.itk.settings import LEFT_BY_A_RUN, MetricSettings
from itk_retina.interop.itk.side import geometry_of
from itk_retina.interop.itk.values import as_array

# A value and, if it is asked for, a derivative in ITK's sign, under the transform as it is now.
CostFunction = Callable[[bool], tuple[float, Array | None]]

# The proxy metric's value must be positive, so this many times a level's first value, or 1, is added. Much
# more would blunt the optimizers' tolerances, which are relative.
HEADROOM = 8.0


class Session:
    """`cost_for(metric, transform, with_derivative)` is called as each level starts.

    `metric` is then an ITK metric that holds the level's smoothed images and its virtual grid, and
    `transform` is the registration's. A `virtual_image` replaces the domain of the registration's own metric.
    """

    def __init__(
        self,
        registration: Any,
        cost_for: Callable[[Any, Any, bool], CostFunction],
        virtual_image: Any = None,
        mesh_sizes: MeshSizes | None = None,
    ) -> None:
        import itk

        self._registration, self._cost_for = registration, cost_for
        self._quirks = Quirks.of(registration.GetModifiableOptimizer())
        self._proxy = ProxyMetric(type(registration.GetFixedImage()))
        self.usual_metric = itk.down_cast(registration.GetModifiableMetric())
        self._usual_domain = MetricSettings.of(self.usual_metric).virtual_image
        if (domain := self._usual_domain if virtual_image is None else virtual_image) is not None:
            _set_domain(self._proxy.metric, domain)
        self._mesh_sizes = mesh_sizes
        self.offset = 0.0
        self._observed: list[tuple[Any, int]] = []
        self._cost: CostFunction | None = None
        self._error: BaseException | None = None
        # The registration's transform, the parts of it that stay, and the one that is optimised.
        self._whole: Any = None
        self._held: list[Any] = []
        self._transform: Any = None
        self._level = 0
        self._stand_in: Any = None
        self._preparing = False
        self._reported: tuple[object, bool] = None, False

    def run(self) -> None:
        import itk

        registration, optimizer = self._registration, self._quirks.optimizer
        self._observe(registration, itk.MultiResolutionIterationEvent(), self._level_comes)
        self._observe(self._proxy.metric, itk.ModifiedEvent(), self._level_is_set_up)
        self._observe(optimizer, itk.StartEvent(), self.start_level)
        self._observe(optimizer, itk.IterationEvent(), self._iteration_ends)
        printed = getattr(sys, "last_value", None)
        registration.SetMetric(self._proxy.metric)
        try:
            registration.Update()
        except RuntimeError:
            # Of an exception that escaped an observer, such as an untimely Ctrl-C, ITK keeps only this trace.
            if self._error is None and getattr(sys, "last_value", None) is not printed:
                self._error = sys.last_value
            if self._error is None:
                raise
        finally:
            self._preparing = False
            for subject, tag in self._observed:
                subject.RemoveObserver(tag)
            self._proxy.hand_back()
            registration.SetMetric(self.usual_metric)
            self._restore_domain()
        if self._error is not None:
            raise self._error
        self._level_ends()
        # Otherwise a filter downstream would run the registration again, with its usual metric.
        registration.GetTransformOutput().DataHasBeenGenerated()

    def _restore_domain(self) -> None:
        """Otherwise the next run would take the last level's grid for the user's."""
        if self._usual_domain is not None:
            _set_domain(self.usual_metric, self._usual_domain)
        elif self.usual_metric.GetVirtualImage() is not None:
            _set_domain(self.usual_metric, self._registration.GetFixedImage())
            self.usual_metric.GetModifiableVirtualImage().SetObjectName(LEFT_BY_A_RUN)

    def _observe(self, subject: Any, event: Any, action: Callable[[], None]) -> None:
        self._observed.append((subject, subject.AddObserver(event, self._guarded(action))))

    def _guarded(self, action: Callable[[], None]) -> Callable[[], None]:
        """ITK would print an observer's exception and lose its type, so it is kept and the proxy throws."""

        def observer() -> None:
            try:
                if self._error is None:
                    action()
            except BaseException as error:
                self._error = error
                self._proxy.refuse()

        return observer

    def _level_comes(self) -> None:
        import itk

        registration = self._registration
        if self._transform is None:
            # Unless the registration runs in place, this is a copy of the initial transform.
            self._whole = itk.down_cast(registration.GetModifiableTransform())
            self._held, self._transform = split(self._whole)
            motion_class(self._transform)
            self._observe(self._transform, itk.ModifiedEvent(), self._transform_moves)
        else:
            self._level_ends()
        self._proxy.hand_back()
        self._level = registration.GetCurrentLevel()
        if self._mesh_sizes is not None:
            meshes = meshes_of(self._mesh_sizes, self._transform, registration.GetNumberOfLevels())
            remesh(self._transform, meshes[self._level])
        self._whole.Modified()  # a composite remembers its number of parameters
        self._quirks.check_weights(as_array(registration.GetOptimizerWeights()), self._transform)
        self._preparing = True

    def _level_ends(self) -> None:
        if self._cost is None:
            raise InputError(f"optimizer {self._quirks.name}: never started, so it has not seen the metric")
        self._cost = None
        self._quirks.after_level(self._transform)

    def _level_is_set_up(self) -> None:
        """Runs at each change of the proxy, since no event marks the end of the registration's set-up."""
        metric, usual = self._proxy.metric, self.usual_metric
        if not self._preparing or metric.GetVirtualImage() is None:
            return
        # An estimator of scales asks the usual metric, and shakes its transform: that one gets a stand-in.
        self._stand_in = self._transform.Clone()
        earlier = self._registration.GetMovingInitialTransform()
        usual.SetMovingTransform(chained(earlier, *self._held, self._stand_in))
        usual.SetVirtualDomainFromImage(metric.GetVirtualImage())
        self._quirks.before_level(self._transform, usual)

    def start_level(self) -> None:
        """Make the proxy metric report the cost, if a level has just been set up."""
        if not self._preparing:  # LBFGS2 starts twice a level
            return
        self._preparing = False
        with_derivative = self._quirks.wants != "never"
        grid = geometry_of(self._proxy.metric.GetVirtualImage())
        cost = self._cost_for(self._proxy.metric, self._whole, with_derivative)
        if with_derivative and is_spline(self._transform):
            self._proxy.take_over_spline(self._transform, self._guarded)
        else:
            extent = np.multiply(grid.size, grid.spacing).max()
            self._proxy.take_over(self._transform, np.array(grid.origin), extent)
        self._cost, self.offset = cost, HEADROOM * max(abs(cost(with_derivative)[0]), 1)
        self._report(with_derivative)

    def _transform_moves(self) -> None:
        # The user's observer of the next level comes before ours, and may give a spline another mesh.
        if self._registration.GetCurrentLevel() == self._level:
            self._report(self._quirks.wants == "always")

    def _iteration_ends(self) -> None:
        if self._quirks.wants == "each iteration":
            self._report(with_derivative=True)
        if self._quirks.wants != "never" and self._stand_in is not None:
            self._stand_in.SetParameters(self._transform.GetParameters())

    def _report(self, with_derivative: bool) -> None:
        if self._cost is None:
            return
        found = self._cost(with_derivative)
        # An update modifies the transform twice, and a cost that remembers then gives the same object.
        if found is self._reported[0] and with_derivative == self._reported[1]:
            return
        (value, derivative), self._reported = found, (found, with_derivative)
        value, knee = value + self.offset, self.offset / HEADROOM
        if value < knee:  # it curves smoothly towards zero, which leaves every optimum where it is
            fraction = knee / (2 * knee - value)
            value, derivative = knee * fraction, None if derivative is None else derivative * fraction**2
        self._proxy.report(value, derivative if with_derivative else None)


def _set_domain(metric: Any, image: Any) -> None:
    """From an image of any pixel type."""
    metric.SetVirtualDomain(
        image.GetSpacing(), image.GetOrigin(), image.GetDirection(), image.GetLargestPossibleRegion()
    )
