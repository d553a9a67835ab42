"""The verdict for any anatomy, in 2D and 3D: do the edges inside the outline line up, more than by chance?

Each window of the overlap compares the directions of the two images' edges, at the alignment and at every
shift around it. The far shifts show what chance gives in that very window.
"""

import itertools
import logging
from dataclasses import dataclass, replace

import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.features.filters import masked_mean
from itk_retina.images.pyramid import Level
from itk_retina.stages.agreement.windows import LOOSE, MAX_SLACK, SLOPE_RIPPLE, reported, slack
from itk_retina.stages.block_matching import NEAR_PX, Matches, Windows
from itk_retina.stages.judge.intensity_errors import errors_of
from itk_retina.stages.locate.placement import SEARCH_SIZE, Ranking, centroid, rough_climb, shrink_for
from itk_retina.stages.overlap import Overlap, View
from itk_retina.stages.pair import Pair
from itk_retina.stages.surround import without_surround
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.fit import affine_matrix
from itk_retina.verdict import Verdict

log = logging.getLogger(__name__)

# By dimension, in pixels of the grid: the widths of the outline's inside to try, and the windows.
SIZES = {2: (200, 100), 3: (44,)}
WINDOWS = {2: Windows(2, width=20, reach=8, step=20), 3: Windows(3, width=10, reach=4, step=10)}
MIN_COVER = 0.4
# Standard deviations above chance at which a window's best shift is a match: it is the best of some hundreds.
CLEAR_MATCH = 4.0
# A window supports the map at this many, which is lower since it is a single test.
SUPPORT = 2.0
# The evidence of all windows, in standard deviations. Optimising unrelated images reaches about the lower.
CHANCE_EVIDENCE = 5.0
TRUSTED_EVIDENCE = 8.0
# Of the informative windows, this fraction may match elsewhere; and of all windows, this fraction must agree.
MAX_ELSEWHERE = 0.1
MIN_AGREEING = 0.3
MIN_WINDOWS = 4
# NMI less 1 at which images without common edges, such as PET and MR, at least share their broad shapes.
BROAD_MATCH = 0.1
# A mirror image must fit better by this factor to count, since symmetric anatomy fits both ways.
MIRROR_GAIN = 1.05
# One with less than this fraction of the rank on the coarsest level is not followed further.
MIRROR_RANK = 0.8


@dataclass(frozen=True, eq=False)
class _Test:
    """For each window: standard deviations above chance where it lies, and whether it matches elsewhere.

    `shifted` holds the former at every shift.
    """

    shrink: float
    view: View
    matches: Matches
    scores: Array
    elsewhere: Mask
    shifted: Array

    @property
    def agrees(self) -> Mask:
        return (self.scores > SUPPORT) & ~self.elsewhere

    @property
    def evidence(self) -> float:
        return float(self.scores.sum() / np.sqrt(len(self.scores)))


def judge_intensity(pair: Pair, current: Transform) -> Verdict:
    """Test any map of any pair."""
    inner = replace(pair, fixed=without_surround(pair.fixed), moving=without_surround(pair.moving))
    shrinks = {shrink_for(inner, current, size) for size in SIZES[current.ndim]}
    tests = [found for shrink in sorted(shrinks) if (found := _tested(inner, current, shrink))]
    if not tests:
        return Verdict("failed", 0.0, "The images share too little inside their outlines to be compared.")
    found = max(tests, key=lambda test: test.evidence)
    verdict = _verdict(pair, inner, current, found)
    # Windows that match by chance, or as well when slid, measure nothing.
    loose = verdict.figures["evidence"] < CHANCE_EVIDENCE or verdict.figures["slack"] > MAX_SLACK
    if verdict.status == "failed" or loose or (overlap := Overlap.finely(pair, current)) is None:
        return verdict
    errors = errors_of(overlap, found.view, found.matches, found.shifted, found.elsewhere)
    return replace(verdict, errors=errors)


def _verdict(pair: Pair, inner: Pair, current: Transform, found: _Test) -> Verdict:
    # Each nonlinear degree of freedom fits chance, and so adds about one to the evidence's square.
    fitted = min(current.nonlinear_parameters, current.ndim * len(found.scores))
    evidence = float(np.sqrt(max(max(found.evidence, 0) ** 2 - fitted, 0)))
    count, agreeing, elsewhere = len(found.scores), int(found.agrees.sum()), int(found.elsewhere.sum())
    figures = {"evidence": evidence, "windows": count, "agreeing": agreeing, "elsewhere": elsewhere}
    figures["slack"] = slack(found.matches, found.matches.sums, found.agrees)
    log.info("judge: %s", {name: round(value, 2) for name, value in figures.items()})
    windows = reported(found.view, found.matches, found.agrees, found.elsewhere)
    confidence = float(1 / (1 + np.exp(TRUSTED_EVIDENCE - evidence)))
    doubtful = Verdict("uncertain", min(confidence, 0.4), "", figures, windows)
    if evidence < CHANCE_EVIDENCE:
        broad = Ranking(pair, current, SEARCH_SIZE[current.ndim])(current)
        if broad > BROAD_MATCH and elsewhere <= MAX_ELSEWHERE * agreeing + 1:
            reason = "Only outlines and broad shades match, as they can in unrelated images: check by eye."
            return replace(doubtful, confidence=max(doubtful.confidence, 0.15), reason=reason)
        reason = "Inside the outlines, the edges line up no better than by chance."
        return replace(doubtful, status="failed", reason=reason)
    if figures["slack"] > MAX_SLACK:
        return replace(doubtful, reason=LOOSE)
    if _fits_better_mirrored(pair, inner, current, found):
        reason = "One image fits better mirrored: check its orientation."
        return replace(doubtful, status="failed", confidence=min(confidence, 0.05), reason=reason)
    if elsewhere > MAX_ELSEWHERE * (agreeing + elsewhere):
        reason = f"{elsewhere} of {count} regions match elsewhere: try a freer transform or another start."
        return replace(doubtful, reason=reason)
    if evidence < TRUSTED_EVIDENCE or agreeing < MIN_AGREEING * count:
        return replace(
            doubtful, reason=f"The edges line up in only {agreeing} of {count} regions: check by eye."
        )
    reason = f"The edges line up in {agreeing} of {count} regions, far more than by chance."
    return Verdict("ok", confidence, reason, figures, windows)


def _tested(pair: Pair, current: Transform, shrink: float) -> _Test | None:
    overlap, windows = Overlap.finely(pair, current), WINDOWS[current.ndim]
    if overlap is None:
        return None
    view = View.of(*overlap.levels(shrink), current, step=4)
    chosen = windows.cover(view.both) > MIN_COVER
    if chosen.sum() < MIN_WINDOWS:
        return None
    matches = windows.match(_directions(view.fixed, view.both), _directions(view.moving, view.both), chosen)
    far = matches.sums[:, windows.distances > NEAR_PX + 1]
    scores = (matches.sums - far.mean(axis=1, keepdims=True)) / (far.std(axis=1, keepdims=True) + 1e-3)
    near, best = windows.peaks(scores)
    # No window, such as one with a caption in both images, may carry the verdict alone.
    here = np.clip(windows.at_rest(scores), -2 * CLEAR_MATCH, 2 * CLEAR_MATCH)
    return _Test(shrink, view, matches, here, (best > CLEAR_MATCH) & (best > near + 0.5), scores)


def _directions(level: Level, inside: Mask) -> Array:
    """Edges' directions, whatever their sign and contrast: the gradient's outer product, less its trace."""
    n = inside.ndim

    def mean(image: Array, sigma: float) -> Array:
        return masked_mean(image, inside, sigma)

    values = level.pixels[inside]
    pixels = (level.pixels - np.median(values)) / (float(np.ptp(values)) or np.inf)
    detail = mean(pixels, 0.8) - mean(pixels, 3)
    slopes = _gradient(detail)
    energy = np.sum(np.square(slopes), axis=0)
    # The last term is above rounding error, so that a flat area has no direction.
    gain = (inside & _textured(pixels, inside)) / (energy + mean(energy, 3) + 1e-9)
    products = np.array(
        [
            (slopes[i] ** 2 - energy / n if i == j else 2**0.5 * slopes[i] * slopes[j]) * gain
            for i, j in itertools.combinations_with_replacement(range(n), 2)
        ]
    )
    if n == 2:  # the two diagonal entries are opposite, so one channel holds both
        products = np.array([2**0.5 * products[0], products[1]])
    # A direction that prevails over a whole area would match at any shift.
    return np.stack([(product - mean(product, 6)) * inside for product in products], -1, dtype=np.float32)


def _gradient(image: Array) -> list[Array]:
    return [np.gradient(image, axis=a) if size > 1 else 0 * image for a, size in enumerate(image.shape)]


def _textured(pixels: Array, inside: Mask) -> Mask:
    """Where there is more than a plain slope, which filters turn into an edge along the overlap's rim."""
    from scipy.ndimage import binary_erosion

    within = binary_erosion(inside, border_value=1)
    slopes = _gradient(pixels)
    near, wide = (np.array([masked_mean(slope, within, sigma) for slope in slopes]) for sigma in (0.8, 3))
    ripple = masked_mean(np.square(near - wide).sum(axis=0), within, 3)
    return ripple > SLOPE_RIPPLE**2 * np.square(wide).sum(axis=0)


def _fits_better_mirrored(pair: Pair, inner: Pair, current: Transform, own: _Test) -> bool:
    """Nearly symmetric anatomy, such as a head, lines up well with its own mirror image."""
    n, linear = current.ndim, Map(current.affine)
    rank = Ranking(pair, linear, SEARCH_SIZE[n])
    centres = [centroid(level) for level in rank.levels]
    mirrors = [np.diag(signs) for signs in 1 - 2 * np.eye(n)]
    starts = [Map(linear.matrix @ affine_matrix(mirror, centres[0], centres[0])) for mirror in mirrors]
    starts += [Map(affine_matrix(mirror, centres[1], centres[1]) @ linear.matrix) for mirror in mirrors]
    climb = rough_climb(pair)
    best = max((climb(start, rank.shrink) for start in sorted(starts, key=rank)[-2:]), key=rank)
    if rank(best) < MIRROR_RANK * rank(linear):
        return False
    other = _tested(inner, climb(best, max(rank.shrink / 2, 1)), own.shrink)
    return other is not None and bool(
        other.matches.correlations.mean() > MIRROR_GAIN * own.matches.correlations.mean()
    )
