"""The verdict on a retinal alignment: do the vessels agree, all over the overlap, beyond chance?"""

import math

from itk_retina.stages.agreement import Agreement, examine
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.transforms import Map
from itk_retina.verdict import Status, Verdict

# Standard deviations above chance. The best of all the alignments tried on two different eyes stays under 4.
PLAUSIBLE, CONVINCING = 3.5, 5.5
# The evidence away from the rim must reach this share of all, or else convince on its own.
CORE_SHARE = 0.45
# Beyond these, the map is right in one part of the overlap and wrong, or untested, in another.
MAX_DISSENT = 0.2
MIN_COVERAGE = 0.45

_ADVICE = "Check that both show the same eye; if they do, give a few landmarks or search more rotation."


def judge(pair: Pair, current: Map) -> Verdict:
    """Test any 2D map of a retinal pair."""
    overlap = Overlap.of(pair, current)
    if overlap is None:
        return Verdict("failed", 0.0, f"No place was found where the images overlap. {_ADVICE}")
    found = examine(overlap)
    agreeing, count = found.count(True), len(found.windows)
    status: Status = "uncertain"
    if not count:
        status, reason = (
            "failed",
            "One of the images shows no detail where they overlap, so nothing can be matched.",
        )
    elif found.evidence < PLAUSIBLE:
        status, reason = (
            "failed",
            f"The vessels match no better than those of two different eyes do. {_ADVICE}",
        )
    elif found.evidence < CONVINCING:
        reason = (
            f"The vessels match in only {agreeing} of {count} regions, which is little more than chance gives. "
            "Look at the result before you use it."
        )
    elif found.dissent > MAX_DISSENT:
        reason = (
            f"The vessels match in {agreeing} of {count} regions, but lie visibly apart in {found.count(False)}. "
            "The transform may be too stiff for this pair, or right in one part only."
        )
    elif found.coverage < MIN_COVERAGE:
        reason = f"The vessels match, but only across {found.coverage:.0%} of the overlap; nothing confirms the rest."
    elif _core_margin(found) < 0:
        reason = (
            "The images match along a rim, such as the camera's aperture, but hardly within it. Try masks."
        )
    else:
        status = "ok"
        reason = f"The vessels match in {agreeing} of {count} regions across the overlap, far beyond chance."
    figures = {
        "evidence": round(found.evidence, 2),
        "windows": count,
        "windows_agreeing": agreeing,
        "windows_disagreeing": found.count(False),
        "coverage": round(found.coverage, 3),
        "overlap": round(overlap.share, 3),
    }
    return Verdict(status, confidence(found), reason, figures, found.windows)


def confidence(found: Agreement) -> float:
    """From the test that comes closest to failing: a half at its threshold, so that "ok" means at least that."""
    margins = (
        found.evidence - CONVINCING,
        2 * _core_margin(found),
        5 * (1 - found.dissent / MAX_DISSENT),
        12 * (found.coverage - MIN_COVERAGE),
    )
    return (1 + math.tanh(min(margins) / 2)) / 2


def convinces(found: Agreement) -> bool:
    """Whether the verdict would be "ok"."""
    return confidence(found) >= 0.5


def _core_margin(found: Agreement) -> float:
    return found.core_evidence - min(CORE_SHARE * found.evidence, CONVINCING)
