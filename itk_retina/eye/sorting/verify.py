"""Whether two images that the screen proposes are of one eye, by the chance test of a registration."""

from dataclasses import replace

from itk_retina.eye.survey import WORTH_A_LOOK
from itk_retina.methods.auto import concluded
from itk_retina.stages.agreement.examine import CHANCE_NATS
from itk_retina.stages.locate.retinal import BEYOND_DOUBT, glance, match
from itk_retina.stages.marks import without_marks, without_shifted_marks
from itk_retina.stages.pair import Pair
from itk_retina.stages.refine.settle import Match, near
from itk_retina.transforms import Map, Transform
from itk_retina.verdict import Status

# A likely pair with this significance may have a better alignment close by.
PROMISING_NATS = CHANCE_NATS / 2
# The searches of `match` that stay near a start.
NEARBY = slice(0, 2)


def same_eye(given: Pair, start: Transform, *, likely: bool) -> Status:
    """The status "ok" is beyond doubt, and "uncertain" only beats chance. A `likely` pair gets more time.

    One false merge spoils two eyes, and a folder holds thousands of pairs. So the significance that serves
    `register`, which one pair of different eyes in a thousand reaches, is too little: it takes twice that.
    """
    pair = without_marks(given)
    found = near(pair, start, likely=likely)
    if pair is not given and not found.agreement.beats_chance:  # the marks may have outvoted the vessels
        found = _glanced(pair)
    if rest := without_shifted_marks(pair, found):
        pair, found = rest, _glanced(rest)
    if found.merit <= (PROMISING_NATS if likely else CHANCE_NATS):
        return "failed"
    if (status := _status(pair, found)) == "ok":
        return status
    better = match(replace(pair, start=found.map), NEARBY)
    return (
        _status(pair, better)
        if better.merit > found.merit and not without_shifted_marks(pair, better)
        else status
    )


def _status(pair: Pair, found: Match) -> Status:
    if found.merit <= BEYOND_DOUBT:
        return "uncertain" if found.agreement.beats_chance else "failed"
    # What a quadratic map leaves unmatched may be a saccade or a wide field's curvature, or another eye.
    return "ok" if found.agreement.convinces else concluded(pair, found).verdict.status


def _glanced(pair: Pair) -> Match:
    found = glance(pair)
    return near(pair, Map(found.matrix)) if found and found.score > WORTH_A_LOOK else Match(Map(pair.centred))
