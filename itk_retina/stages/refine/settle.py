"""The quadratic map that a start leads to, and how well the images agree under it."""

import logging
from dataclasses import dataclass, field

from itk_retina.stages.agreement.examine import BEYOND_DOUBT, CHANCE_NATS, Agreement, examine
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.refine.capture import CAPTURE_SIZE, capture
from itk_retina.stages.refine.feature_mi import REFINE_SIZE, refine
from itk_retina.stages.refine.sphere import as_it_bends
from itk_retina.transforms import Transform

log = logging.getLogger(__name__)

# Four in five starts between different eyes score less than this when captured.
WORTH_SETTLING = 10.0
MAX_ROUNDS = 5
# A round is worth another if it gains this many standard deviations of evidence.
GAIN = 0.3
# Agreeing windows that span less than this fraction of the overlap may spread further.
WIDE_COVERAGE = 0.7


@dataclass(frozen=True, eq=False)
class Match:
    """A quadratic map, and how well the images agree under it."""

    map: Transform
    agreement: Agreement = field(default_factory=Agreement)

    @property
    def merit(self) -> float:
        return self.agreement.significance


def near(pair: Pair, start: Transform, *, likely: bool = True) -> Match:
    """Capture a start and settle it. One that is not `likely` must first show that it is worth that."""
    if overlap := Overlap.of(pair, start):
        drawn, score = capture(overlap, CAPTURE_SIZE, "quadratic")
        if (likely or score > WORTH_SETTLING) and (overlap := Overlap.of(pair, drawn)):
            return settled(overlap)
    return Match(start)


def settled(overlap: Overlap) -> Match:
    """Refine a captured map and examine it, again for as long as parts disagree and the evidence grows."""
    best, pair = None, overlap.pair
    for _ in range(MAX_ROUNDS):
        refined = Overlap.of(pair, refine(overlap, REFINE_SIZE, "quadratic"))
        if refined is None:
            break
        seen = examine(refined)
        log.info("candidate: significance %.0f nats, worst region %.0f", seen.significance, seen.doubt)
        found, gained = (
            Match(refined.map, seen),
            best is None or seen.evidence > best.agreement.evidence + GAIN,
        )
        best = found if best is None or found.merit > best.merit else best
        # Far out in a wide field no stiff map is spotless.
        done = seen.spotless or (seen.significance > BEYOND_DOUBT and refined.is_wide)
        if (done and seen.coverage > WIDE_COVERAGE) or not gained or seen.significance < CHANCE_NATS / 3:
            break
        refined = as_it_bends(refined)
        drawn = Overlap.of(pair, capture(refined, CAPTURE_SIZE, "quadratic")[0]) if seen.regions else None
        overlap = drawn or refined
    return best or Match(overlap.map)
