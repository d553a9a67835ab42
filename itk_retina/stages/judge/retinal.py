"""The verdict on a retinal alignment: is it one eye, and is the map right wherever both show vessels?"""

import logging
from dataclasses import replace

import numpy as np

from itk_retina._util.types import Points
from itk_retina.stages.agreement.examine import CHANCE_NATS, REGION_NATS, SIZE, Agreement, examine
from itk_retina.stages.agreement.regions import place
from itk_retina.stages.agreement.windows import LOOSE, MAX_SLACK
from itk_retina.stages.block_matching import NEAR_PX
from itk_retina.stages.judge.errors import error_field, on_seam
from itk_retina.stages.marks import without_shifted_marks
from itk_retina.stages.overlap import WIDE_VESSELS, Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.refine.feature_mi import Refined
from itk_retina.stages.refine.fine import follow
from itk_retina.stages.refine.settle import Match, near
from itk_retina.transforms import Transform
from itk_retina.transforms.lattice import bounds
from itk_retina.verdict import Verdict

log = logging.getLogger(__name__)

# A map is right while the widest vessels still touch their partners. Those are about 0.13 mm wide, which is
# this fraction of a 45 degree field.
TOLERANCE = 0.01
# This fraction of the windows agree by chance, where there is nothing to hold the map.
STRAY = 0.025
# However near a failed pair comes to beating chance, it ranks below the uncertain ones.
FAILED_CONFIDENCE = 0.1

_ADVICE = "Check that both show the same eye; if they do, give a few landmarks."
_ADVICE_ON_START = "Check that both show the same eye, and that the landmarks or the start are right."
_ADVICE_ON_BEST = "Look at that part before you use it."
_ADVICE_ON_OTHER = "The scale may be off, or the transform too stiff."


def judge(pair: Pair, current: Transform) -> Verdict:
    """Test any 2D map of a retinal pair, against the best map that lies near it."""
    found = near(pair, current)
    if rest := without_shifted_marks(pair, found):
        pair, found = rest, near(rest, current)
    return verdict_on(pair, current, found, follow(pair, found))


def verdict_on(pair: Pair, current: Transform, quadratic: Match, best: Refined | None) -> Verdict:
    """Chance is tested under the `quadratic`, which cannot bend to fit another eye as `best` might."""
    overlap, chance = Overlap.of(pair, current), quadratic.agreement
    advice = _ADVICE_ON_START if pair.start or pair.landmarks else _ADVICE
    if overlap is None:
        return Verdict("failed", 0.0, f"No place was found where the images overlap. {advice}")
    # Windows that all agreed still do after a move that they cannot see.
    moved = overlap.distances(quadratic.map)
    reach = NEAR_PX * overlap.shrink(SIZE) * current.scale * chance.spotless
    unseen = np.quantile(moved, 1 - STRAY) <= reach
    found = chance if unseen and chance.windows else examine(overlap)
    figures = {
        "evidence": round(found.evidence, 2),
        "windows": len(found.windows),
        "windows_agreeing": found.count(True),
        "windows_disagreeing": found.count(False),
        "coverage": round(found.coverage, 3),
        "slack": round(found.slack, 3),
        "overlap": round(overlap.fraction, 3),
        "significance": round(chance.significance, 1),
        "worst_region": round(found.doubt, 1),
    }
    log.info("judge: %s", figures)
    if not found.windows:
        reason = "One of the images shows no detail where they overlap, so nothing can be matched."
        return Verdict("failed", 0.0, reason, figures)
    same_eye = _confidence(CHANCE_NATS / max(chance.significance, 1))
    if best is None or best.fit is None:
        reason = f"The vessels match no better than those of two different eyes do. {advice}"
        if chance.significance + chance.handicap > CHANCE_NATS:
            reason = f"The narrow view shows too few vessels to be sure of its place. {advice}"
        return Verdict("failed", same_eye * 2 * FAILED_CONFIDENCE, reason, figures, found.windows)
    if found.slack > MAX_SLACK:
        return Verdict("uncertain", _confidence(found.slack / MAX_SLACK), LOOSE, figures, found.windows)
    verdict = _everywhere(overlap, found, best)
    return replace(verdict, confidence=min(verdict.confidence, same_eye), figures=figures)


def _everywhere(overlap: Overlap, found: Agreement, best: Refined) -> Verdict:
    """Whether the error is within the tolerance at every window that has something to show."""
    wrong = [region for region in found.regions if region.nats >= REGION_NATS]
    errors = error_field(overlap, best, wrong)
    # A narrow view is used at its own magnification, so its typical error is held to its own width.
    typical = TOLERANCE * overlap.moving_extent
    tested = _tested(overlap, found)
    tested = tested[np.isfinite(errors(tested))]
    radii = errors(tested)
    # No map is right on the very rows of a jump.
    clear = radii * ~on_seam(overlap, best, tested)
    off = (
        max(np.median(radii), np.quantile(clear, 1 - STRAY) * overlap.relative_width) / typical
        if len(radii)
        else np.inf
    )
    # What is known to be off must be within the width of its thinner vessels.
    if overlap.is_wide and len(radii):
        apart = np.linalg.norm(overlap.map(tested) - best.map(tested), axis=1)
        off = max(off, np.quantile(apart, 1 - STRAY) / (WIDE_VESSELS * typical))
    confidence = _confidence(max(off, found.doubt / REGION_NATS))
    reason = f"The vessels match in {found.count(True)} of {len(found.windows)} regions"
    if confidence > 0.5:
        reason += " across the overlap, far beyond chance."
        return Verdict("ok", confidence, reason, {}, found.windows, errors)
    if wrong or not len(radii):
        where = place(wrong[0].box, overlap.low, overlap.high) if wrong else "most"
        reason += f", but find no partner in {where} of the overlap."
    else:
        where = place(bounds(tested[radii >= min(typical, radii.max())]), overlap.low, overlap.high)
        reason += f", but the map may be {radii.max():.0f} px off in {where} of the overlap."
    reason += " " + (_ADVICE_ON_BEST if overlap.map is best.map else _ADVICE_ON_OTHER)
    return Verdict("uncertain", max(confidence, FAILED_CONFIDENCE), reason, {}, found.windows, errors)


def _tested(overlap: Overlap, found: Agreement) -> Points:
    """The centres of the windows that agree or disagree, but for those that jut far out of the overlap."""
    rows = np.array([(each.x, each.y, each.width) for each in found.windows if each.agrees is not None])
    centres, widths = np.hsplit(rows.reshape(-1, 3), [2])
    inside = (np.minimum(centres - overlap.low, overlap.high - centres) > widths / 4).all(axis=1)
    # At a wide field's ragged rim all vessels run outwards and hold little, which its error bars show.
    for side in np.vstack([np.eye(2), -np.eye(2)]) if overlap.is_wide else ():
        beside = centres + side * widths
        inside &= overlap.pair.in_both(beside, overlap.map(beside))
    return centres[inside]


def _confidence(ratio: float) -> float:
    """Of a figure as a multiple of its limit, at which it is a half."""
    return float(1 / (1 + ratio**2))
