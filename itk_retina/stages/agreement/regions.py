"""Where a map is wrong: a scan statistic over all rectangles of windows, and words for the place."""

from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array, Mask, Points

MAX_REGIONS = 4


@dataclass(frozen=True, eq=False)
class Region:
    """A box of fixed pixels, and by how many nats its windows favour a wrong map there over a right one."""

    box: Points
    nats: float

    def contains(self, points: Points) -> Mask:
        return np.asarray(((points >= self.box[0]) & (points <= self.box[1])).all(axis=1))


def worst_rectangles(nats: Array) -> list[tuple[Array, Array, float]]:
    """Disjoint rectangles of a small image with the highest positive sums: first and last x, y, and sum."""
    nats, found = nats - 1e-3, []  # of equal sums, the smaller rectangle wins
    for _ in range(MAX_REGIONS):
        total = np.pad(nats.cumsum(axis=0).cumsum(axis=1), (1, 0))
        top, bottom = np.triu_indices(len(total), 1)
        bands = total[bottom] - total[top]
        gains = bands - np.minimum.accumulate(bands, axis=1)
        band, right = np.unravel_index(gains.argmax(), gains.shape)
        if gains[band, right] <= 0:
            break
        left = bands[band, :right].argmin()
        found.append((np.array([left, top[band]]), np.array([right, bottom[band]]) - 1, float(gains.max())))
        nats[top[band] : bottom[band], left:right] = -nats.size * np.abs(nats).max()
    return found


def worst_bands(nats: Array) -> list[tuple[Array, Array, float]]:
    """As `worst_rectangles`, of those that run right across the image or right down it."""
    height, width = nats.shape
    return [
        (first, np.maximum(last, whole), total)
        for axis, whole in ((0, (0, height - 1)), (1, (width - 1, 0)))
        for first, last, total in worst_rectangles(nats.sum(axis=axis, keepdims=True))
    ]


def place(box: Points, low: Points, high: Points) -> str:
    """Where a box lies between two corners, in words, such as "the lower third" or "the upper left"."""
    first, last = np.clip((box - low) / (high - low), 0, 1)
    sizes, thirds = last - first, np.minimum(1.5 * (first + last), 2).astype(int)
    across, down = ("left", "", "right")[thirds[0]], ("upper", "", "lower")[thirds[1]]
    spans = sizes > 2 / 3
    if spans.all():
        return "most"
    if spans.any():
        fraction = ("strip", "third", "half")[np.abs(sizes.min() - [0, 1 / 3, 1 / 2]).argmin()]
        return f"the {(down if spans[0] else across) or 'middle'} {fraction}"
    return f"the {down} {across}" if down and across else f"the {down or across or 'middle'} part"
