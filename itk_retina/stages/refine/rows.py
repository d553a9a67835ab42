"""Find which axis of either image the eye moved along while it was scanned, and how."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array
from itk_retina.features.vessels import MARGIN_PX
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.resample import erode
from itk_retina.stages.overlap import Overlap, View, level_around
from itk_retina.stages.parametrisation import unfolded
from itk_retina.stages.refine.priors import NEARBY, PARALLEL, slow_axes, stands_out
from itk_retina.stages.vessels import weighted_variates
from itk_retina.tracking.row_path import row_path
from itk_retina.transforms import Map, RowMotion, Transform
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import bounds, over_box
from itk_retina.transforms.map import last_displacement

log = logging.getLogger(__name__)

SIZE = 230
# How far a row is sought along and across itself, as fractions of the overlap's width.
REACH = np.array([0.3, 0.18])
# Wandering through noise gains less than this, and mostly less than a quarter of it.
SACCADE_NATS = 50.0
HINT_NATS = SACCADE_NATS / 4
ROWS_PER_KNOT = 2


def with_saccades(overlap: Overlap) -> Map | None:
    """A quadratic map with the row motion that suits it best, if one axis clearly has any."""
    trace, apart = partial(_traced, overlap), slow_axes(overlap, NEARBY)
    found = list(filter(None, side_by_side(trace, apart)))
    # Motion along one axis shows along a nearby one too, so those wait until there is some.
    if any(gain > HINT_NATS for gain, _ in found):
        nearby = [
            axis for axis in slow_axes(overlap) if not any(np.array_equal(axis, each) for each in apart)
        ]
        found += filter(None, side_by_side(trace, nearby))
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
    gain, path = row_path(variates[0] * masks[0][..., None], variates[1] * masks[1][..., None], reach)
    shifts = path[::ROWS_PER_KNOT]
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
