"""Marks that match each other. A retina matches in depth: with the strongest of what two images share painted
over, the rest of them still matches. Under marks, it does not."""

import logging
from dataclasses import replace

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Points
from itk_retina.images.resample import resizing_matrix
from itk_retina.stages.agreement.examine import BEYOND_DOUBT, CHANCE_NATS, REGION_NATS, examine
from itk_retina.stages.marks.lashes import without_lashes
from itk_retina.stages.marks.layer import likeliest_shift, shares_layer, without_layer
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.refine.fine import follow
from itk_retina.stages.refine.settle import Match, near
from itk_retina.stages.wide import looks_wide
from itk_retina.transforms import Map, Transform

log = logging.getLogger(__name__)

# A faint mark comes off in up to this many layers.
MAX_LAYERS = 3
# The rest is tested in one place, not searched for, so far less is beyond chance.
REST_NATS = CHANCE_NATS / 3
# This fraction of the windows may hold what is left of vessels that were painted over.
STRAY = 0.2
# Maps are the same if they typically differ by less than this fraction of the overlap's width.
SAME = 0.002


def without_marks(pair: Pair) -> Pair:
    """A 2D pair with the marks that are fixed to its frames painted over, and a wide one without lashes."""
    if pair.fixed.geometry.ndim != 2:
        return pair
    frames = _frame_on_frame(pair)
    if looks_wide(pair):
        fixed, moving = side_by_side(without_lashes, (pair.fixed, pair.moving))
        return _without_holding_marks(replace(pair, fixed=fixed, moving=moving, wide=True), frames)
    rest, retina = _peeled(pair, frames)
    return without_layer(pair, frames, sparing=retina) if retina else rest


def _without_holding_marks(pair: Pair, frames: Map) -> Pair:
    """No stiff map tells a wide pair's vessels from marks, so those stay unless they hold the map."""
    if not shares_layer(pair, frames) or _moved_off(pair, found := near(pair, frames), frames):
        return pair
    rest, retina = _peeled(pair, frames)
    if retina is None:
        return rest
    here = Overlap.of(pair, found.map)
    if here and _same(here, here.places, retina(here.points)):
        return pair
    return without_layer(pair, frames, sparing=retina)


def without_shifted_marks(pair: Pair, found: Match) -> Pair | None:
    """The pair without marks that lie at other places in the two frames, if such made or spoil a match."""
    if not found.agreement.beats_chance or (overlap := Overlap.of(pair, found.map)) is None:
        return None
    frames, points, places = _frame_on_frame(pair), overlap.points, overlap.places
    # Software places marks by a shift and a zoom. An eye also turns and curves, so most maps need no test.
    upright = [np.polyval(np.polyfit(x, y, 1), x) for x, y in zip(points.T, places.T, strict=True)]
    if _same(overlap, np.column_stack(upright), places):
        under = found.map
    elif not (found.agreement.convinces or overlap.is_wide):
        under = likeliest_shift(pair, frames)
    else:
        return None
    if _same(overlap, under(points), frames(points)):
        return None
    rest, retina = _peeled(pair, under)
    return None if retina or rest is pair else rest


def _peeled(pair: Pair, under: Transform) -> tuple[Pair, Transform | None]:
    """The pair without what it shares under a map, and the retina's map if that lies there or nearby."""
    rest = pair
    for layer in range(MAX_LAYERS):
        if not shares_layer(rest, under):
            break
        rest = without_layer(rest, under)
        found = near(rest, under)
        current, seen = found.map, found.agreement
        moved = _moved_off(rest, found, under)
        best = None if seen.convinces or moved else follow(rest, found)  # as after a saccade
        if best and (overlap := Overlap.of(rest, best.map)):
            current, seen = best.map, examine(overlap)
        if moved or (seen.doubt < REGION_NATS and seen.significance > REST_NATS):
            log.info("the retina is aligned already, or nearly so")
            return rest, current
        if not layer and seen.unmatched <= STRAY * len(seen.windows):  # the vessels were in the layer
            return pair, None
    return rest, None


def _moved_off(pair: Pair, found: Match, under: Transform) -> bool:
    """Marks stay in place, so a clear match that has left them is the retina's."""
    here = Overlap.of(pair, found.map) if found.merit > BEYOND_DOUBT else None
    return here is not None and not _same(here, here.places, under(here.points))


def _same(overlap: Overlap, first: Points, second: Points) -> bool:
    return bool(np.median(np.linalg.norm(first - second, axis=1)) < SAME * overlap.moving_extent)


def _frame_on_frame(pair: Pair) -> Map:
    """Corner on corner if the frames have one shape, and otherwise pixel on pixel."""
    sizes = np.array([pair.fixed.geometry.size, pair.moving.geometry.size])
    zoom = sizes[1] / sizes[0]
    return Map(resizing_matrix(*sizes) if abs(zoom[0] / zoom[1] - 1) < 0.01 else np.eye(3))
