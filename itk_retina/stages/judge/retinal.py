"""The verdict on a retinal alignment: do the vessels agree, all over the overlap, beyond chance?"""

import logging
import math

import numpy as np

from itk_retina.stages.judge.agreement import Agreement, examine
from itk_retina.stages.judge.windows import LOOSE, MAX_SLACK
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.refine.capture import CAPTURE_SIZE, capture
from itk_retina.stages.refine.feature_mi import REFINE_SIZE, refine
from itk_retina.transforms import Transform
from itk_retina.verdict import Status, Verdict

log = logging.getLogger(__name__)

# Standard deviations above chance. On two different eyes, the best of all the alignments tried scores about 2
# and seldom 4.
PLAUSIBLE, CONVINCING = 3.5, 5.5
# Beyond these, the map is right in one part of the overlap and wrong, or untested, in another.
MAX_DISSENT = 0.2
MIN_COVERAGE = 0.45
# Unless this fraction of the windows agree, a map with this many times the evidence is sought nearby. It may
# lie this fraction of the overlap's width away.
MOST_WINDOWS, CLEARLY_BETTER, MAX_MISS = 0.55, 1.2, 0.01

_ADVICE = "Check that both show the same eye; if they do, give a few landmarks or search more rotation."
_ADVICE_ON_START = "Check that both show the same eye, and that the landmarks or the start are right."


def judge(pair: Pair, current: Transform) -> Verdict:
    """Test any 2D map of a retinal pair."""
    overlap = Overlap.of(pair, current)
    advice = _ADVICE_ON_START if pair.start or pair.landmarks else _ADVICE
    if overlap is None:
        return Verdict("failed", 0.0, f"No place was found where the images overlap. {advice}")
    found = examine(overlap)
    status: Status = "failed" if found.evidence < PLAUSIBLE else "ok" if convinces(found) else "uncertain"
    figures = {
        "evidence": round(found.evidence, 2),
        "windows": len(found.windows),
        "windows_agreeing": found.count(True),
        "windows_disagreeing": found.count(False),
        "coverage": round(found.coverage, 3),
        "slack": round(found.slack, 3),
        "overlap": round(overlap.fraction, 3),
    }
    log.info("judge: %s", figures)
    if status == "ok" and (miss := _distance_to_better(overlap, found)) > MAX_MISS:
        reason = (
            f"The vessels match in places, but far better under a map that lies {miss:.1%} of the overlap's "
            "width away. The scale may be off, or the transform too stiff."
        )
        return Verdict("uncertain", MAX_MISS / miss / 2, reason, figures, found.windows)
    return Verdict(status, confidence(found), _reason(found, advice), figures, found.windows)


def confidence(found: Agreement) -> float:
    """From the test that comes closest to failing. It is a half at that test's threshold."""
    margins = (
        found.evidence - CONVINCING,
        found.core_evidence - PLAUSIBLE,
        5 * (1 - found.dissent / MAX_DISSENT),
        12 * (found.coverage - MIN_COVERAGE),
        20 * (MAX_SLACK - found.slack),
    )
    return (1 + math.tanh(min(margins) / 2)) / 2


def convinces(found: Agreement) -> bool:
    """Whether the verdict would be "ok"."""
    return confidence(found) >= 0.5


def _distance_to_better(overlap: Overlap, found: Agreement) -> float:
    """How far, as a fraction of the overlap's width, a clearly better map lies; zero if none is found nearby.

    Windows alone miss a map that is right in the middle and slides along the vessels further out.
    """
    if found.count(True) > MOST_WINDOWS * len(found.windows):
        return 0.0
    drawn = Overlap.of(overlap.pair, capture(overlap, CAPTURE_SIZE, "quadratic")[0])
    rival = drawn and Overlap.of(overlap.pair, refine(drawn, REFINE_SIZE, "quadratic"))
    if rival is None:
        return 0.0
    distances = np.linalg.norm(rival.map(overlap.points) - overlap.map(overlap.points), axis=1)
    miss = float(distances.mean() / (overlap.extent * overlap.map.scale))
    return miss if miss > MAX_MISS and examine(rival).evidence > CLEARLY_BETTER * found.evidence else 0.0


def _reason(found: Agreement, advice: str) -> str:
    matching = f"The vessels match in {found.count(True)} of {len(found.windows)} regions"
    if not found.windows:
        return "One of the images shows no detail where they overlap, so nothing can be matched."
    if found.evidence < PLAUSIBLE:
        return f"The vessels match no better than those of two different eyes do. {advice}"
    if found.evidence < CONVINCING:
        return f"{matching}, which is little more than chance gives. Look at the result before you use it."
    if found.slack > MAX_SLACK:
        return LOOSE
    if found.dissent > MAX_DISSENT:
        return (
            f"{matching}, but lie visibly apart in {found.count(False)}. "
            "The transform may be too stiff for this pair, or right in one part only."
        )
    if found.coverage < MIN_COVERAGE:
        return f"{matching}, but those span only {found.coverage:.0%} of the overlap. Check the rest."
    if found.core_evidence < PLAUSIBLE:
        return "The images match along a rim, such as the camera's aperture, but hardly within it. Try masks."
    return f"{matching} across the overlap, far beyond chance."
