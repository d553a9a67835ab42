"""The verdict for any anatomy, in 2D and 3D: do the edges inside the outline line up, more than by chance?

Each window of the overlap compares the directions of the two images' edges, at the alignment and at every
shift around it. The far shifts show what chance gives in that very window.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina.arrays import Array, Mask, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.pyramid import Level
from itk_retina.stages.interior import interior, masked_mean
from itk_retina.stages.objective import aligned
from itk_retina.stages.pair import Pair
from itk_retina.stages.slack import LOOSE, MAX_SLACK, SLOPE_RIPPLE, slack
from itk_retina.stages.starts import SEARCH_SIZE, Ranking, centroid, rough_climb, shrink_for
from itk_retina.transforms import Map
from itk_retina.transforms.fit import affine_matrix
from itk_retina.verdict import Verdict, Window

# By dimension, in pixels of the grid: the interior's widths to try, a window's width, its largest shift.
SIZES = {2: (200, 100), 3: (44,)}
WIDTH = {2: 20, 3: 10}
REACH = {2: 8, 3: 4}
# A window agrees if its best shift is at most this long.
NEAR_PX = 1.5
# Standard deviations above chance at which a window's best shift is a match: it is the best of some hundreds.
CLEAR_MATCH = 4.0
# A window tells of its own place at this many, as that is one test.
SUPPORT = 2.0
# The evidence of all windows, in standard deviations. Optimising unrelated images reaches about the lower.
CHANCE_EVIDENCE = 5.0
TRUSTED_EVIDENCE = 8.0
# Of the windows that tell, this share may match elsewhere; and of all windows, this share must agree.
MAX_ELSEWHERE = 0.1
MIN_AGREEING = 0.3
MIN_WINDOWS = 4
# NMI less 1 at which images without common edges, such as PET and MR, at least share their broad shapes.
BROAD_MATCH = 0.1
# A mirror image must fit better by this factor to count, since symmetric anatomy fits both ways.
MIRROR_GAIN = 1.05
# One with less than this share of the rank on the coarsest level is not followed further.
MIRROR_RANK = 0.8


@dataclass(frozen=True, eq=False)
class _Windows:
    """For each window: standard deviations above chance where it lies, and whether it matches elsewhere."""

    shrink: float
    centres: Points
    width: float
    correlations: Array
    scores: Array
    elsewhere: Mask
    grid_centres: Points
    sums_by_shift: Array

    @property
    def agrees(self) -> Mask:
        return (self.scores > SUPPORT) & ~self.elsewhere

    @property
    def evidence(self) -> float:
        return float(self.scores.sum() / np.sqrt(len(self.scores)))


def judge_intensity(pair: Pair, current: Map) -> Verdict:
    """Test any map of any pair."""
    inner = replace(pair, fixed=interior(pair.fixed), moving=interior(pair.moving))
    shrinks = {shrink_for(inner, current, size) for size in SIZES[current.ndim]}
    tests = [found for shrink in sorted(shrinks) if (found := _tested(inner, current, shrink))]
    if not tests:
        return Verdict("failed", 0.0, "The images share too little inside their outlines to be compared.")
    found = max(tests, key=lambda test: test.evidence)
    # A bend has freedom to fit chance with, and each unit of freedom adds about one to the evidence's square.
    freedom = min(sum(bend.coefficients.size for bend in current.bends), current.ndim * len(found.scores))
    evidence = float(np.sqrt(max(max(found.evidence, 0) ** 2 - freedom, 0)))
    count, agreeing, elsewhere = len(found.scores), int(found.agrees.sum()), int(found.elsewhere.sum())
    figures = {"evidence": evidence, "windows": count, "agreeing": agreeing, "elsewhere": elsewhere}
    figures["slack"] = slack(found.grid_centres[found.agrees], found.sums_by_shift[found.agrees])
    windows = tuple(
        Window(x, y, found.width, correlation, True if agrees else False if other else None)
        for (x, y), correlation, agrees, other in zip(
            found.centres[:, :2].tolist(),
            found.correlations.tolist(),
            found.agrees,
            found.elsewhere,
            strict=True,
        )
        if current.ndim == 2
    )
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


def _tested(pair: Pair, current: Map, shrink: float) -> _Windows | None:
    from scipy.fft import irfftn, rfftn

    view = aligned(pair, current, shrink)
    if view is None:
        return None
    n = current.ndim
    width, reach, axes = WIDTH[n], REACH[n], tuple(range(-n, 0))
    spare = -np.array(view.both.shape) % width
    before = spare // 2

    def tiles(images: Array, margin: int) -> Array:
        padded = np.pad(images, [(0, 0), *zip(before + margin, spare - before + margin, strict=True)])
        views = sliding_window_view(padded, (width + 2 * margin,) * n, axes)
        return views[:, *(slice(None, None, width),) * n]

    cover = tiles(view.both[None], 0)[0].sum(axis=axes)
    kept = cover > 0.4 * np.minimum(view.both.shape, width).prod()
    if kept.sum() < MIN_WINDOWS:
        return None
    fixed = tiles(_directions(view.fixed, view.both), 0)[:, kept]
    moving = tiles(_directions(view.moving, view.both), reach)[:, kept]
    spectra = (rfftn(moving, axes=axes) * rfftn(fixed, moving.shape[-n:], axes).conj()).sum(axis=0)
    sums = irfftn(spectra, moving.shape[-n:], axes)[:, *(slice(2 * reach + 1),) * n].reshape(len(spectra), -1)
    distance = np.linalg.norm(np.indices((2 * reach + 1,) * n) - reach, axis=0).ravel()
    far = sums[:, distance > NEAR_PX + 1]
    scores = (sums - far.mean(axis=1, keepdims=True)) / (far.std(axis=1, keepdims=True) + 1e-3)
    here = scores[:, distance.argmin()]
    best = scores.max(axis=1)
    elsewhere = (best > CLEAR_MATCH) & (best > scores[:, distance <= NEAR_PX].max(axis=1) + 0.5)
    own = moving[(slice(None),) * (moving.ndim - n) + (slice(reach, -reach),) * n]
    energy = np.sqrt((fixed**2).sum(axis=(0, *axes)) * (own**2).sum(axis=(0, *axes))) + 1e-9
    centres = (np.argwhere(kept) * width - before + (width - 1) / 2)[:, ::-1]
    return _Windows(
        shrink,
        apply_matrix(view.fixed.to_full, centres),
        width * Map(view.fixed.to_full).scale,
        np.clip(sums[:, distance.argmin()] / energy, -1, 1),
        # No window, such as one with a caption in both images, may carry the verdict alone.
        np.clip(here, -2 * CLEAR_MATCH, 2 * CLEAR_MATCH),
        elsewhere,
        centres,
        sums.reshape(-1, *(2 * reach + 1,) * n),
    )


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
    # A direction that prevails over a whole area would match at any shift.
    return np.array([(product - mean(product, 6)) * inside for product in products], np.float32)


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


def _fits_better_mirrored(pair: Pair, inner: Pair, current: Map, own: _Windows) -> bool:
    """Nearly symmetric anatomy, such as a head, lines up well with its own mirror image."""
    n, linear = current.ndim, Map(current.matrix)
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
    return other is not None and bool(other.correlations.mean() > MIRROR_GAIN * own.correlations.mean())
