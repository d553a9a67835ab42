"""How far off a map of any anatomy may be, from where its windows match best: a coarse, safe estimate."""

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.error_field import ErrorField
from itk_retina.images.geometry import apply_matrix
from itk_retina.stages.block_matching import NEAR_PX, Matches, Windows
from itk_retina.stages.overlap import Overlap, View
from itk_retina.transforms.error_propagation import field_over

# Standard deviations above chance at which a peak next to the map's own place is measured: it is one of few.
NEAR_MATCH = 3.0
MIN_MEASURED = 3
# A window with under this fraction of the measured ones' edges is blank. Of the others around a point, this
# fraction must be measured, which chance peaks in a part that matches nowhere do not reach.
BLANK, MIN_VOTE = 0.3, 0.6
# In pixels of the grid: what the two images' edges can differ by with no window showing it.
FLOOR_PX = 0.25
# A radius is this many times the root mean square shift of the windows around, and this many of all.
LOCAL, OVERALL = 1.5, 0.5
# In windows' widths: the sigma of "around", and the distance from a measured one at which support ends.
SIGMA, MAX_GAP = 0.7, 2.5
# Beyond a measured window, a radius grows by this fraction for each width.
GROWTH = 1.0


def errors_of(
    overlap: Overlap, view: View, matches: Matches, scores: Array, elsewhere: Mask
) -> ErrorField | None:
    """From each window's `scores` at every shift, in standard deviations above chance."""
    windows, pair, current = matches.windows, overlap.pair, overlap.map
    allowed = np.where(elsewhere[:, None] | (windows.distances < NEAR_PX), scores, -np.inf)
    shifts = _peak_distances(windows, scores, allowed.argmax(axis=1))
    measured = (allowed.max(axis=1) > NEAR_MATCH) & np.isfinite(shifts)
    if measured.sum() < MIN_MEASURED:
        return None
    # A window full of edges that match nowhere within its reach may be off by any amount.
    voting = measured | (matches.chance > BLANK * np.median(matches.chance[measured]))
    centres, squares = matches.centres / windows.width, shifts[measured] ** 2
    pixel = np.linalg.norm(overlap.jacobian @ view.fixed.to_full[:-1, :-1], 2)

    def radii_at(points: Points) -> Array:
        places = apply_matrix(view.fixed.from_full, points) / windows.width
        apart = (places**2).sum(axis=1)[:, None] - 2 * places @ centres.T + (centres**2).sum(axis=1)
        gaps = np.sqrt(np.maximum(apart[:, measured].min(axis=1), 0))
        local = np.sqrt(_mean_around(squares, apart[:, measured]))
        radii = FLOOR_PX + LOCAL * local + OVERALL * np.sqrt(squares.mean())
        radii *= pixel * (1 + GROWTH * np.maximum(gaps - 0.5, 0))
        supported = (gaps < MAX_GAP) & (_mean_around(measured[voting], apart[:, voting]) > MIN_VOTE)
        inside = pair.fixed.contains(points) & pair.moving.contains(current(points))
        return np.where(inside & supported, radii, np.inf)

    return field_over(np.array([overlap.low - 0.5, overlap.high + 0.5]), radii_at)


def _mean_around(values: Array, apart: Array) -> Array:
    """For each point, the windows' values weighted by a Gaussian of the squared distances `apart`."""
    weights = np.exp((apart.min(axis=1, keepdims=True) - apart) / (2 * SIGMA**2))
    return weights @ values / weights.sum(axis=1)


def _peak_distances(windows: Windows, scores: Array, peaks: Array) -> Array:
    """How far each peak is from no shift, by a parabola along each axis; infinite at the end of the reach."""
    shifts, rows = windows.shifts[peaks], np.arange(len(peaks))[:, None]
    strides = (2 * windows.reach + 1) ** np.arange(windows.ndim)
    before, at, after = (scores[rows, (peaks[:, None] + k * strides) % scores.shape[1]] for k in (-1, 0, 1))
    offsets = np.clip((after - before) / (2 * np.maximum(2 * at - before - after, 1e-6)), -1, 1)
    within = np.abs(shifts).max(axis=1, initial=0) < windows.reach
    return np.where(within, np.linalg.norm(shifts + offsets, axis=1), np.inf)
