"""The covariance of every pixel's neighbourhood in a stack of images, without the d by n matrix.

A neighbourhood is a vector ordered by channel and then by position in the window, and is known by the
window's first corner. Only those that lie wholly within the mask count.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina._util.types import Array, Mask
from itk_retina.metrics.covariance.gaussian import moments_of
from itk_retina.metrics.covariance.lags import sums_by_lags

# Numbers in one piece of the d by n matrix, so that it stays in the cache.
_PIECE = 2**17
# Filters find the gradient faster than the d by n matrix if at most this fraction of windows is on the rim.
_MAX_RIM = 0.3
# Single precision cannot tell directions with less than this fraction of the variance from rounding.
_SINGLE_RIDGE = 1e-5


def whole_windows(mask: Mask, radius: int) -> Mask:
    """Which windows lie within the mask. The result is 2 * radius shorter along each axis."""
    for axis in range(mask.ndim):
        length = max(mask.shape[axis] - 2 * radius, 0)
        views = [mask[(slice(None),) * axis + (slice(i, i + length),)] for i in range(2 * radius + 1)]
        mask = views[0].copy()
        for view in views[1:]:
            mask &= view
    return mask


def lattice_step(valid: Mask, samples: int) -> int:
    """The spacing of a lattice that takes about `samples` or fewer of a volume's windows; 1 in 2D."""
    return 1 if valid.ndim < 3 else max(1, math.ceil((np.count_nonzero(valid) / samples) ** (1 / 3)))


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """The windows of one radius in some channels: those that are `valid` and lie on a lattice of `step`.

    With `single`, float32 channels are multiplied as they are: quicker, for channels whose mean is near zero.
    """

    channels: Sequence[Array]
    valid: Mask
    radius: int
    step: int = 1
    single: bool = False

    @property
    def width(self) -> int:
        return 2 * self.radius + 1

    @property
    def size(self) -> int:
        """The length of a neighbourhood's vector."""
        return len(self.channels) * self.width**self.valid.ndim

    @property
    def lattice(self) -> tuple[slice, ...]:
        return (slice(None, None, self.step),) * self.valid.ndim

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.valid[self.lattice]))

    @property
    def _planar(self) -> bool:
        """Whether the windows overlap in a plane, so that their sums are correlations of the channels."""
        return self.valid.ndim == 2 and self.radius > 0

    def moments(self) -> tuple[Array, Array]:
        """The mean and the covariance matrix."""
        by_lags = sums_by_lags(self.channels, self.valid, self.radius) if self._planar else None
        sums, products = by_lags or self._by_pieces()
        mean, covariance = moments_of(sums, products, self.count)
        if self.single:
            covariance += _SINGLE_RIDGE * np.diag(np.diag(covariance))
        # The channels are of the order of 1, and what varies only by their rounding is flat.
        steps = np.array([np.finfo(channel.dtype).eps for channel in self.channels], np.float64)
        rounding = 1e-13 * mean**2 + np.repeat(steps**2, self.size // len(steps))
        varies = np.diag(covariance) > rounding
        return mean, covariance * np.outer(varies, varies)

    def mixed(self, weights: Array, mean: Array) -> Array:
        """Images of weights @ (neighbourhood - mean), the shape of `valid` and 0 where it is false."""
        images = np.zeros((len(weights), *self.valid.shape))
        for rows, valid, mixes in self._mixes(weights, mean):
            images[:, *self.lattice][:, rows] = mixes.reshape(-1, *valid.shape)
        return images

    def mixed_rows(self, weights: Array, mean: Array) -> Array:
        """`mixed` as a float32 row for each window of a plane, and a last column of 1 for the valid ones."""
        rows = np.zeros((*self.valid.shape, len(weights) + 1), np.float32)
        mix = np.pad(weights, ((0, 1), (0, 0))).T.astype(np.float32)
        for some, valid, piece in replace(self, single=True)._pieces():
            piece -= mean[:, None].astype(np.float32)
            np.matmul(piece.T, mix, out=rows[some].reshape(valid.size, -1))
        rows[..., -1] = 1
        rows[~self.valid] = 0
        return rows.reshape(self.valid.size, -1)

    def scattered(self, weights: Array, mean: Array) -> Array:
        """Add each weights @ (neighbourhood - mean), itself a neighbourhood, onto its own window."""
        # A window of 3 x 3 has too few positions for filters to save anything.
        if self._planar and self.radius > 1:
            reach = 2 * self.radius
            interior = whole_windows(np.pad(self.valid, reach), self.radius)
            rim = self.valid & ~whole_windows(interior, self.radius)
            if np.count_nonzero(rim) <= _MAX_RIM * self.count:
                images = np.where(
                    interior, self._filtered(weights, mean), self._scattered_from(rim, weights, mean)
                )
                return images.astype(self.channels[0].dtype, copy=False)
        ndim = self.valid.ndim
        offsets = list(product(range(self.width), repeat=ndim))
        images = np.zeros((len(weights) // len(offsets), *self.channels[0].shape), self.channels[0].dtype)
        targets = [
            images[:, *(slice(i, i + n, self.step) for i, n in zip(offset, self.valid.shape, strict=True))]
            for offset in offsets
        ]
        for rows, valid, mixes in self._mixes(weights, mean):
            parts = mixes.reshape(len(images), len(offsets), *valid.shape)
            for i, target in enumerate(targets):
                target[:, rows] += parts[:, i]
        return images

    def _filtered(self, weights: Array, mean: Array) -> Array:
        """`scattered` at the pixels whose windows are all valid, where only the lag of a weight matters."""
        w, count = self.width, len(self.channels)
        blocks = weights.reshape(-1, w, w, count, w, w)
        kernels = np.zeros((len(blocks), count, 2 * w - 1, 2 * w - 1))
        for y, x in product(range(w), repeat=2):
            kernels[..., w - 1 - y : 2 * w - 1 - y, w - 1 - x : 2 * w - 1 - x] += blocks[:, y, x]
        images = np.zeros((len(blocks), *self.channels[0].shape))
        for channel, own in zip(self.channels, kernels.swapaxes(0, 1), strict=True):
            for image, kernel in zip(images, own, strict=True):
                image += cv2.filter2D(channel.astype(np.float64, copy=False), -1, kernel)
        return images - (weights @ mean).reshape(len(blocks), -1).sum(axis=1)[:, None, None]

    def _scattered_from(self, chosen: Mask, weights: Array, mean: Array) -> Array:
        """`scattered` from a few of the windows."""
        height, length = self.channels[0].shape
        window = (np.arange(self.width)[:, None] * length + np.arange(self.width)).reshape(-1, 1)
        corners = np.flatnonzero(np.pad(chosen, (0, 2 * self.radius)))
        channels = np.reshape(self.channels, (len(self.channels), -1))
        images = np.zeros((len(weights) // len(window), height * length))
        for some in np.array_split(corners, len(corners) * self.size // _PIECE + 1):
            pixels = (window + some).ravel()
            mixes = weights @ (channels.take(pixels, axis=1).reshape(self.size, -1) - mean[:, None])
            for image, parts in zip(images, mixes.reshape(len(images), -1), strict=True):
                np.add.at(image, pixels, parts)
        return images.reshape(-1, height, length)

    def _mixes(self, weights: Array, mean: Array) -> Iterator[tuple[slice, Mask, Array]]:
        offset = (weights @ mean)[:, None]
        for rows, valid, piece in self._pieces():
            mixes = weights @ piece
            mixes -= offset
            if not valid.all():
                mixes *= valid.ravel()
            yield rows, valid, mixes

    def _pieces(self) -> Iterator[tuple[slice, Mask, Array]]:
        """The d by n matrix of all windows on the lattice, a few rows of the image at a time."""
        valid = self.valid[self.lattice]
        # Windows of the lattice's extent, at each offset within a neighbourhood.
        views = [
            sliding_window_view(channel, self.valid.shape) if self.radius else channel[(None,) * valid.ndim]
            for channel in self.channels
        ]
        views = [view[(slice(None),) * valid.ndim + self.lattice] for view in views]
        height = max(self.width, _PIECE // (self.size * valid[0].size)) if valid.ndim == 2 else 1
        for start in range(0, len(valid), height):
            rows = slice(start, start + height)
            if valid[rows].any():
                part = (slice(None),) * valid.ndim + (rows,)
                piece = np.array(
                    [view[part] for view in views], dtype=np.float32 if self.single else np.float64
                )
                yield rows, valid[rows], piece.reshape(self.size, -1)

    def _by_pieces(self) -> tuple[Array, Array]:
        sums, products = np.zeros(self.size), np.zeros((self.size, self.size))
        for _, valid, piece in self._pieces():
            weights = valid.ravel().astype(piece.dtype)
            if not valid.all():
                piece *= weights
            sums += piece @ weights
            products += piece @ piece.T
        return sums, products
