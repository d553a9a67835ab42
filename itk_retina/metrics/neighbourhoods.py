"""The covariance of every pixel's neighbourhood in a stack of images, without the d by n matrix.

A neighbourhood is a vector ordered by channel and then by position in the window, and is known by the window's
first corner. Only those that lie wholly within the mask count.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from itk_retina.arrays import Array, Mask

# Numbers in one piece of the d by n matrix, so that it stays in the cache.
_PIECE = 2**17
# The sum by lags gathers the neighbourhoods along the mask's outline: at most this many numbers.
_MAX_OUTLINE = 2**22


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
    """The spacing of a lattice that takes about `samples` or fewer of a volume's windows. 2D images give all."""
    return 1 if valid.ndim < 3 else max(1, math.ceil((np.count_nonzero(valid) / samples) ** (1 / 3)))


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """The windows of one radius in some channels: those that are `valid` and lie on a lattice of `step`."""

    channels: Sequence[Array]
    valid: Mask
    radius: int
    step: int = 1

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

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.valid[self.lattice]))

    def moments(self) -> tuple[Array, Array]:
        """The mean and the covariance matrix."""
        sums, products = self._by_lags() or self._by_pieces()
        count = self.count
        mean = sums / count
        covariance = products / count - np.outer(mean, mean)
        # The channels are of the order of 1, and what varies only by their rounding is flat.
        rounding = 1e-13 * mean**2 + (4 * np.finfo(self.channels[0].dtype).eps.item()) ** 2
        varies = np.diag(covariance) > rounding
        return mean, covariance * np.outer(varies, varies)

    def mixed(self, weights: Array, mean: Array) -> Array:
        """Images of weights @ (neighbourhood - mean), the shape of `valid` and 0 where it is false."""
        images = np.zeros((len(weights), *self.valid.shape))
        for rows, valid, mixes in self._mixes(weights, mean):
            images[:, *self.lattice][:, rows] = mixes.reshape(-1, *valid.shape)
        return images

    def scattered(self, weights: Array, mean: Array) -> Array:
        """Add each weights @ (neighbourhood - mean), itself a neighbourhood, onto the window that it came from."""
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
            sliding_window_view(channel, self.valid.shape)[..., *self.lattice] for channel in self.channels
        ]
        height = max(self.width, _PIECE // (self.size * valid[0].size)) if valid.ndim == 2 else 1
        for start in range(0, len(valid), height):
            rows = slice(start, start + height)
            if valid[rows].any():
                part = (slice(None),) * valid.ndim + (rows,)
                piece = np.array([view[part] for view in views], dtype=np.float64)
                yield rows, valid[rows], piece.reshape(self.size, -1)

    def _by_pieces(self) -> tuple[Array, Array]:
        sums, products = np.zeros(self.size), np.zeros((self.size, self.size))
        for _, valid, piece in self._pieces():
            weights = valid.ravel().astype(np.float64)
            if not valid.all():
                piece *= weights
            sums += piece @ weights
            products += piece @ piece.T
        return sums, products

    def _by_lags(self) -> tuple[Array, Array] | None:
        """The same sums for a 2D stack, at a cost that grows with the window's area and not with its square.

        The sum for two positions in the window depends on their lag, except that moving both by a pixel gains
        the windows along one side of the mask and loses those along the other. None if that does not pay.
        """
        if self.valid.ndim != 2 or self.radius == 0:
            return None
        w, count, reach = self.width, len(self.channels), 2 * self.radius
        (down, down_signs), (across, across_signs) = (_outline(self.valid, axis) for axis in (0, 1))
        if (len(down_signs) + len(across_signs)) * self.size > _MAX_OUTLINE:
            return None
        height, length = self.valid.shape
        # With the channels between the rows, several rows of all channels form one matrix for BLAS.
        stack = np.zeros((height + w, count, length + 3 * reach + 1))
        for i, channel in enumerate(self.channels):
            stack[:-1, i, reach : length + 2 * reach] = channel
        first = stack[:height, :, reach : reach + length]
        if not self.valid.all():
            first = first * self.valid[:, None]
        by_row, by_channel, by_column = stack.strides
        lagged = as_strided(
            stack, (height, 2 * w - 1, length, w * count), (by_row, by_column, by_column, by_channel)
        )
        lags = (first[:, None] @ lagged).sum(axis=0).reshape(2 * w - 1, count, w, count).transpose(1, 2, 3, 0)

        # Along the window's top row, from column to column.
        wide = sliding_window_view(stack, (w, 2 * w - 1), axis=(0, 2))[across[0], :, across[1]]
        top = wide[:, :, 0, reach:] * across_signs[:, None, None]
        change = np.tensordot(top, wide, (0, 0)).transpose(
            1, 0, 3, 2, 4
        )  # column, channel, row, channel, column
        sums, products = np.empty((w, count, w)), np.empty((w, count, w, w, count, w))
        sums[0, :, 0] = first.sum(axis=(0, 2))
        sums[0, :, 1:] = sums[0, :, :1] + top.sum(axis=0)[:, :-1].cumsum(axis=1)
        for x in range(w):
            products[0, :, x] = lags[..., reach - x : reach - x + w]
            lags[..., : 2 * w - 1 - x] += change[x, ..., x:]
        products[1:, :, :, 0] = products[0, :, :, 1:].transpose(2, 3, 4, 0, 1)

        # Then from row to row.
        windows = sliding_window_view(stack, (reach, w), axis=(0, 2)).transpose(0, 2, 3, 1, 4)
        windows = windows[down[0], down[1] + reach].reshape(len(down_signs), -1)
        gained, lost = windows[down_signs > 0], windows[down_signs < 0]
        change = (gained.T @ gained - lost.T @ lost).reshape((reach, count, w) * 2)
        sums[1:] = sums[0] + (down_signs @ windows).reshape(reach, count, w).cumsum(axis=0)
        for y in range(reach):
            products[y + 1, :, :, 1:] = products[y, :, :, :-1] + change[y]
        return sums.transpose(1, 0, 2).ravel(), products.transpose(1, 0, 2, 4, 3, 5).reshape(self.size, -1)


def _outline(valid: Mask, axis: int) -> tuple[Any, Array]:
    """The windows that a step along an axis gains (+1) and loses (-1)."""
    steps = -np.diff(valid.view(np.int8), axis=axis, prepend=np.int8(0), append=np.int8(0))
    places = np.flatnonzero(steps != 0)
    return np.divmod(places, steps.shape[1]), steps.ravel()[places].astype(np.float64)
