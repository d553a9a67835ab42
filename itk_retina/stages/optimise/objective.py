"""Any metric as a function of where the fixed pixels fall in the moving image, in 2D and 3D."""

import copy
import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.features.filters import masked_mean
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import sample, sample_mask
from itk_retina.metrics.base import Metric
from itk_retina.transforms.lattice import lattice

# Beyond this many pixels, more of them barely sharpen a histogram's optimum.
SAMPLES = 40_000
# A held mask keeps this many pixels from the moving mask's outline, which is a false edge.
HELD_MARGIN_PX = 2.0


class Objective:
    """The metric between two levels. Higher is better. All coordinates are the full images' pixels.

    The fixed level is seen at `points`, the lattice of `axes`: its own pixels or, for a pointwise metric and
    unless `samples` is None, at most about that many places between them. Callers map those points and pass
    the (N, ndim) result. `near` is the starting map, at which a metric fixes its bins to become smooth; None
    leaves the metric as it is. With `hold`, the points that count are always those that do under `near`,
    which keeps the value continuous and gives nothing to gain by leaving the overlap.
    """

    def __init__(
        self,
        metric: Metric,
        fixed: Level,
        moving: Level,
        near: Callable[[Points], Points] | None = None,
        *,
        samples: int | None = SAMPLES,
        hold: bool = False,
    ) -> None:
        axes = [np.arange(count, dtype=np.float64) for count in fixed.size]
        self.fixed, self.mask = fixed.pixels, fixed.mask
        if metric.pointwise and samples is not None:
            axes = _scattered(fixed, samples)
            places = np.array(np.meshgrid(*axes[::-1], indexing="ij")[::-1], np.float32)
            self.fixed = sample(fixed.pixels, places)
            self.mask = sample((~fixed.mask).astype(np.float32), places) == 0
        self.axes = [axis * fixed.to_full[a, a] + fixed.to_full[a, -1] for a, axis in enumerate(axes)]
        self._whole = bool(moving.mask.all())
        if not self._whole:  # interpolation, and points that are held, reach a little past the mask
            beyond = masked_mean(moving.pixels, moving.mask, HELD_MARGIN_PX)
            moving = replace(moving, pixels=np.where(moving.mask, moving.pixels, beyond))
        self.moving, self._to_level = moving, moving.from_full
        self._held = False
        if near is not None:
            coordinates = self._on_level(near(self.points))
            inside = self._inside(coordinates, HELD_MARGIN_PX * hold)
            metric = metric.smooth_near(self.fixed, sample(moving.pixels, coordinates), inside)
            if hold:
                self.mask, self._held = inside, True
        self.metric, self._bound = metric, metric.bind(self.fixed)

    @cached_property
    def points(self) -> Points:
        return lattice(self.axes)

    def value(self, mapped: Points) -> float:
        coordinates = self._on_level(mapped)
        inside = self._inside(coordinates)
        if self.metric.needs_points:
            return self._bound.value_at(self.moving.pixels, np.moveaxis(coordinates, 0, -1), inside)
        return self._bound.value(_sampled(sample, self.moving.pixels, coordinates), inside)

    def value_and_derivative(self, mapped: Points) -> tuple[float, Points]:
        """The value, and its derivative by each mapped point. Only where `Metric.has_gradient`."""
        coordinates = self._on_level(mapped)
        value, by_pixel = self._bound.value_and_gradient(
            _sampled(sample, self.moving.pixels, coordinates), self._inside(coordinates)
        )
        by_place = _slopes(self.moving.pixels, coordinates) * by_pixel
        return value, (self._to_level[:-1, :-1].T @ by_place.reshape(len(coordinates), -1)).T

    def drawn(self, count: int, random: np.random.Generator) -> "Objective":
        """The same at only this many of the points, taken at random. For a pointwise metric."""
        chosen = random.choice(self._usable, min(count, len(self._usable)), replace=False)
        part = copy.copy(self)
        part.points, part.fixed = self.points[chosen], self.fixed.take(chosen)
        part.mask, part._bound = np.ones(len(chosen), bool), self.metric.bind(part.fixed)
        return part

    @cached_property
    def _usable(self) -> Array:
        return np.flatnonzero(self.mask)

    def counted(self, mapped: Points) -> Mask:
        """Which of the points count."""
        return self._inside(self._on_level(mapped)).ravel()

    def _on_level(self, mapped: Points) -> Array:
        coordinates = self._to_level[:-1, :-1] @ mapped.T + self._to_level[:-1, -1:]
        return coordinates.clip(-1e6, 1e6).astype(np.float32).reshape(-1, *self.fixed.shape)

    def _inside(self, coordinates: Array, margin: float = 0.0) -> Mask:
        if self._held:
            return self.mask
        inside = self.mask.copy()
        for along, count in zip(coordinates, self.moving.size, strict=True):
            inside &= (along > -0.5) & (along < count - 0.5)
        if not self._whole:
            n = len(coordinates)
            last = np.array(self.moving.size, np.float32).reshape(n, *(1,) * inside.ndim) - 1
            shifts = margin * np.vstack([np.zeros(n), np.eye(n), -np.eye(n)]).astype(np.float32)
            for shift in shifts if margin else shifts[:1]:
                shifted = np.clip(coordinates + shift.reshape(last.shape), 0, last)
                inside &= _sampled(sample_mask, self.moving.mask, shifted)
        return inside


def _sampled(sampler: Callable[[Array, Array], Array], image: Array, coordinates: Array) -> Array:
    """Also at vectors of coordinates, which OpenCV takes only as images."""
    return sampler(image, coordinates) if coordinates.ndim > 2 else sampler(image, coordinates[:, None])[0]


def _scattered(fixed: Level, samples: int) -> list[Array]:
    """Stratified random sampling: one place in each of some equal intervals of each axis.

    Interpolation smooths noise, so on the pixels themselves a metric would favour shifts by half a pixel.
    """
    random = np.random.default_rng(0)
    fraction = min(samples / (np.count_nonzero(fixed.mask) or 1), 1) ** (1 / fixed.mask.ndim)
    counts = [max(round(length * fraction), min(length, 4)) for length in fixed.size]
    return [
        (np.arange(count) + random.random(count)) * (length - 1) / count
        for length, count in zip(fixed.size, counts, strict=True)
    ]


def _slopes(pixels: Array, coordinates: Array) -> Array:
    """The exact derivatives of linear interpolation, by x, y[, z]."""
    n = len(coordinates)
    last = np.array(pixels.shape[::-1], np.float32).reshape(n, *(1,) * (coordinates.ndim - 1)) - 1
    clipped = np.clip(coordinates, 0, last)
    low = np.minimum(np.floor(clipped), np.maximum(last - 1, 0))
    fractions = clipped - low
    strides = np.cumprod([1, *pixels.shape[:0:-1]]) * (last.ravel() > 0)
    first = sum(along.astype(np.intp) * stride for along, stride in zip(low, strides, strict=True))
    corners = [pixels.take(first + strides @ corner) for corner in itertools.product((0, 1), repeat=n)]
    # Each pass interpolates along one axis, and keeps the difference along it as one more quantity.
    quantities = np.reshape(corners, (1, *(2,) * n, *coordinates.shape[1:]))
    for fraction in fractions:
        steps = quantities[:, 1] - quantities[:, 0]
        quantities = np.concatenate([quantities[:, 0] + fraction * steps, steps[:1]])
    return quantities[1:] * (clipped == coordinates)
