"""The sums of products over all windows of a 2D stack, at a cost that grows with the window's area only.

The sum for two positions in the window depends on their lag, except that moving both by a pixel gains the
windows along one side of the mask and loses those along the other.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask

# Rows transformed at once: enough for efficient matrix products, few enough to stay in the cache.
_STRIP = 96
# The pixels about the mask's outline are gathered: at most this many numbers.
_MAX_OUTLINE = 2**24


def sums_by_lags(channels: Sequence[Array], valid: Mask, radius: int) -> tuple[Array, Array] | None:
    """The sums of the valid windows' vectors and of their products. None if the mask is mostly outline."""
    w, count, reach = 2 * radius + 1, len(channels), 2 * radius
    size = count * w * w
    framed = np.zeros(np.add(valid.shape, 2), bool)
    framed[1:-1, 1:-1] = valid
    down, down_gains = _outline(framed[:-1, 1:], framed[1:, 1:])
    across, across_gains = _outline(framed[1:, :-1], framed[1:, 1:])
    if (len(down_gains) + len(across_gains)) * size > _MAX_OUTLINE:
        return None
    rows = _Rows(channels, reach)
    lags, totals = rows.lag_sums(valid)

    # Along the window's top row, from column to column. Both sums are by (y, channel, x) in the window.
    sums, products = np.empty((w, count, w)), np.empty((w, count, w, w, count, w))
    wide = rows.about(across, range(w), range(-reach, w))
    top = (wide[0, :, reach:-1] * np.where(across_gains, 1.0, -1.0)).reshape(count * reach, -1)
    change = (top @ wide.reshape(-1, top.shape[1]).T).reshape(count, reach, w, count, -1)
    sums[0] = totals[:, None]
    sums[0, :, 1:] += top.sum(axis=1).reshape(count, reach).cumsum(axis=1)
    products[0, :, 0] = lags[..., reach:]
    for x in range(reach):
        lags[..., : 2 * w - 1 - x] += change[:, x, ..., x:]
        products[0, :, x + 1] = lags[..., reach - x - 1 : 2 * reach - x]
    products[1:, :, :, 0] = products[0, :, :, 1:].transpose(2, 3, 4, 0, 1)

    # Then from row to row.
    gained, lost = (
        rows.about(down[:, side], range(reach), range(w)).reshape(reach * count * w, -1)
        for side in (down_gains, ~down_gains)
    )
    change = (gained @ gained.T - lost @ lost.T).reshape((reach, count, w) * 2)
    sums[1:] = sums[0] + (gained.sum(axis=1) - lost.sum(axis=1)).reshape(reach, count, w).cumsum(axis=0)
    for y in range(reach):
        products[y + 1, :, :, 1:] = products[y, :, :, :-1] + change[y]
    return sums.transpose(1, 0, 2).ravel(), products.transpose(1, 0, 2, 4, 3, 5).reshape(size, -1)


def _outline(before: Mask, here: Mask) -> tuple[Array, Mask]:
    """The windows that a step gains or loses, as rows of y and x, and which of them it gains."""
    y, x = np.divmod(np.flatnonzero(before != here), here.shape[1])
    return np.array([y, x]), before[y, x]


class _Rows:
    """The channels F, each row a ring as its Fourier transform sees it. Zeros make up the `length`."""

    def __init__(self, channels: Sequence[Array], reach: int) -> None:
        self.channels, self.reach = [np.ascontiguousarray(channel) for channel in channels], reach
        self.width = channels[0].shape[1]
        self.length = 2 * cv2.getOptimalDFTSize((self.width + 1) // 2)

    def about(self, places: Array, dys: range, dxs: range) -> Array:
        """F[y + dy, c, x + dx] as [dy, c, dx, place]."""
        y, x = places[0] + np.array(dys)[:, None], places[1] + np.array(dxs)[:, None]
        x = np.arange(self.length).take(x, mode="wrap")
        index = y[:, None] * self.width + x
        found = np.empty((len(dys), len(self.channels), *x.shape))
        for i, channel in enumerate(self.channels):
            found[:, i] = channel.take(index, mode="clip")
        if self.length > self.width:
            found[:, :, x >= self.width] = 0
        return found

    def lag_sums(self, valid: Mask) -> tuple[Array, Array]:
        """Sums over valid corners of F[y, c, x] F[y + dy, d, x + dx] as [c, dy, d, dx + reach], and of F."""
        reach, count = self.reach, len(self.channels)
        corners = np.zeros((len(valid), self.width), bool)
        corners[:, :-reach] = valid
        lags = (reach + 1) * (2 * reach + 1)
        # Summing over whole rows saves a transform, which pays if few corners must be taken out again.
        if (corners.size - np.count_nonzero(valid)) * lags > corners.size / 2:
            return self._by_spectra(len(valid), corners)
        sums, totals = self._by_spectra(len(valid), None)
        places = np.array(np.divmod(np.flatnonzero(~corners), self.width))
        surplus = self.about(places, range(reach + 1), range(-reach, reach + 1))
        own = surplus[0, :, reach]
        return sums - (own @ surplus.reshape(lags * count, -1).T).reshape(sums.shape), totals - own.sum(1)

    def _by_spectra(self, height: int, corners: Mask | None) -> tuple[Array, Array]:
        """After a transform of the rows, each frequency needs one small matrix product for each dy."""
        reach, count, length = self.reach, len(self.channels), self.length
        step = math.ceil(height / math.ceil(height / _STRIP))
        # One block, because the allocator then keeps it between calls: fresh pages cost as much as the sums.
        room = np.empty((3, step + reach, count, length + 2))
        cross = np.zeros((length // 2 + 1, reach + 1, count, count), np.complex128)
        totals = np.zeros(count)
        for start in range(0, height, step):
            stop = min(start + step, height)
            lagged = self._spectra(slice(start, stop + reach), None, room[0], room[1])
            if corners is None:
                own = lagged[:, : stop - start]
                own = np.conjugate(own, out=room[0].ravel().view(own.dtype)[: own.size].reshape(own.shape))
            else:
                own = self._spectra(slice(start, stop), corners[start:stop], room[0], room[2])
                np.conjugate(own, out=own)
            totals -= own[0].imag.sum(axis=0)
            for dy in range(reach + 1):
                cross[:, dy] += lagged[:, dy : dy + stop - start].swapaxes(1, 2) @ own
        lags = (_phases(length, reach) @ cross.reshape(len(cross), -1)).real
        return lags.reshape(-1, *cross.shape[1:]).transpose(3, 1, 2, 0).copy(), totals

    def _spectra(self, rows: slice, keep: Mask | None, scratch: Array, room: Array) -> Array:
        """As (frequency, y, channel).

        Between two columns of zeros, OpenCV's packed spectra read as complex ones. The first frequency then
        has its value in the imaginary part, which a product with a conjugate does not notice.
        """
        strip = scratch[: rows.stop - rows.start]
        strip[..., 0] = strip[..., self.width + 1 :] = 0
        for i, channel in enumerate(self.channels):
            strip[:, i, 1 : self.width + 1] = channel[rows] if keep is None else channel[rows] * keep
        packed = strip.reshape(-1, self.length + 2)
        cv2.dft(packed[:, 1:-1], packed[:, 1:-1], cv2.DFT_ROWS)
        spectra = room[: len(strip)].reshape(-1, len(packed), 2)
        cv2.transpose(packed.reshape(len(packed), -1, 2), spectra)
        return spectra.view(np.complex128).reshape(-1, *strip.shape[:2])


@lru_cache(maxsize=32)
def _phases(length: int, reach: int) -> Array:
    """The rows of the inverse real Fourier transform for the lags from -reach to reach."""
    phases = np.exp(2j * np.pi / length * np.outer(np.arange(-reach, reach + 1), np.arange(length // 2 + 1)))
    phases[:, 1:-1] *= 2
    return phases / length
