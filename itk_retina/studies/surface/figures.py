"""What a surface says of its measure (thesis 3.4.1), by climbing from every place on it (5.6.1)."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from itk_retina._util.types import Array
from itk_retina.errors import InputError


@dataclass(frozen=True)
class Figures:
    """Distances are in moving pixels, and fractions run from 0 to 1.

    Attributes:
        peak_distance_px, peak_rotation_deg: how far the highest place is from the truth.
        distinctiveness: the mean drop from there to its neighbours in translation, over the surface's range.
        local_maxima: how many other peaks there are.
        capture_range_px: at the peak's rotation, how far off the nearest start is that does not climb to it;
            or the farthest start, if all do.
        risk: of non-convergence, as the fraction of starts that the largest of the other peaks takes.
        convergence: the fraction of starts that climb to the highest place.
    """

    peak_distance_px: float
    peak_rotation_deg: float
    distinctiveness: float
    local_maxima: int
    capture_range_px: float
    risk: float
    convergence: float


def basins(values: Array) -> tuple[Array, Array]:
    """Which peak each place climbs to, by always taking its highest neighbour, and each peak's place.

    Peaks are numbered from 0, the highest, and a level top counts once. NaN is no place, and gets -1.
    """
    from scipy import ndimage

    heights = np.where(np.isnan(values), -np.inf, values)
    padded = np.pad(heights, 1, constant_values=-np.inf)
    strides = np.cumprod([1, *values.shape[:0:-1]])[::-1]
    best, steps = heights.copy(), np.zeros(values.shape, np.intp)
    for offset in product((-1, 0, 1), repeat=values.ndim):
        neighbour = padded[
            tuple(slice(1 + by, 1 + by + n) for by, n in zip(offset, values.shape, strict=True))
        ]
        steps[neighbour > best] = strides @ offset
        np.maximum(best, neighbour, out=best)
    tops, count = ndimage.label((steps == 0) & ~np.isnan(values), np.ones((3,) * values.ndim))
    ends = np.arange(values.size) + steps.ravel()
    # Each round doubles the length of the path that has been followed.
    while not np.array_equal(ends, further := ends[ends]):
        ends = further
    summits = np.flatnonzero(tops)
    firsts = summits[np.unique(tops.flat[summits], return_index=True)[1]]
    order = np.argsort(-heights.flat[firsts], kind="stable")
    ranks = np.full(count + 1, -1)
    ranks[order + 1] = np.arange(count)
    labels = np.where(np.isnan(values), -1, ranks[tops.flat[ends]].reshape(values.shape))
    return labels, np.transpose(np.unravel_index(firsts[order], values.shape))


def figures_of(values: Array, x_px: Array, y_px: Array, degrees: Array) -> Figures:
    """Of a surface as [rotation, y, x], whose axes are zero at the truth."""
    span = np.nanmax(values) - np.nanmin(values)
    if not 0 < span < np.inf:
        raise InputError("the surface is flat or not finite; check that both images show detail")
    labels, peaks = basins(values)
    rotation, row, column = peaks[0]
    fractions = np.bincount(labels[labels >= 0]) / np.count_nonzero(labels >= 0)
    distances = np.hypot(x_px - x_px[column], (y_px - y_px[row])[:, None])
    lost = labels[rotation] > 0
    drops = (
        values[rotation, row, column]
        - values[rotation, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
    )
    return Figures(
        float(np.hypot(x_px[column], y_px[row])),
        float(abs(degrees[rotation])),
        float(np.nansum(drops) / max(np.isfinite(drops).sum() - 1, 1) / span),
        len(peaks) - 1,
        float(distances[lost].min() if lost.any() else distances[labels[rotation] == 0].max()),
        float(fractions[1:].max(initial=0)),
        float(fractions[0]),
    )


@dataclass(frozen=True, eq=False)
class Surface:
    """One metric over translation and rotation.

    Attributes:
        metric: its name.
        values: as [rotation, y, x], and NaN where the template would leave the other image's field of view.
        x_px, y_px, degrees: along those axes, how far the template is from the truth.
        translation, overall: the figures at the true rotation, and over rotation too.
    """

    metric: str
    values: Array
    x_px: Array
    y_px: Array
    degrees: Array
    translation: Figures
    overall: Figures

    @classmethod
    def of(cls, metric: str, values: Array, x_px: Array, y_px: Array, degrees: Array) -> "Surface":
        true = degrees == 0
        translation = figures_of(values[true], x_px, y_px, degrees[true])
        return cls(metric, values, x_px, y_px, degrees, translation, figures_of(values, x_px, y_px, degrees))

    def __repr__(self) -> str:
        return f"Surface({self.metric!r}, translation={self.translation}, overall={self.overall})"
