"""The covariance of every pixel's neighbourhood in a stack of images, without the d by n matrix.

A neighbourhood is a vector ordered by channel and then by position in the window, and is known by the
window's first corner. Only those that lie wholly within the mask count.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina.arrays import Array, Mask

# Numbers in one piece of the d by n matrix, so that it stays in the cache.
_PIECE = 2**17
# Rows transformed at once: enough for efficient matrix products, without large temporary arrays.
_STRIP = 96
# The sum by lags gathers the neighbourhoods along the mask's outline: at most this many numbers.
_MAX_OUTLINE = 2**24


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

    def scattered(self, weights: Array, mean: Array) -> Array:
        """Add each weights @ (neighbourhood - mean), itself a neighbourhood, onto its own window."""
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
            sliding_window_view(channel, self.valid.shape)[(slice(None),) * valid.ndim + self.lattice]
            for channel in self.channels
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
        the windows along one side of the mask and loses those along the other. None if it cannot be used.
        """
        if self.valid.ndim != 2 or self.radius == 0:
            return None
        w, count, reach = self.width, len(self.channels), 2 * self.radius
        height, length = self.valid.shape
        valid = np.zeros((height + 2, length + 2), bool)
        valid[1:-1, 1:-1] = self.valid
        down, down_gains = _outline(valid[:-1, 1:], valid[1:, 1:])
        across, across_gains = _outline(valid[1:, :-1], valid[1:, 1:])
        if (len(down_gains) + len(across_gains)) * self.size > _MAX_OUTLINE:
            return None
        # As (y, channel, x), after `reach` columns of zeros for the lags to the left.
        stack, scratch = _workspace(height + w, count, length + 2 * reach + 1, reach)
        stack[-1] = stack[..., :reach] = stack[..., length + 2 * reach :] = 0
        for i, channel in enumerate(self.channels):
            stack[:-1, i, reach : length + 2 * reach] = channel
        # About a window's first corner, the pixels at all lags that matter: (y, channel, x, dy, dx + reach).
        spans = sliding_window_view(stack, (w, 2 * w - 1), axis=(0, 2))
        wide = spans[across[0], :, across[1]]
        windows = spans[..., :reach, reach:].transpose(0, 2, 3, 1, 4)[down].reshape(len(down_gains), -1)
        lags, totals = _lag_sums(stack, scratch, self.valid, reach)

        # Along the window's top row, from column to column. Both sums are by (y, channel, x) in the window.
        sums, products = np.empty((w, count, w)), np.empty((w, count, w, w, count, w))
        top = wide[:, :, 0, reach:-1].reshape(len(wide), -1).T * np.where(across_gains, 1.0, -1.0)
        change = (top @ wide.reshape(len(wide), -1)).reshape(count, reach, count, w, -1).swapaxes(2, 3)
        sums[0] = totals[:, None]
        sums[0, :, 1:] += top.sum(axis=1).reshape(count, reach).cumsum(axis=1)
        products[0, :, 0] = lags[..., reach:]
        for x in range(reach):
            lags[..., : 2 * w - 1 - x] += change[:, x, ..., x:]
            products[0, :, x + 1] = lags[..., reach - x - 1 : 2 * reach - x]
        products[1:, :, :, 0] = products[0, :, :, 1:].transpose(2, 3, 4, 0, 1)

        # Then from row to row.
        gained, lost = windows[down_gains], windows[~down_gains]
        change = (gained.T @ gained - lost.T @ lost).reshape((reach, count, w) * 2)
        sums[1:] = sums[0] + (gained.sum(axis=0) - lost.sum(axis=0)).reshape(reach, count, w).cumsum(axis=0)
        for y in range(reach):
            products[y + 1, :, :, 1:] = products[y, :, :, :-1] + change[y]
        return sums.transpose(1, 0, 2).ravel(), products.transpose(1, 0, 2, 4, 3, 5).reshape(self.size, -1)


def _outline(before: Mask, here: Mask) -> tuple[Any, Mask]:
    """The windows that a step gains or loses, and which of them it gains."""
    places = np.divmod(np.flatnonzero(before != here), here.shape[1])
    return places, before[places]


def _workspace(height: int, count: int, least_length: int, reach: int) -> tuple[Array, Array]:
    """Room for a stack whose rows transform quickly, and for three strips of their spectra.

    It is one block because the allocator then keeps it between calls: fresh pages cost as much as the sums.
    """
    length = 2 * cv2.getOptimalDFTSize((least_length + 1) // 2)
    split, rows = height * count * length, min(_STRIP + reach, height) * count
    block = np.empty(split + 3 * rows * (length + 2))
    return block[:split].reshape(height, count, length), block[split:].reshape(3, rows, length + 2)


def _lag_sums(stack: Array, scratch: Array, valid: Mask, reach: int) -> tuple[Array, Array]:
    """Sums over valid corners of F[y, c, x] F[y + dy, d, x + dx] as [c, dy, d, dx + reach], and of F.

    After a Fourier transform of the rows, each frequency needs only one small matrix product for each dy.
    The stack is used up.
    """
    _, count, length = stack.shape
    height = math.ceil(len(valid) / math.ceil(len(valid) / _STRIP))
    cross, totals = np.zeros((length // 2 + 1, reach + 1, count, count), np.complex128), np.zeros(count)
    for start in range(0, len(valid), height):
        inside = valid[start : start + height]
        lagged = _row_spectra(stack[start : start + len(inside) + reach], scratch[0], scratch[1])
        corners = stack[start : start + len(inside)]
        corners[..., reach + valid.shape[1] :] = 0
        if not inside.all():
            corners[..., reach : reach + valid.shape[1]] *= inside[:, None]
        spectra = _row_spectra(corners, scratch[0], scratch[2])
        totals += spectra[0].imag.sum(axis=0)
        cross += (
            sliding_window_view(lagged, len(inside), axis=1) @ np.conjugate(spectra, out=spectra)[:, None]
        )
    lags = (_phases(length, reach) @ cross.reshape(len(cross), -1)).real
    return lags.reshape(-1, *cross.shape[1:]).transpose(3, 1, 2, 0).copy(), totals


def _row_spectra(stack: Array, scratch: Array, room: Array) -> Array:
    """From (y, channel, x) to (frequency, y, channel).

    Between two columns of zeros, OpenCV's packed spectra read as complex ones. The first frequency then has
    its value in the imaginary part, which a product with a conjugate does not notice.
    """
    rows = stack.reshape(-1, stack.shape[2])
    packed = scratch[: len(rows)]
    packed[:, 0] = packed[:, -1] = 0
    cv2.dft(rows, packed[:, 1:-1], cv2.DFT_ROWS)
    spectra = cv2.transpose(packed.reshape(len(rows), -1, 2), room[: len(rows)].reshape(-1, len(rows), 2))
    return spectra.view(np.complex128).reshape(-1, *stack.shape[:2])


@lru_cache(maxsize=32)
def _phases(length: int, reach: int) -> Array:
    """The rows of the inverse real Fourier transform for the lags from -reach to reach."""
    phases = np.exp(2j * np.pi / length * np.outer(np.arange(-reach, reach + 1), np.arange(length // 2 + 1)))
    phases[:, 1:-1] *= 2
    return phases / length
