"""A covariance measure at every whole-pixel translation of a small image over a larger one (thesis 5.6.1)."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina.arrays import Array, Mask
from itk_retina.errors import InputError
from itk_retina.features.stack import checked_mask, checked_pixels, usable
from itk_retina.metrics.canonical import canonical, whitener
from itk_retina.metrics.catalogue import as_metric
from itk_retina.metrics.covariance import CovarianceMeasure
from itk_retina.metrics.neighbourhoods import Neighbourhoods

# The maps of sums that are held at once.
MAX_MAP_BYTES = 2**30
# This share of a channel's mean square outweighs the FFT's rounding, so that a flat area gives zero.
_RIDGE = 1e-14
# Numbers in the matrices of one batch of translations, so that they stay in the cache.
_BATCH = 2**15


def translation_surfaces(
    metric: Any,
    large: Array,
    smalls: Iterable[Array],
    mask: Mask | None = None,
    large_mask: Mask | None = None,
) -> Array:
    """The value of FNMI, RMI, FMI or NIMI wherever a small 2D image lies wholly within the large one.

    `smalls` are images of one shape, such as the rotations of one, and share `mask`. Entry [i, y, x] compares
    smalls[i] with the window of `large` whose first pixel is (x, y); it is NaN if the mask then covers a
    pixel outside `large_mask`. The features of `large` are taken once from the whole of it, so near a
    window's border they see the pixels beyond, where a call on the cropped window would mirror.
    """
    metric = as_metric(metric)
    if not isinstance(metric, CovarianceMeasure):
        raise InputError(f"metric '{metric}' has no fast surface: use fnmi, rmi, fmi or nimi")
    large = checked_pixels(large, "large", spatial=True)
    images = [checked_pixels(small, "each of smalls", spatial=True) for small in smalls]
    shapes = {image.shape for image in images}
    if (
        large.ndim != 2
        or len(shapes) != 1
        or images[0].ndim != 2
        or np.greater(images[0].shape, large.shape).any()
    ):
        raise InputError(
            f"smalls: expected 2D images of one shape that fits in {large.shape}, got {sorted(shapes)}"
        )
    (shape,) = shapes
    mask = usable(checked_mask(mask, shape), *images)
    large_mask = usable(checked_mask(large_mask, large.shape), large)
    covered = np.ones(shape, bool) if mask is None else mask
    valid = metric.valid_windows(covered)
    names, radius = metric.layout()
    if np.count_nonzero(valid) <= 2 * (len(names) + 1) * (2 * radius + 1) ** 2:
        raise InputError(f"smalls: too few pixels for metric '{metric}'; give larger images or a larger mask")
    if large_mask is not None and not large_mask.any():
        raise InputError("large_mask: no pixel is inside it; true marks the pixels to compare")
    places = places_within(covered, np.ones(large.shape, bool) if large_mask is None else large_mask)
    sums = _SlidingSums(np.array(metric.stack(large, large_mask).channels, np.float64), valid, radius, places)
    return np.array([sums.surface(metric.stack(image, mask).channels) for image in images])


def places_within(mask: Mask, large_mask: Mask) -> Mask:
    """Where the first pixel of `mask` may lie for all of it to be inside `large_mask`."""
    return cv2.matchTemplate((~large_mask).astype(np.float32), mask.astype(np.float32), cv2.TM_CCORR) < 0.5


class _SlidingSums:
    """The large image's side of the covariance matrix at every translation.

    Moving a variable within the window is the same as translating, so one map of sums for each pair of
    channels and lag serves all entries. A matrix is gathered from the maps by a fixed pattern of offsets.
    """

    def __init__(self, channels: Array, valid: Mask, radius: int, places: Mask) -> None:
        self.valid, self.radius, self.count = valid, radius, np.count_nonzero(valid)
        self.fft_shape = tuple(cv2.getOptimalDFTSize(n) for n in channels.shape[1:])
        self.map_shape = tuple(np.subtract(channels.shape[1:], valid.shape) + 1)
        self.places = places
        window = range(2 * radius + 1)
        variables = list(product(window, window, range(len(channels))))
        self.size = len(variables)
        if 8 * 4 * self.size * len(channels) * channels[0].size > MAX_MAP_BYTES:
            raise InputError(f"large: {channels.shape[1:]} is too large for this metric's surface; shrink it")
        self.spectra = self.spectrum(channels)
        self.mean_of_valid = self.spectrum(valid).conj() / self.count

        lags: dict[tuple[int, ...], int] = {}
        pattern = np.empty((3, self.size, self.size), np.intp)
        for (i, (y, x, c)), (j, (v, u, d)) in product(enumerate(variables), repeat=2):
            if i <= j:
                pattern[:, i, j] = pattern[:, j, i] = y, x, lags.setdefault((c, d, v - y, u - x), len(lags))
        reach = 2 * radius
        padded = np.pad(channels, ((0, 0), (0, reach), (reach, reach)))
        shifted = sliding_window_view(padded, channels.shape[1:], axis=(1, 2))
        self.products = np.stack(
            [
                self.correlated(self.spectrum(channels[c] * shifted[d, dy, dx + reach]), self.mean_of_valid)
                for c, d, dy, dx in lags
            ],
            axis=-1,
        )
        self.product_pattern = np.ravel_multi_index(tuple(pattern), self.products.shape)
        self.means = np.ascontiguousarray(
            np.moveaxis(self.correlated(self.spectra, self.mean_of_valid), 0, -1)
        )
        self.mean_pattern = np.ravel_multi_index(tuple(np.transpose(variables)), self.means.shape)
        squares = np.maximum((channels**2).mean(axis=(1, 2)), np.finfo(np.float64).eps)
        self.ridge = _RIDGE * np.tile(squares, len(window) ** 2)
        self.entropy = np.empty(places.shape)
        for y, xs in self._batches():
            self.entropy[y, xs] = _half_log_determinants(self._covariances(y, xs))

    def spectrum(self, images: Array) -> Array:
        return np.fft.rfft2(images, self.fft_shape)

    def correlated(self, spectra: Array, conjugate: Array) -> Array:
        rows = np.fft.ifft(spectra * conjugate, axis=-2)[..., : self.map_shape[0], :]
        return np.fft.irfft(rows, self.fft_shape[1])[..., : self.map_shape[1]]

    def surface(self, channels: list[Array]) -> Array:
        windows = Neighbourhoods(channels, self.valid, self.radius)
        mean, covariance = windows.moments()
        # With the small image's variables uncorrelated, I = 1/2 log det B - 1/2 log det (B - C C^T).
        variates = windows.mixed(whitener(covariance) / self.count, mean)
        surface = np.where(self.places, 0.0, np.nan)
        if len(variates) == 0:
            return surface
        maps = np.array([self.correlated(self.spectra, self.spectrum(image).conj()) for image in variates])
        cross = np.ascontiguousarray(maps.transpose(2, 3, 1, 0)).reshape(-1, len(variates))
        for y, xs in self._batches():
            own = self._covariances(y, xs)
            shared = cross.take(self._places(y, xs, self.means)[:, None] + self.mean_pattern, axis=0)
            values = self.entropy[y, xs] - _half_log_determinants(
                own - shared @ shared.transpose(0, 2, 1).copy()
            )
            for i in np.flatnonzero(np.isnan(values)):
                joint = np.block([[own[i], shared[i]], [shared[i].T, np.eye(len(variates))]])
                values[i] = canonical(joint, self.size).information
            surface[y, xs] = values
        return surface

    def _batches(self) -> Iterator[tuple[int, Array]]:
        step = _BATCH // self.size**2 + 1
        for y, columns in enumerate(map(np.flatnonzero, self.places)):
            for start in range(0, len(columns), step):
                yield y, columns[start : start + step]

    def _places(self, y: int, xs: Array, maps: Array) -> Array:
        return (y * maps.shape[1] + xs) * maps.shape[2]

    def _covariances(self, y: int, xs: Array) -> Array:
        means = self.means.take(self._places(y, xs, self.means)[:, None] + self.mean_pattern)
        matrices = self.products.take(
            self._places(y, xs, self.products)[:, None, None] + self.product_pattern
        )
        matrices -= means[:, :, None] * means[:, None]
        matrices.reshape(len(xs), -1)[:, :: self.size + 1] += self.ridge
        return matrices


def _half_log_determinants(matrices: Array) -> Array:
    """NaN for a matrix that is not positive definite."""
    try:
        return np.log(np.linalg.cholesky(matrices).diagonal(axis1=1, axis2=2)).sum(axis=1)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full(1, np.nan)
        return np.concatenate([_half_log_determinants(half) for half in np.array_split(matrices, 2)])
