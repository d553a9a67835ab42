"""The portal paper's measure: Viola and Wells's Parzen estimate of mutual information from two samples."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina._util.options import Checked, checked_count, checked_number, within
from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.features.filters import separable
from itk_retina.features.stack import checked_pixels
from itk_retina.metrics.base import Measure, Scored
from itk_retina.metrics.correlation import unit_deviations

# The cost is the square of this.
MAX_SAMPLES = 20_000
# Candidates drawn for each pixel that is needed, so that a changing mask changes the samples little.
_SPARE = 16
# Pairs of pixels handled at once, so that the temporary arrays stay in the cache.
_PAIRS = 2**15
# exp of anything lower is nothing beside 1, and slow to compute.
_LEAST_EXPONENT = -60.0


@dataclass(frozen=True)
class Parzen(Checked, Measure):
    """Viola and Wells's MI in nats: Gaussian windows on sample A estimate the density at sample B.

    Each sample has up to `samples` pixels, drawn by `seed`. Of vectors no longer than both samples together,
    the first half is A and the rest is B, so a stochastic optimizer can draw its own. `sigma` is the window's
    width in standard deviations of the sampled pixels or, without `standardise`, in the images' own units.

    Examples:
        >>> import numpy as np
        >>> from itk_retina import metrics
        >>> image = np.random.default_rng(0).random((64, 64))
        >>> value, gradient = metrics.Parzen(samples=200).value_and_gradient(image, 1 - image)
        >>> value > 0.5, gradient.shape
        (True, (64, 64))
    """

    name = "parzen"
    has_gradient = True
    pointwise = True
    samples: Annotated[int, within(2, MAX_SAMPLES)] = 1000
    sigma: Annotated[float, within(1e-9)] = 0.25
    standardise: bool = True
    seed: Annotated[int, within(0)] = 0

    def score(self, fixed: Array, moving: Array, mask: Mask | None, gradient: bool) -> Scored:
        first, second = self._draw(fixed.shape, mask)
        if not (len(first) and len(second)):
            return self.unrelated, np.zeros(moving.shape)
        chosen = np.concatenate([first, second])
        u, v = (image.flat[chosen].astype(np.float64) for image in (fixed, moving))
        gain, length = 1 / self.sigma, 1.0
        if self.standardise:
            (u, _), (v, length) = unit_deviations(u), unit_deviations(v)
            gain *= math.sqrt(len(chosen))
        value, slope = _information(u * gain, v * gain, len(first), gradient)
        if not gradient:
            return value, None
        if self.standardise:
            slope -= v * (slope @ v)
        image = np.zeros(moving.shape)
        image.flat[chosen] = slope * (gain / length)
        return value, image

    def _draw(self, shape: tuple[int, ...], mask: Mask | None) -> list[Array]:
        """The flat indices of samples A and B."""
        size = math.prod(shape)
        own = len(shape) == 1 and size <= 2 * self.samples
        candidates = np.arange(size) if own else _shuffled(size, 2 * self.samples * _SPARE, self.seed)
        halves = np.array_split(candidates, 2)
        if mask is not None:
            halves = [half[mask.flat[half]] for half in halves]
            if len(candidates) < size and min(map(len, halves)) < self.samples:
                pixels = np.flatnonzero(mask)
                halves = np.array_split(pixels[_shuffled(len(pixels), 2 * self.samples, self.seed)], 2)
        return [half[: self.samples] for half in halves]


@lru_cache(maxsize=8)
def _shuffled(size: int, count: int, seed: int) -> Array:
    return np.random.default_rng(seed).choice(size, min(count, size), replace=False)


def _information(u: Array, v: Array, split: int, gradient: bool) -> Scored:
    """Equations 5, 9 and 12 for windows of unit variance. Sample A ends at `split`, and B is the rest."""
    total, slope = 0.0, np.zeros(len(v))
    step = max(1, _PAIRS // split)
    for start in range(split, len(v), step):
        rows = slice(start, start + step)
        du, dv = u[rows, None] - u[:split], v[rows, None] - v[:split]
        by_u, by_v = -0.5 * du * du, -0.5 * dv * dv
        (log_u, _), (log_v, weights_v), (log_both, weights_both) = map(_log_mean, (by_u, by_v, by_u + by_v))
        total += float((log_both - log_u - log_v).sum())
        if gradient:
            terms = (weights_v - weights_both) * dv
            slope[rows] += terms.sum(axis=1)
            slope[:split] -= terms.sum(axis=0)
    count = len(v) - split
    return total / count, slope / count


def _log_mean(exponents: Array) -> tuple[Array, Array]:
    """The log of each row's mean of exp, and each term's fraction of it: the paper's W."""
    largest = exponents.max(axis=1, keepdims=True)
    terms = np.exp(np.maximum(exponents - largest, _LEAST_EXPONENT))
    sums = terms.sum(axis=1, keepdims=True)
    terms *= 1 / sums
    return largest + np.log(sums / exponents.shape[1]), terms


def probability_map(image: Array, sigma: float = 1.0, radius: int = 1) -> Array:
    """The Parzen density of each pixel's value among the values in its window (the portal paper's 2.3).

    `sigma` is in the image's units. Borders are mirrored.
    """
    image = checked_pixels(image, "image", spatial=True).astype(np.float64)
    sigma = checked_number(sigma, "sigma", 1e-9)
    radius = checked_count(radius, "radius", 1, 50)
    if not np.isfinite(image).all():
        raise InputError("image: has pixels that are not finite; fill them first")
    shifted = sliding_window_view(np.pad(image, radius, "symmetric"), image.shape)
    offsets = list(np.ndindex(shifted.shape[: image.ndim]))
    total = np.zeros(image.shape)
    for offset in offsets:
        total += np.exp(-0.5 * ((shifted[offset] - image) / sigma) ** 2)
    return total / (len(offsets) * sigma * math.sqrt(2 * math.pi))


def entropy_map(image: Array, sigma: float = 1.0, radius: int = 1) -> Array:
    """Minus the mean log of `probability_map` over each pixel's window, in nats (the portal paper's 2.4)."""
    surprise = -np.log(probability_map(image, sigma, radius))
    width = 2 * int(radius) + 1
    return separable(surprise, [(1 / width,) * width] * surprise.ndim)
