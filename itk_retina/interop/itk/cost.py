"""One of our metrics between two ITK images, as a function of an ITK transform. Lower is better."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import resize, resizing_matrix
from itk_retina.interop.itk.motion import motion_class
from itk_retina.interop.itk.sampling import Sampling
from itk_retina.interop.itk.side import Side, level_of, matrix_of, onto_pixels, resampled
from itk_retina.metrics.base import Metric
from itk_retina.metrics.covariance.measures import CovarianceMeasure
from itk_retina.metrics.function import Function
from itk_retina.stages.optimise.objective import Domain, Objective
from itk_retina.stages.optimise.sampling import takes_samples
from itk_retina.transforms import Map

# A finite difference moves the grid by at most this many of its pixels each way: enough to cross the steps of
# a histogram, and too little to blur the optimum.
DIFFERENCE_PX = 0.25
# Some optimizers return to an earlier position between their trials.
REMEMBERED = 4
# Windows match well enough where pixels differ in size by this fraction, so resampling would only blur.
SAME_SIZE = 0.1
# Pixels are split no further than this, which bounds the memory.
FINEST_FACTOR = 0.5
# A metric of whole images is sampled in blocks of this side, so that a pixel keeps its neighbours.
BLOCK_PX = 8
_FARTHEST = 1e20
_LEAST_COVER = 0.25


class Cost:
    """Minus the metric on a virtual `grid`, under `transform` as it is at each call.

    `moving.transform` applies after `transform`. Without a `sampling` it is the metric as defined, on the
    grid's own pixels. With one it is the `Objective` that an optimizer should climb. With `smooth`, a
    histogram takes a spline window, so that its value fits its derivative.
    """

    def __init__(
        self,
        metric: Metric,
        fixed: Side,
        moving: Side,
        transform: Any,
        grid: Geometry,
        sampling: Sampling | None = None,
        *,
        smooth: bool = False,
    ) -> None:
        own, geometry = level_of(fixed)
        level, after = _moving_level(moving, geometry, grid)
        onto = onto_pixels(geometry, fixed.transform, grid)
        on_grid = resampled(own, onto, grid.size, fixed.order)
        if sampling is not None and isinstance(metric, CovarianceMeasure):
            own = _like_grid(own, onto.affine)
            level = _like_grid(level, after @ matrix_of(transform, grid) @ grid.pixels_to_physical)
        build = partial(Objective, metric, moving=level, orders=(fixed.order, moving.order))
        listed = None
        if sampling is None:
            self._objective = build(on_grid, samples=None)
        elif not takes_samples(metric):
            self._objective = build(replace(on_grid, mask=on_grid.mask & _chosen(metric, sampling, grid)))
        elif sampling.points is None:
            samples = math.ceil(sampling.fraction * np.count_nonzero(on_grid.mask))
            domain = Domain(on_grid.mask, onto)
            self._objective = build(own, samples=samples, seed=sampling.seed, domain=domain)
        else:
            listed = grid.to_pixels(sampling.points)
            self._objective = build(own, places=onto(listed))
        points = self._objective.axes if listed is None else listed
        self._motion = motion_class(transform)(transform, points, grid.pixels_to_physical, after)
        mapped = self._motion.mapped(self._motion.state())
        if not np.isfinite(mapped).all() or not self._objective.counted(mapped).any():
            raise InputError(
                "the images do not overlap under the transform; check its parameters and the masks"
            )
        if smooth:
            self._objective.smooth_near(mapped)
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


def _moving_level(moving: Side, fixed: Geometry, grid: Geometry) -> tuple[Level, Array]:
    """With the matrix to its pixels from the space that the optimised transform leads to."""
    level, geometry = level_of(moving)
    if moving.transform is None or moving.transform.IsLinear():
        return level, geometry.physical_to_pixels @ matrix_of(moving.transform, grid)
    # The virtual grid at the fixed image's resolution, which a coarse level has given up.
    size = (
        np.maximum(np.rint(np.multiply(grid.size, grid.spacing) / fixed.spacing), grid.size)
        .astype(int)
        .tolist()
    )
    fine = Geometry.of_frame(grid.pixels_to_physical @ resizing_matrix(size, grid.size), size)
    onto = onto_pixels(geometry, moving.transform, fine)
    return resampled(level, onto, fine.size, moving.order), fine.physical_to_pixels


def _like_grid(level: Level, onto: Array) -> Level:
    """With pixels of about the size of a grid's, which the matrix `onto` maps to its own."""
    size = np.array(level.size)
    factors = np.linalg.norm(onto[:-1, :-1], axis=1)
    factors[np.abs(factors - 1) < SAME_SIZE] = 1
    wanted = size / np.maximum(factors, FINEST_FACTOR)
    wanted = np.maximum(np.rint(wanted), np.minimum(size, 4)).astype(int).tolist()
    if wanted == size.tolist():
        return level
    # Pixels outside the mask have no effect, and a thin mask survives.
    covered = resize(level.mask.astype(np.float32), wanted)
    pixels = resize(level.pixels * level.mask, wanted) / np.maximum(covered, _LEAST_COVER)
    return Level(pixels, covered > _LEAST_COVER, resizing_matrix(wanted, level.size))


def _chosen(metric: Metric, sampling: Sampling, grid: Geometry) -> Mask:
    """The samples as a mask, for a metric of whole images: the points' pixels, or blocks drawn at random."""
    if sampling.points is None:
        blocks = [-(-length // BLOCK_PX) for length in grid.shape]
        ranks = np.random.default_rng(sampling.seed).permutation(math.prod(blocks)).reshape(blocks)
        return (ranks < sampling.fraction * ranks.size)[
            np.ix_(*(np.arange(n) // BLOCK_PX for n in grid.shape))
        ]
    if not isinstance(metric, Function):
        raise InputError(
            f"SetUseSampledPointSet: metric '{metric}' needs whole images; give it a mask instead"
        )
    pixels = np.rint(grid.to_pixels(sampling.points))
    chosen = np.zeros(grid.shape, bool)
    chosen[tuple(pixels[grid.contains(pixels)].astype(int).T[::-1])] = True
    return chosen
