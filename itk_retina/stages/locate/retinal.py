"""Where one retinal image lies on the other: the global search, and the choice between its candidates.

The quick search settles most pairs. Slower and wider ones run only while there is doubt.
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from itk_retina._util.types import Array
from itk_retina.stages.agreement.examine import BEYOND_DOUBT
from itk_retina.stages.locate import narrow
from itk_retina.stages.locate.gaze import grown
from itk_retina.stages.locate.search import Candidate, Effort, Range, search
from itk_retina.stages.locate.trials import Trials
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import DEFAULT_ROTATION, Pair
from itk_retina.stages.refine.settle import Match, near
from itk_retina.transforms import Map, Transform

log = logging.getLogger(__name__)

# Between different eyes, the quick search's scores stay under about 10.
QUICK = Effort(size=48, step_px=5.0, oversampling=3.5, count=4, enough=13.0)
THOROUGH = Effort(size=76, step_px=4.5, oversampling=3.0, count=8)
THROUGH_NOISE = Effort(size=100, step_px=4.0, oversampling=1.3, count=4, signed=True)
# How far off, as a factor, a scale may be that the user gives, or that a start or landmarks imply.
GIVEN_SCALE, IMPLIED_SCALE = 1.06, 1.3
# Shapes that differ by less than this are found by the same search.
SAME_SHAPE = 0.06


def locate(pair: Pair) -> Transform:
    """The affine map that is closest to the best alignment."""
    found = match(pair).map
    overlap = Overlap.of(pair, found)
    return overlap.nearest_affine if overlap else found


def glance(pair: Pair) -> Candidate | None:
    """The quick search's best candidate, unexamined."""
    found = [each for within in _ranges(pair) for each in search(pair, within, replace(QUICK, count=1))]
    return max(found, key=lambda each: each.score, default=None)


def match(pair: Pair, rungs: slice = slice(None)) -> Match:
    """The first alignment beyond doubt, else the best, or the user's start if none beats chance.

    `rungs` chooses among five rungs of searches, of which the first is the cheapest.
    """
    best, trials = Match(pair.start or Map(pair.centred)), Trials(pair)
    for found in trials.matches([pair.start] if pair.start else []):
        best = found
    # Far out in a wide field the eye's own motion always leaves doubts, which no other search would remove.
    if (wide := not rungs.start and pair.wide) and best.merit <= BEYOND_DOUBT:
        best = _turned(pair, best, _ranges(pair)[0])
    if wide and best.merit > BEYOND_DOUBT:
        return best
    for within, effort, far_fetched in _searches(pair, rungs):
        rotated = pair.wide and effort is QUICK and far_fetched and not best.agreement.beats_chance
        if rotated or (effort is THROUGH_NOISE and not wide and not best.agreement.convinces):
            best = _turned(pair, best, within)
        seen = best.agreement
        # A match that is right in one part is mended by refinement, not by a search through noise.
        if seen.significance > BEYOND_DOUBT and (seen.convinces or effort is THROUGH_NOISE):
            break
        # The usual searches cannot improve on a narrow view that convinces in spite of its handicap.
        if seen.handicap and seen.convinces and effort in (THOROUGH, THROUGH_NOISE):
            break
        if far_fetched and seen.beats_chance:
            continue
        for found in trials.matches(Map(candidate.matrix) for candidate in search(pair, within, effort)):
            best = found if found.merit > best.merit or not best.agreement.windows else best
            if found.agreement.convinces and found.agreement.significance > BEYOND_DOUBT:
                return found
    return Match(pair.start) if pair.start and not best.agreement.beats_chance else best


def mirror_that_matches(pair: Pair) -> str | None:
    """Name a mirroring of one image under which the two convince, if there is one."""
    for name, signs in (("left to right", (-1.0, 1.0)), ("top to bottom", (1.0, -1.0))):
        log.info("trying one image mirrored %s", name)
        within = replace(_range(pair, np.diag(signs)), rotation=min(pair.rotation, DEFAULT_ROTATION))
        searches = [(within, QUICK), *((each, narrow.CENTRAL) for each in narrow.likely(pair, [within]))]
        best = (search(pair, each, replace(effort, count=1)) for each, effort in searches)
        starts = [Map(candidate.matrix) for candidate in chain.from_iterable(best)]
        if any(found.agreement.convinces for found in Trials(pair).matches(starts)):
            return name
    return None


def _turned(pair: Pair, best: Match, within: Range) -> Match:
    """The better of a match and those under a change of gaze."""
    for start in grown(pair, within):
        found = near(pair, start)
        best = found if found.merit > best.merit else best
        if found.merit > BEYOND_DOUBT:
            break
    return best


def _searches(pair: Pair, rungs: slice) -> Iterator[tuple[Range, Effort, bool]]:
    """The cheapest first, and whether each is far-fetched: worth its time only while nothing matches.

    The full circle is among them unless the user has said how the images lie.
    """
    usual, told = _ranges(pair), pair.start or pair.given_rotation is not None
    circle = [] if told else [replace(each, rotation=180) for each in usual]
    order: list[list[tuple[Iterable[Range], Effort, bool]]] = [
        [(usual, QUICK, False)],
        [
            (narrow.likely(pair, usual), narrow.CENTRAL, False),
            (usual, THOROUGH, False),
            (narrow.likely(pair, usual), narrow.ANYWHERE, True),
        ],
        [(circle, QUICK, True)],
        [
            (usual, THROUGH_NOISE, False),
            (narrow.unlikely(pair, usual), narrow.CENTRAL, True),
            (narrow.unlikely(pair, usual), narrow.ANYWHERE, True),
        ],
        [(circle, THOROUGH, True), (narrow.likely(pair, circle), narrow.ROTATED, True)],
    ]
    for ranges, effort, far_fetched in chain.from_iterable(order[rungs]):
        yield from ((within, effort, far_fetched) for within in ranges)


def _ranges(pair: Pair) -> list[Range]:
    if pair.start and (overlap := Overlap.of(pair, pair.start)):
        scale = pair.scale or pair.start.scale
        centre = pair.landmarks[0].mean(axis=0) if pair.landmarks else (overlap.low + overlap.high) / 2
        anchor = centre, pair.start(centre[None])[0]
        scales = scale / IMPLIED_SCALE, scale * IMPLIED_SCALE
        return [Range(_shape(overlap.jacobian), scales, min(pair.rotation, DEFAULT_ROTATION), anchor)]
    # As the spacing and direction have it, as the pixels lie, and as if both images showed a square.
    sizes = np.array([pair.fixed.geometry.size, pair.moving.geometry.size])
    shapes = [_shape(pair.in_place[:2, :2]), np.eye(2)]
    oblong = sizes.max(axis=1) / sizes.min(axis=1) >= 2
    if oblong.any():
        shapes.append(_shape(np.diag(sizes[1] ** oblong[1] / sizes[0] ** oblong[0])))
    distinct = [
        shape
        for index, shape in enumerate(shapes)
        if not any(np.allclose(shape, other, atol=SAME_SHAPE) for other in shapes[:index])
    ]
    return [_range(pair, shape) for shape in distinct]


def _range(pair: Pair, shape: Array) -> Range:
    scales = (pair.scale / GIVEN_SCALE, pair.scale * GIVEN_SCALE) if pair.scale else None
    anchor = (pair.landmarks[0].mean(axis=0), pair.landmarks[1].mean(axis=0)) if pair.landmarks else None
    return Range(shape, scales, pair.rotation, anchor)


def _shape(linear: Array) -> Array:
    return linear / np.sqrt(abs(np.linalg.det(linear)))
