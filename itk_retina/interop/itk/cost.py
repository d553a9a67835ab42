"""One of our metrics between two ITK images, as a function of an ITK transform. Lower is better."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import sample_mask
from itk_retina.interop.foreign import as_map
from itk_retina.interop.itk.motion import motion_class
from itk_retina.interop.itk.values import transformed
from itk_retina.io.images.read import as_image
from itk_retina.metrics.base import Metric
from itk_retina.stages.optimise.objective import Objective
from itk_retina.transforms import Map
from itk_retina.transforms.fit import fit_linear

# A finite difference moves the grid by at most this many of its pixels each way: enough to cross the steps of
# a histogram, and too little to blur the optimum.
DIFFERENCE_PX = 0.25
# Some optimizers return to an earlier position between their trials.
REMEMBERED = 4
_FARTHEST = 1e20


@dataclass(frozen=True)
class Side:
    """An ITK image, its mask, and the transform from the virtual grid's space into its own."""

    name: str
    image: Any
    mask: Any = None
    transform: Any = None


class _OnPixels(Objective):
    """The moving level is the full image, so mapped points are sampled as they come, which is quicker."""

    def _on_level(self, mapped: Points) -> Array:
        return np.ascontiguousarray(mapped.T, np.float32).reshape(-1, *self.fixed.shape)


class Cost:
    """Minus the metric on a virtual `grid`, under `transform` as it is at each call.

    `moving.transform` applies after `transform`. With `smooth`, a histogram takes a spline window, so that
    its value fits its derivative. A pointwise metric sees only a `fraction` of the pixels.
    """

    def __init__(
        self,
        metric: Metric,
        fixed: Side,
        moving: Side,
        transform: Any,
        grid: Geometry,
        *,
        smooth: bool = False,
        fraction: float = 1.0,
    ) -> None:
        self.grid = grid
        on_grid = _resampled(*_level(fixed), fixed.transform, grid)
        level, geometry = _level(moving)
        after = geometry.physical_to_pixels
        if moving.transform is not None and moving.transform.IsLinear():
            after = after @ _matrix_of(moving.transform, grid)
        elif moving.transform is not None:
            own = geometry_of(fixed.image)
            level, after = _resampled(level, geometry, moving.transform, own), own.physical_to_pixels
        samples = int(fraction * np.count_nonzero(on_grid.mask)) + 1 if fraction < 1 else None
        self._objective = _OnPixels(metric, on_grid, level, samples=samples)
        self._motion = motion_class(transform)(
            transform, self._objective.axes, grid.pixels_to_physical, after
        )
        mapped = self._motion.mapped(self._motion.state())
        if not np.isfinite(mapped).all() or not self._objective.counted(mapped).any():
            raise InputError(
                "the images do not overlap under the transform; check its parameters and the masks"
            )
        if smooth:
            self._objective = _OnPixels(metric, on_grid, level, lambda _: mapped, samples=samples)
        self._step = DIFFERENCE_PX * Map(after @ grid.pixels_to_physical).scale
        self._known: dict[bytes, tuple[float, Array | None]] = {}

    def __call__(self, with_derivative: bool) -> tuple[float, Array | None]:
        """The value and, if asked for, its derivative in ITK's sign, which points downhill."""
        state = self._motion.state()
        key = state.tobytes()
        known = self._known.pop(key, None)
        if known is None or (with_derivative and known[1] is None):
            if not (np.abs(state) < _FARTHEST).all():
                raise InputError(
                    "the optimizer made the transform's parameters infinite; give it shorter steps"
                )
            known = self._evaluate(self._motion.mapped(state), with_derivative)
            if not math.isfinite(known[0]) or (known[1] is not None and not np.isfinite(known[1]).all()):
                raise InputError(
                    f"metric '{self._objective.metric}' is not finite here, so ITK cannot optimise it"
                )
        self._known[key] = known
        if len(self._known) > REMEMBERED:
            del self._known[next(iter(self._known))]
        return known

    def _evaluate(self, mapped: Points, with_derivative: bool) -> tuple[float, Array | None]:
        objective = self._objective
        if not with_derivative:
            return -objective.value(mapped), None
        if objective.metric.has_gradient:
            value, derivative = objective.value_and_derivative(mapped)
            return -value, self._motion.pull_back(derivative)
        return -objective.value(mapped), np.array([self._slope(mapped, way) for way in self._motion.ways()])

    def _slope(self, mapped: Points, way: Points) -> float:
        if not (farthest := np.abs(way).max()):
            return 0.0
        step, value = self._step / farthest, self._objective.value
        return float((value(mapped + step * way) - value(mapped - step * way)) / (2 * step))


def geometry_of(image: Any) -> Geometry:
    """The grid of an ITK image, which need hold no pixels."""
    import itk

    region = image.GetLargestPossibleRegion()
    origin = image.TransformIndexToPhysicalPoint(region.GetIndex())
    direction = itk.array_from_matrix(image.GetDirection()).ravel().tolist()
    return Geometry(tuple(region.GetSize()), tuple(image.GetSpacing()), tuple(origin), tuple(direction))


def _level(side: Side) -> tuple[Level, Geometry]:
    image, geometry = Image.from_itk(side.image, f"the {side.name} image"), geometry_of(side.image)
    if image.channels > 1 or 1 in geometry.size:
        raise InputError(
            f"the {side.name} image: expected one channel, and one slice as a 2D image; extract it"
        )
    pixels = image.pixels.astype(np.float32)
    mask = np.isfinite(pixels)
    pixels[~mask] = 0
    if side.mask is not None:
        mask &= _mask_on(side.mask, geometry, f"the {side.name} mask")
    return Level(pixels, mask, np.eye(geometry.ndim + 1)), geometry


def _mask_on(given: Any, geometry: Geometry, called: str) -> Array:
    """A mask as ITK takes it, an image anywhere in the same space, or an array on the image's own pixels."""
    to_mask = np.eye(geometry.ndim + 1)
    if hasattr(given, "GetObjectToWorldTransform"):
        import itk

        if "Image" not in given.GetNameOfClass():
            raise InputError(f"{called}: is a {given.GetNameOfClass()}; draw it into an image first")
        to_mask = np.linalg.inv(_matrix_of(given.GetObjectToWorldTransform(), geometry))
        given = (given if hasattr(given, "GetImage") else itk.down_cast(given)).GetImage()
    image = as_image(given, called)
    plain = isinstance(given, np.ndarray)
    if image.pixels.ndim != geometry.ndim or (plain and image.pixels.shape != geometry.shape):
        raise InputError(f"{called}: has the shape {image.pixels.shape}, but its image {geometry.shape}")
    if plain:
        return image.pixels != 0
    onto = Map(image.geometry.in_itk.physical_to_pixels @ to_mask @ geometry.pixels_to_physical)
    return sample_mask(image.pixels != 0, onto.on_grid(geometry.size))


def _resampled(level: Level, geometry: Geometry, transform: Any, grid: Geometry) -> Level:
    if transform is None or transform.IsLinear():
        matrix = np.eye(grid.ndim + 1) if transform is None else _matrix_of(transform, grid)
        onto = Map(geometry.physical_to_pixels @ matrix @ grid.pixels_to_physical)
    else:
        onto = as_map(transform, grid, geometry, "the initial transform")
    if grid.size == geometry.size and onto.is_linear and np.allclose(onto.matrix, level.to_full, 0, 1e-9):
        return level
    return level.sampled(onto.on_grid(grid.size, step=2), level.to_full)


def _matrix_of(transform: Any, grid: Geometry) -> Array:
    corners = grid.to_physical(np.eye(grid.ndim + 1, grid.ndim) * max(grid.size))
    return fit_linear("affine", corners, transformed(transform, corners))
