"""Follow the eye through a scan: each row is matched alone, and Viterbi's algorithm joins the matches."""

import logging
import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array, Points
from itk_retina.features.vessels import MARGIN_PX
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.resample import erode
from itk_retina.stages.overlap import Overlap, View, level_around
from itk_retina.stages.parametrisation import unfolded
from itk_retina.stages.refine.priors import NEARBY, PARALLEL, slow_axes, stands_out
from itk_retina.stages.vessels import weighted_variates
from itk_retina.transforms import Map, RowMotion, Transform
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import bounds, over_box
from itk_retina.transforms.map import last_displacement

log = logging.getLogger(__name__)

SIZE = 230
# How far a row is sought along and across itself, as fractions of the overlap's width.
REACH = np.array([0.3, 0.18])
# The features are smooth, so this many rows make one independent sample.
ROWS_PER_SAMPLE = 3
# The typical score of a row that truly matches, which makes a score a log-likelihood ratio.
MATCH_SCORE = 3.0
# What it costs, in nats, to move by one pixel from a row to the next.
STEP_NATS = 1.0
# Wandering through noise gains less than this.
SACCADE_NATS = 50.0
ROWS_PER_KNOT = 2
SMOOTHING_ROWS = 2.0


def with_saccades(overlap: Overlap) -> Map | None:
    """A quadratic map with the row motion that suits it best, if one axis clearly has any."""
    found = [each for each in side_by_side(partial(_traced, overlap), slow_axes(overlap)) if each]
    gains, current = [gain for gain, _ in found], overlap.map
    log.info("row motion along each axis gains %s nats", list(map(round, gains)))
    if len(found) < 2 or not isinstance(current, Map) or not stands_out(gains, SACCADE_NATS):
        return None
    rows = found[np.argmax(gains)][1]
    return unfolded(Map(current.matrix, (*current.displacements, rows)), overlap.low, overlap.high)


def with_the_other_rows(overlap: Overlap, current: Transform) -> Map | None:
    """A map with its row motion turned onto the other image's rows, if those lie at a slight angle."""
    rows = last_displacement(current, RowMotion)
    if rows is None or not isinstance(current, Map):
        return None
    own = rows.frame[1, :2] @ [1, 1j]
    turns = [np.angle((axis @ [1, 1j] / own) ** 2) / 2 for axis in slow_axes(overlap)]
    turn = next((each for each in turns if PARALLEL < abs(each) < 2 * NEARBY), None)
    if turn is None:
        return None
    middle = (overlap.low + overlap.high) / 2
    turned = replace(
        rows, frame=rows.frame @ affine_matrix(rotation_matrix(-np.degrees(turn)), middle, middle)
    )
    return Map(current.matrix, tuple(turned if each is rows else each for each in current.displacements))


def _traced(overlap: Overlap, slow: Array) -> tuple[float, RowMotion] | None:
    """The likeliest motion along this slow axis, and by how many nats it beats none."""
    view, reach = _upright(overlap, slow)
    variates = weighted_variates(view, 2)
    if variates is None:
        return None
    masks = [erode(level.mask, MARGIN_PX + 1, border=True) for level in (view.fixed, view.moving)]
    ratios = _log_ratios(
        _row_sums(variates[0] * masks[0][..., None], variates[1] * masks[1][..., None], reach)
    )
    total, path = _viterbi(ratios)
    gain = total - float(ratios[:, reach[1], reach[0]].sum())
    shifts = _smoothed(path - reach)[::ROWS_PER_KNOT]
    frame = view.fixed.from_full / np.array([[ROWS_PER_KNOT], [ROWS_PER_KNOT], [1]])
    middles = np.column_stack(
        [np.full(len(shifts), view.fixed.size[0] / 2), ROWS_PER_KNOT * np.arange(len(shifts))]
    )
    here, there = (overlap.map(apply_matrix(view.fixed.to_full, p)) for p in (middles, middles + shifts))
    return gain, RowMotion(frame, there - here)


def _upright(overlap: Overlap, slow: Array) -> tuple[View, Array]:
    """Both images on a grid whose rows are the scan's, with room around the overlap; and the reach on it."""
    shrink = overlap.shrink(SIZE)
    reach = np.round(REACH * overlap.extent / shrink).astype(int)
    turn = shrink * np.array([[slow[1], slow[0]], [-slow[0], slow[1]]])
    low, high = bounds(overlap.points @ np.linalg.inv(turn).T) + np.outer([-1, 1], reach)
    to_full = np.vstack([np.column_stack([turn, turn @ low]), [0, 0, 1]])
    size = np.ceil(high - low).astype(int).tolist()
    outline = apply_matrix(to_full, over_box(np.zeros(2), high - low, 3))
    fixed = level_around(overlap.pair.fixed, outline, np.full(2, shrink))
    fixed = fixed.sampled(Map(fixed.from_full @ to_full).on_grid(size), to_full)
    factors = np.linalg.norm(overlap.jacobian * shrink, axis=1)
    moving = level_around(overlap.pair.moving, overlap.map(outline), factors)
    return View.of(fixed, moving, overlap.map), reach


def _row_sums(fixed: Array, moving: Array, reach: Array) -> Array:
    """For each row of two images of two channels, the sum of their products at each shift in y and x."""
    height, width = fixed.shape[:2]
    spare = cv2.getOptimalDFTSize(width) - width
    own, other = (
        cv2.dft(np.pad(image, ((rows, rows), (0, spare), (0, 0))), flags=cv2.DFT_ROWS)
        for image, rows in ((fixed, 0), (np.roll(moving, reach[0], axis=1), reach[1]))
    )
    sums = np.empty((height, *(2 * reach[::-1] + 1)), np.float32)
    for shift in range(sums.shape[1]):
        product = cv2.mulSpectrums(other[shift : shift + height], own, cv2.DFT_ROWS, conjB=True)
        sums[:, shift] = cv2.idft(product, flags=cv2.DFT_ROWS)[:, : sums.shape[2], 0]
    return sums


def _log_ratios(sums: Array) -> Array:
    """The log-likelihood ratio of a match against none. Chance is a row's own size where the images meet."""
    counts = np.count_nonzero(np.abs(sums) > 1e-4 * np.abs(sums).max(), axis=(1, 2))
    chance = np.sqrt(np.einsum("rij,rij->r", sums, sums) / np.maximum(counts, 1))
    # A row of a few pixels would score high on any of them.
    chance = np.maximum(chance, np.median(chance[chance > 0]) / 2 if chance.any() else 1).astype(np.float32)
    scores = np.minimum(sums / chance[:, None, None], 2 * MATCH_SCORE)
    # As likely as not, a row shows nothing that the other image has.
    return np.log(0.5 + 0.5 * np.exp(MATCH_SCORE * (scores - MATCH_SCORE / 2))) / ROWS_PER_SAMPLE


def _viterbi(ratios: Array) -> tuple[float, Points]:
    """The best total, and its shift in each row as x, y. The eye rests, moves by a pixel, or jumps."""
    # By chance, the best of all the jumps gains the logarithm of their number.
    jump, square = 2 * math.log(ratios.size), np.ones((3, 3), np.uint8)
    totals = ratios.copy()
    for before, row in pairwise(totals):
        row += np.maximum(np.maximum(before, cv2.dilate(before, square) - STEP_NATS), before.max() - jump)
    path = [cv2.minMaxLoc(totals[-1])[3]]
    for row in totals[-2::-1]:
        (x, y), options = path[-1], row - jump
        near = slice(max(y - 1, 0), y + 2), slice(max(x - 1, 0), x + 2)
        options[near], options[y, x] = row[near] - STEP_NATS, row[y, x]
        path.append(cv2.minMaxLoc(options)[3])
    return float(totals[-1].max()), np.array(path[::-1], float)


def _smoothed(path: Points) -> Points:
    """Without the staircase of whole pixels, but with its jumps."""
    steps = np.diff(path, axis=0, prepend=path[:1])
    jumps = np.cumsum(steps * (np.abs(steps).max(axis=1, keepdims=True) > 1), axis=0)
    return jumps + cv2.GaussianBlur(
        path - jumps, (1, 0), 0, sigmaY=SMOOTHING_ROWS, borderType=cv2.BORDER_REPLICATE
    )
