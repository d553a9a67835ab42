"""The joint Gaussian at whole-pixel translations: all at once by FFT, or one at a time for a local search."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.metrics.covariance.gaussian import (
    gaussian_entropies,
    information,
    information_with_whitened,
    moments_of,
    whitener,
)
from itk_retina.metrics.covariance.measures import CovarianceMeasure
from itk_retina.metrics.covariance.neighbourhoods import Neighbourhoods

# The maps of sums that are held at once.
MAX_MAP_BYTES = 2**30
# This fraction of a channel's mean square outweighs the FFT's rounding, so that a flat area gives zero.
_RIDGE = 1e-14
# Numbers in the matrices of one batch of translations, so that they stay in the cache.
_BATCH = 2**15
# Beyond this many pixels, a single translation takes every other row and column.
MAX_DENSE_PIXELS = 80**2


class SlidingSums:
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
            self.entropy[y, xs] = gaussian_entropies(self._covariances(y, xs))

    def spectrum(self, images: Array) -> Array:
        return np.fft.rfft2(images, self.fft_shape)

    def correlated(self, spectra: Array, conjugate: Array) -> Array:
        rows = np.fft.ifft(spectra * conjugate, axis=-2)[..., : self.map_shape[0], :]
        return np.fft.irfft(rows, self.fft_shape[1])[..., : self.map_shape[1]]

    def surface(self, channels: list[Array]) -> Array:
        windows = Neighbourhoods(channels, self.valid, self.radius)
        mean, covariance = windows.moments()
        variates = windows.mixed(whitener(covariance) / self.count, mean)
        surface = np.where(self.places, 0.0, np.nan)
        if len(variates) == 0:
            return surface
        maps = np.array([self.correlated(self.spectra, self.spectrum(image).conj()) for image in variates])
        cross = np.ascontiguousarray(maps.transpose(2, 3, 1, 0)).reshape(-1, len(variates))
        for y, xs in self._batches():
            shared = cross.take(self._places(y, xs, self.means)[:, None] + self.mean_pattern, axis=0)
            surface[y, xs] = information_with_whitened(self._covariances(y, xs), self.entropy[y, xs], shared)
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


class StoredVariables:
    """Every pixel's vector for a covariance measure, made once for all translations.

    The measure is blind to a linear mix of them, and uncorrelated ones lose nothing in single precision. Each
    ends in a 1, so that their products hold their sums too, and is zero where it is not valid.
    """

    def __init__(self, metric: CovarianceMeasure, pixels: Array, mask: Mask) -> None:
        self.metric, self.valid = metric, metric.valid_windows(mask)
        self.vectors = np.zeros((self.valid.size, 1), np.float32)
        if self.valid.any():
            windows = metric.neighbourhoods(metric.stack(pixels, None if mask.all() else mask).channels, mask)
            mean, covariance = windows.moments()
            self.vectors = windows.mixed_rows(whitener(covariance), mean)

    def against(
        self, templates: Sequence["StoredVariables"], box: tuple[slice, slice], margin: int, min_cover: float
    ) -> list[Callable[[int, int], float]]:
        """For templates of one mask, the information with their part in `box` moved by x, y from `margin`.

        It is minus infinity where no more than the fraction `min_cover` of that part is covered.
        """
        valid = templates[0].valid[box]
        step = 2 if valid.size > MAX_DENSE_PIXELS else 1
        ys, xs = np.nonzero(valid[::step, ::step])
        ys, xs = step * ys + box[0].start, step * xs + box[1].start
        places = (ys + margin) * self.valid.shape[1] + xs + margin
        # The searches of all templates visit much the same translations.
        known: dict[tuple[int, int], Array] = {}

        def value(own: Array, whole: Array, x: int, y: int) -> float:
            here = places + (y * self.valid.shape[1] + x)
            lost = own.take(np.flatnonzero(~self.valid.take(here)), axis=0)
            count, n = len(own) - len(lost), own.shape[1] - 1
            size = n + self.vectors.shape[1] - 1
            if count <= max(min_cover * len(own), 2 * size) or n in (0, size):
                return -np.inf
            other = self.vectors.take(here, axis=0)
            if (x, y) not in known:
                known[x, y] = other.T @ other
            # The vectors are zero where they do not count, so only the template's own sums need mending.
            cross, products = (own.T @ other)[:n], np.empty((size + 1, size + 1))
            products[:n, :n], products[n:, n:] = (whole - lost.T @ lost)[:n, :n], known[x, y]
            products[:n, n:], products[n:, :n] = cross, cross.T
            return information(moments_of(products[-1, :-1], products[:-1, :-1], count)[1], n)

        owns = (each.vectors.take(ys * each.valid.shape[1] + xs, axis=0) for each in templates)
        return [partial(value, own, own.T @ own) for own in owns]
