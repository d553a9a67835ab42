"""From a quadratic map to the finest that the images support: row motion, a spline, their own resolution."""

from dataclasses import replace

import numpy as np

from itk_retina.stages.agreement.examine import Agreement, examine
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.refine.feature_mi import CONVERGED_PX, FINE_SIZE, REFINE_SIZE, Refined, refine_freely
from itk_retina.stages.refine.priors import DECISIVE_NATS, Freedom
from itk_retina.stages.refine.ripples import with_ripples
from itk_retina.stages.refine.rows import with_saccades, with_the_other_rows
from itk_retina.stages.refine.settle import Match
from itk_retina.transforms import BSpline, Map, Quadratic, Spherical, Transform
from itk_retina.transforms.map import last_displacement

# The grid is doubled up to this size, if that makes it at least this many times finer.
MAX_SIZE, WORTH = 4 * FINE_SIZE, 1.4
# It pays where the last grid typically moved the map by this many of its own pixels.
MOVED_PX = 0.75
# A spline whose coefficients spread by fewer moving pixels than this bends nothing.
BEND_PX = 0.2
# A jump that was fitted to noise wins fewer windows than this.
MIN_WON = 5

_NO_SCAN = None, Agreement()


def follow(pair: Pair, found: Match, *, rows: bool = True) -> Refined | None:
    """Refine a match by a spline and perhaps `rows`. None unless it beats chance: they would fit noise."""
    overlap, seen = Overlap.of(pair, found.map), found.agreement
    if overlap is None or not seen.beats_chance:
        return None
    if overlap.is_wide:
        best = _rippled(pair, _briefly(overlap, rows))
        if _examined(pair, best).convinces:
            return best
        return _rippled(pair, _mended(overlap, seen, Freedom(rows, thorough=True)))
    freedom = Freedom(rows, thorough=not seen.spotless)
    best = (
        _descend(pair, found.map, (FINE_SIZE,), freedom) if seen.spotless else _mended(overlap, seen, freedom)
    )
    if best.misfits and not freedom.thorough:
        freedom = Freedom(rows, thorough=True)
        best = _descend(pair, best.map, (REFINE_SIZE, FINE_SIZE), freedom)
    # The rows of the wrong image lie at a slight angle, which takes a bend to make up for.
    if _bend(best.map) > BEND_PX and (start := with_the_other_rows(overlap, best.map)):
        best = min(best, _descend(pair, start, (FINE_SIZE,), Freedom()), key=lambda each: _bend(each.map))
    before, size = overlap.map, FINE_SIZE
    while size < MAX_SIZE and overlap.shrink(size) > WORTH * overlap.shrink(2 * size):
        moved = np.linalg.norm(best.map(overlap.points) - before(overlap.points), axis=1)
        if np.median(moved) < MOVED_PX * overlap.shrink(size) * before.scale:
            break
        before, size = best.map, 2 * size
        best = _descend(pair, before, (size,), freedom)
    return best


def _briefly(overlap: Overlap, rows: bool) -> Refined:
    """A wide field always bends, and what these few rounds leave is within the reach of its ripples."""
    coarse = refine_freely(overlap, REFINE_SIZE, Freedom(rows, thorough=True), 2)
    here = Overlap.of(overlap.pair, coarse.map)
    return refine_freely(here, FINE_SIZE, Freedom(rows), 1) if here else coarse


def _rippled(pair: Pair, found: Refined) -> Refined:
    if (overlap := Overlap.of(pair, found.map)) is None:
        return found
    rippled = with_ripples(overlap)
    moved = overlap.distances(rippled)
    # Where no vessel shows the ripples, they are as large as elsewhere.
    least = CONVERGED_PX * overlap.shrink(FINE_SIZE) * rippled.scale
    return replace(found, map=rippled, unmodelled_px=max(float(np.quantile(moved, 0.95)), least))


def _mended(overlap: Overlap, before: Agreement, freedom: Freedom) -> Refined:
    """Where parts lie apart: by a saccade, if one brings all of them together, and else by bending."""
    scan, seen = _scanned(overlap) if freedom.rows and (before.banded or not before.convinces) else _NO_SCAN
    won = seen.count(True) - before.count(True)
    if scan and won > MIN_WON and seen.count(True) < len(seen.windows):
        # The first quadratic had bent towards the saccade, which may have put some rows out of reach.
        assert isinstance(scan.map, Map)
        stiff = tuple(each for each in scan.map.displacements if isinstance(each, Quadratic | Spherical))
        if again := Overlap.of(overlap.pair, Map(scan.map.matrix, stiff)):
            scan, seen = max((scan, seen), _scanned(again), key=lambda each: each[1].significance)
    if scan and won > MIN_WON and seen.spotless:
        return scan
    bent = _descend(overlap.pair, overlap.map, (REFINE_SIZE, FINE_SIZE), freedom)
    if scan and seen.significance > _examined(overlap.pair, bent).significance + DECISIVE_NATS:
        return scan
    return bent


def _scanned(overlap: Overlap) -> tuple[Refined | None, Agreement]:
    if (start := with_saccades(overlap)) is None:
        return _NO_SCAN
    scan = _descend(overlap.pair, start, (REFINE_SIZE, FINE_SIZE), Freedom())
    return scan, _examined(overlap.pair, scan)


def _descend(pair: Pair, start: Transform, sizes: tuple[int, ...], freedom: Freedom) -> Refined:
    found = Refined(start)
    for size in sizes:
        if here := Overlap.of(pair, found.map):
            found = refine_freely(here, size, freedom)
    return found


def _bend(current: Transform) -> float:
    spline = last_displacement(current, BSpline)
    return float(spline.coefficients.std()) if spline else 0.0


def _examined(pair: Pair, found: Refined) -> Agreement:
    return examine(here) if (here := Overlap.of(pair, found.map)) else Agreement()
