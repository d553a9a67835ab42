"""Where and how an ITK metric looks at its images: masks, interpolators, the virtual domain and points."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from itk_retina._util.types import Points
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.interop.itk.side import Side, carried, geometry_of
from itk_retina.io.images.read import toolkit_of

# The name of a virtual image that a run has left on a metric, since ITK cannot unset one.
LEFT_BY_A_RUN = "itk_retina: the fixed image's grid"

_ORDERS = {"NearestNeighborInterpolateImageFunction": 0, "LinearInterpolateImageFunction": 1}


@dataclass(frozen=True, eq=False)
class MetricSettings:
    """What an `itk.ImageToImageMetricv4` was told, as ITK's objects. None is not set."""

    fixed_mask: Any = None
    moving_mask: Any = None
    fixed_interpolator: Any = None
    moving_interpolator: Any = None
    virtual_image: Any = None
    fixed_points: Any = None
    virtual_points: Any = None
    use_points: bool | None = None
    use_virtual_points: bool | None = None

    def __post_init__(self) -> None:
        if self.virtual_image is not None and 0 in geometry_of(self.virtual_image).size:
            raise InputError("SetVirtualDomain: the region is empty; give it a size, or Update() its image")

    @classmethod
    def of(cls, metric: Any) -> Self:
        virtual = metric.GetVirtualImage()
        return cls(
            metric.GetFixedImageMask(),
            metric.GetMovingImageMask(),
            metric.GetModifiableFixedInterpolator(),
            metric.GetModifiableMovingInterpolator(),
            None if virtual is None or virtual.GetObjectName() == LEFT_BY_A_RUN else virtual,
            metric.GetFixedSampledPointSet(),
            metric.GetVirtualSampledPointSet(),
            metric.GetUseSampledPointSet(),
            metric.GetUseVirtualSampledPointSet(),
        )

    def over(self, others: Self) -> Self:
        """These where they are set, and else the `others`."""
        return replace(others, **{name: value for name, value in vars(self).items() if value is not None})

    def applied(self, side: Side) -> Side:
        """The fixed or the moving `side`, with its mask and interpolator."""
        mask, interpolator = (getattr(self, f"{side.name}_{part}") for part in ("mask", "interpolator"))
        return replace(side, mask=mask, order=order_of(interpolator, f"Set{side.name.title()}Interpolator"))

    def points(self, grid: Geometry, fixed_transform: Any) -> Points | None:
        """The sampled points in the virtual space, if they are in use."""
        if not self.use_points:
            return None
        if self.use_virtual_points:
            return points_of(self.virtual_points, grid.ndim, "SetVirtualSampledPointSet")
        called = "SetFixedSampledPointSet"
        points = points_of(self.fixed_points, grid.ndim, called)
        if fixed_transform is not None:
            if (inverse := fixed_transform.GetInverseTransform()) is None:
                raise InputError(
                    f"{called}: the fixed transform has no inverse; use SetVirtualSampledPointSet"
                )
            points = carried(inverse, points, grid)
        # ITK drops fixed points that lie outside the virtual domain, but no virtual ones.
        points = points[grid.contains(grid.to_pixels(points))]
        if not len(points):
            raise InputError(f"{called}: no point lies in the virtual domain; give physical coordinates")
        return points


def order_of(interpolator: Any, called: str) -> int:
    """The order of the B-spline that an ITK interpolator is."""
    import itk

    if interpolator is None:
        return 1
    name = interpolator.GetNameOfClass() if toolkit_of(interpolator) == "itk" else type(interpolator).__name__
    if name == "BSplineInterpolateImageFunction":
        return int(itk.down_cast(interpolator).GetSplineOrder())
    if name not in _ORDERS:
        raise InputError(
            f"{called}: a Python metric cannot use a {name}; give ITK's {', '.join(_ORDERS)} or "
            "BSplineInterpolateImageFunction"
        )
    return _ORDERS[name]


def points_of(given: Any, ndim: int, called: str) -> Points:
    """The points of an `itk.PointSet`, or of an array with a row for each."""
    import itk

    if toolkit_of(given) == "itk" and hasattr(given, "GetNumberOfPoints"):
        given = itk.array_from_vector_container(given.GetPoints()) if given.GetNumberOfPoints() else None
    if given is None:
        raise InputError(f"{called}: there are no points; give some, or call SetUseSampledPointSet(False)")
    try:
        points = np.array(given, np.float64)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.shape[1:] != (ndim,) or not len(points) or not np.isfinite(points).all():
        raise InputError(f"{called}: expected an itk.PointSet or an (N, {ndim}) array, of finite points")
    return points
