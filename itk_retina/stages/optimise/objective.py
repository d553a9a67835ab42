"""Any metric as a function of where the fixed pixels fall in the moving image, in 2D and 3D."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.features.filters import masked_mean
from itk_retina.images.interpolation import Interpolator
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import sample, sample_mask
from itk_retina.metrics.base import BoundMetric, Metric
from itk_retina.metrics.covariance.measures import CovarianceMeasure
from itk_retina.metrics.covariance.sampled import SampledInformation, WindowVariables
from itk_retina.stages.optimise.sampling import SAMPLES, scattered, takes_samples, window_count
from itk_retina.transforms import Map
from itk_retina.transforms.lattice import lattice

# A held mask keeps this many pixels from the moving mask's outline, which is a false edge.
HELD_MARGIN_PX = 2.0


class Domain(NamedTuple):
    """The pixels of a grid that count, and the map from that grid to the fixed image."""

    mask: Mask
    to_fixed: Callable[[Points], Points]


class Objective:
    """The metric between two levels. Higher is better. All coordinates are the full images' pixels.

    The fixed level is seen at `points`. Callers map those and pass the (N, ndim) result. They are the lattice
    of `axes`, which is the level's own pixels unless the metric `takes_samples`. A covariance measure is then
    taken in its sampled form, with a window about each point, for which the two levels need pixels of about
    one size.

    Args:
        near: the starting map, at which a metric fixes its bins to become smooth; None leaves it as it is.
        samples: about how many pixels to read, at places drawn by `seed`. None takes the metric on the
            level's own pixels, as it is defined.
        domain: the grid that `axes` are of and that is sampled, in place of the fixed level's.
        places: the points to sample, in place of a lattice.
        hold: the points that count are always those that do under `near`, which keeps the value continuous
            and gives nothing to gain by leaving the overlap.
        orders: of the B-splines that interpolate the fixed and the moving level.
    """

    def __init__(
        self,
        metric: Metric,
        fixed: Level,
        moving: Level,
        near: Callable[[Points], Points] | None = None,
        *,
        samples: int | None = SAMPLES,
        seed: int = 0,
        domain: Domain | None = None,
        places: Points | None = None,
        hold: bool = False,
        orders: tuple[int, int] = (1, 1),
    ) -> None:
        self.metric, self.moving, self._to_level = metric, moving, moving.from_full
        self._variables: WindowVariables | None = None
        # Of a lattice of windows, the points that lie in the fixed mask and are read.
        self._read_at: Array | None = None
        if takes_samples(metric) and samples is not None:
            if isinstance(metric, CovarianceMeasure):
                self._variables = WindowVariables(metric, fixed.mask.ndim, Map(moving.to_full).scale)
            shape: Sequence[int] = (-1,)
            if places is None:
                mask, to_fixed = domain or Domain(fixed.mask, Map(fixed.to_full))
                axes = scattered(mask, self._count(mask, samples), seed, even=self._variables is not None)
                places, shape = to_fixed(lattice(axes)), [len(axis) for axis in axes[::-1]]
                self.axes = axes if domain else _on_full(fixed, axes)
            self.points = places
            self._read(
                fixed, _coordinates(fixed.from_full, places).reshape(fixed.mask.ndim, *shape), orders[0]
            )
        else:
            self.axes = _on_full(fixed, [np.arange(count, dtype=np.float64) for count in fixed.size])
            self.fixed, self.mask = fixed.pixels, fixed.mask
        self._interpolator = self._prepared(moving, orders[1])
        self._whole, self._held = bool(moving.mask.all()), False
        self._bound: BoundMetric = (
            SampledInformation(self._variables, self.fixed) if self._variables else metric.bind(self.fixed)
        )
        if near is not None:
            self.smooth_near(near(self.points), hold=hold)

    def smooth_near(self, mapped: Points, *, hold: bool = False) -> None:
        """What `near` does, for a caller that needs the `axes` before it can map them."""
        coordinates = self._on_level(mapped)
        inside = self._inside(coordinates, HELD_MARGIN_PX * hold)
        if self._variables is None:
            self.metric = self.metric.smooth_near(self.fixed, self._interpolator(coordinates)[0], inside)
            self._bound = self.metric.bind(self.fixed)
        if hold:
            self.mask, self._held = inside, True

    @cached_property
    def points(self) -> Points:
        return lattice(self.axes)

    def value(self, mapped: Points) -> float:
        coordinates = self._on_level(mapped)
        inside = self._inside(coordinates)
        if self.metric.needs_points:
            return self._bound.value_at(
                self._interpolator.channels[0], np.moveaxis(coordinates, 0, -1), inside
            )
        return self._bound.value(self._for_metric(self._interpolator(coordinates)), inside)

    def value_and_derivative(self, mapped: Points) -> tuple[float, Points]:
        """The value, and its derivative by each mapped point. Only where `Metric.has_gradient`."""
        coordinates = self._on_level(mapped)
        values, *slopes = self._interpolator.with_slopes(coordinates)
        value, by_value = self._bound.value_and_gradient(self._for_metric(values), self._inside(coordinates))
        by_value = by_value.reshape(values.shape).astype(np.float32, copy=False)
        by_place = np.array([np.einsum("v...,v...", by_value, slope).ravel() for slope in slopes])
        return value, self._at_all_points(self._to_level[:-1, :-1].T @ by_place).T

    def drawn(self, count: int, random: "np.random.Generator") -> "Objective":
        """The same at only this many of the points, taken at random. For a pointwise metric."""
        chosen = random.choice(self._masked, min(count, len(self._masked)), replace=False)
        part = copy.copy(self)
        part.points, part.fixed = self.points[chosen], self.fixed.take(chosen)
        part.mask, part._bound = np.ones(len(chosen), bool), self.metric.bind(part.fixed)
        return part

    @cached_property
    def _masked(self) -> Array:
        return np.flatnonzero(self.mask)

    def counted(self, mapped: Points) -> Mask:
        """Which of the points count."""
        return self._at_all_points(self._inside(self._on_level(mapped)).ravel())

    def _count(self, mask: Mask, samples: int) -> int:
        return window_count(mask, self._variables, samples) if self._variables else samples

    def _prepared(self, level: Level, order: int) -> Interpolator:
        pixels, mask = level.pixels, level.mask
        if self._variables:
            return Interpolator(self._variables.channels(pixels, mask), order, self._variables.radius)
        if not mask.all():  # interpolation, and points that are held, reach a little past the mask
            pixels = np.where(mask, pixels, masked_mean(pixels, mask, HELD_MARGIN_PX))
        return Interpolator([pixels], order)

    def _read(self, fixed: Level, coordinates: Array, order: int) -> None:
        self.mask = sample_mask(fixed.mask, coordinates)
        if self._variables is None and not fixed.mask.all():  # a single pixel draws on none outside the mask
            self.mask &= sample((~fixed.mask).astype(np.float32), coordinates) == 0
        if self._variables and self.mask.any() and not self.mask.all():
            self._read_at = np.flatnonzero(self.mask)
            coordinates, self.mask = coordinates[:, self.mask], np.ones(len(self._read_at), bool)
        self.fixed = self._for_metric(self._prepared(fixed, order)(coordinates))

    def _at_all_points(self, values: Array) -> Array:
        """Along the last axis, with 0 at the points that are not read."""
        if self._read_at is None:
            return values
        spread = np.zeros((*values.shape[:-1], len(self.points)), values.dtype)
        spread[..., self._read_at] = values
        return spread

    def _for_metric(self, values: Array) -> Array:
        """Windows as columns, or else the one channel."""
        return values.reshape(len(values), -1) if self._variables else values[0]

    def _on_level(self, mapped: Points) -> Array:
        mapped = mapped if self._read_at is None else mapped[self._read_at]
        return _coordinates(self._to_level, mapped).reshape(-1, *self.mask.shape)

    def _inside(self, coordinates: Array, margin: float = 0.0) -> Mask:
        if self._held:
            return self.mask
        if self._whole:
            return self.mask & _within(coordinates, self.moving.size)
        inside = self.mask & sample_mask(self.moving.mask, coordinates)
        if margin:
            n = len(coordinates)
            last = np.array(self.moving.size, np.float32).reshape(n, *(1,) * inside.ndim) - 1
            for shift in margin * np.vstack([np.eye(n), -np.eye(n)]).astype(np.float32):
                inside &= sample_mask(
                    self.moving.mask, np.clip(coordinates + shift.reshape(last.shape), 0, last)
                )
        return inside


def _on_full(level: Level, axes: list[Array]) -> list[Array]:
    return [axis * level.to_full[a, a] + level.to_full[a, -1] for a, axis in enumerate(axes)]


def _coordinates(to_level: Array, points: Points) -> Array:
    """On a level, with x, y[, z] along the first axis."""
    coordinates = to_level[:-1, :-1].astype(points.dtype) @ points.T + to_level[:-1, -1:].astype(points.dtype)
    return np.minimum(np.maximum(coordinates, -1e6), 1e6).astype(np.float32, copy=False)


def _within(coordinates: Array, size: tuple[int, ...]) -> Mask:
    ends = np.reshape(size, (-1, *(1,) * (coordinates.ndim - 1))).astype(np.float32) - 0.5
    return np.logical_and.reduce((coordinates > -0.5) & (coordinates < ends))
