"""The global search: a vessel feature, correlated by FFT at every position, scale and rotation."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array, Points
from itk_retina.features.vessels import band, detail, orientation
from itk_retina.images.geometry import apply_matrix, scaling_matrix
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import reduced, resizing_matrix
from itk_retina.stages.locate.correlation import Correlator, Templates, fast_size
from itk_retina.stages.pair import Pair
from itk_retina.transforms.fit import affine_matrix, rotation_matrix

log = logging.getLogger(__name__)

# One field of view may be this many times as wide as the other: five, and some room for unlike shapes.
MAX_RATIO = 5.6
MIN_EXTENT_PX = 8
# The least overlap as a fraction of the smaller image: a fifth, less the margins that filters lose.
MIN_OVERLAP = 0.15
# The narrower field of view gets fewer pixels as it narrows, by this power: it holds fewer vessels.
NARROWING = 0.45
MAX_NARROW_SIZE = 68
# A thin or scattered mask counts as at least this fraction of its length wide, which bounds the grids.
MIN_WIDTH_FRACTION = 0.2
# The logarithms of ratios that share the narrower image's spectra lie within this of each other.
GROUP = 0.35
# A landmark may be off by this fraction of the narrower field of view's width.
ANCHOR_TOLERANCE = 0.15


@dataclass(frozen=True)
class Effort:
    """How closely to search: on `size` pixels across images that show equally much, for `count` candidates.

    Steps of scale and rotation move a point one field of view away by `step_px`. The feature is taken
    `oversampling` times finer than the grid, on which thin vessels vanish. It is the orientation or, if
    `signed`, a band-pass of either sign: that needs like contrast throughout, but stands more noise. A score
    of `enough` between fields of view of like width ends the search. A placement counts if this `overlap`
    of the smaller image is covered. Only the `part` of the wider one's width that lies about the anchor, or
    else about its middle, is searched.
    """

    size: int
    step_px: float
    oversampling: float
    count: int
    signed: bool = False
    enough: float = np.inf
    overlap: float = MIN_OVERLAP
    part: float = 1.0

    def narrow_size(self, log_ratio: float) -> float:
        narrowing = np.exp(-NARROWING * min(abs(log_ratio), np.log(MAX_RATIO)))
        return min(float(self.size * narrowing), MAX_NARROW_SIZE)

    def step(self, log_ratio: float) -> float:
        """In radians, and in the logarithm of scale."""
        return self.step_px / self.narrow_size(log_ratio)


@dataclass(frozen=True, eq=False)
class Range:
    """The maps to search: `linear`, times a factor within `scales`, and rotated up to `rotation` degrees.

    `linear` is 2 x 2 with a determinant of 1 or -1. An `anchor` is a fixed and a moving pixel that match.
    """

    linear: Array
    scales: tuple[float, float] | None
    rotation: float
    anchor: tuple[Points, Points] | None = None


@dataclass(frozen=True, eq=False)
class Candidate:
    """A matrix from fixed to moving pixels. Its `score` is a correlation in units of its size by chance."""

    matrix: Array
    score: float


@dataclass(frozen=True, eq=False)
class _Peak:
    """The best shift of a template on a scene, each with its matrix to the full image."""

    score: float
    shift: Sequence[float]
    template: Array
    scene: Array
    fixed_is_narrow: bool

    def candidate(self) -> Candidate:
        matrix = self.scene @ scaling_matrix((1, 1), self.shift) @ np.linalg.inv(self.template)
        return Candidate(matrix if self.fixed_is_narrow else np.linalg.inv(matrix), self.score)


@dataclass(frozen=True, eq=False)
class _Feature:
    """The feature, as two channels if it is the orientation, and the fraction of each pixel that counts."""

    vectors: Array
    inside: Array
    to_full: Array


@dataclass(frozen=True, eq=False)
class _Rotated:
    """A feature's vectors after a rotation, which is this `matrix`."""

    vectors: Array
    matrix: Array
    to_full: Array


# An image that is searched for again, or in several others, keeps its features for as long as it lives.
_KEPT: WeakKeyDictionary[Pyramid, dict[tuple[bytes, bytes, bool], dict[int, _Feature]]] = WeakKeyDictionary()


class _Features:
    """An image's feature within a box, on any coarse grid, after an optional change of shape."""

    def __init__(self, pyramid: Pyramid, shape: Array, effort: Effort, box: Array | None = None) -> None:
        self.pyramid, self.shape, self.effort = pyramid, shape, effort
        self.box = np.array(pyramid.bounds) if box is None else box
        # The grids hold the image after its change of shape, which can turn a square into a strip.
        sides = np.ptp(pyramid.bounds, axis=0) * np.linalg.norm(np.linalg.inv(shape), axis=0)
        self.extent = max(pyramid.extent, MIN_WIDTH_FRACTION * sides.max())
        key = shape.tobytes(), self.box.tobytes(), effort.signed
        self._fine = _KEPT.setdefault(pyramid, {}).setdefault(key, {})

    def part(self, anchor: Points | None) -> "_Features":
        """Of as much as the effort searches in the wider image."""
        if self.effort.part == 1:
            return self
        centre = self.box.mean(axis=0) if anchor is None else anchor
        box = centre + np.array([[-0.5], [0.5]]) * self.effort.part * self.extent
        return _Features(self.pyramid, self.shape, self.effort, np.clip(box, *self.box))

    def at(self, shrink: float) -> _Feature:
        key = round(2 * np.log2(max(shrink / self.effort.oversampling, min(shrink, 1))))
        if key not in self._fine:
            level = self._level(2 ** (key / 2))
            # So coarse a level shows little but the strongest vessels, which keep their size.
            vectors = (band if self.effort.signed else orientation)(
                detail(level.pixels, level.mask, limit=np.inf), level.mask
            )
            self._fine[key] = _Feature(vectors, level.mask.astype(np.float32), level.to_full)
        fine = self._fine[key]
        original = fine.inside.shape[::-1]
        size = [max(round(length * 2 ** (key / 2) / shrink), 2) for length in original]
        vectors = reduced(fine.vectors, size)
        vectors = vectors if self.effort.signed else cv2.GaussianBlur(vectors, (3, 3), 0.6)
        inside = cv2.resize(fine.inside, size, interpolation=cv2.INTER_LINEAR)
        return _Feature(vectors, inside, fine.to_full @ resizing_matrix(size, original))

    def _level(self, shrink: float) -> Level:
        level = self.pyramid.level(shrink * np.linalg.norm(self.shape, axis=1), (self.box[0], self.box[1]))
        to_shaped = np.linalg.solve(shrink * self.shape, level.to_full[:2, :2])
        if np.allclose(to_shaped, np.eye(2), atol=0.03):
            return level
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * np.subtract(level.size, 1) @ to_shaped.T
        matrix = affine_matrix(to_shaped, np.zeros(2), -corners.min(axis=0))
        size = np.ceil(np.ptp(corners, axis=0) + 1).astype(int).tolist()
        pixels = cv2.warpAffine(level.pixels, matrix[:2], size, borderMode=cv2.BORDER_REPLICATE)
        mask = cv2.warpAffine(level.mask.view(np.uint8), matrix[:2], size, flags=cv2.INTER_NEAREST)
        return Level(pixels, mask.view(np.bool_), level.to_full @ np.linalg.inv(matrix))


def search(pair: Pair, within: Range, effort: Effort) -> list[Candidate]:
    """The best distinct alignments, best first."""
    if min(pair.fixed.extent, pair.moving.extent) < MIN_EXTENT_PX:
        return []
    fixed, moving = _Features(pair.fixed, np.eye(2), effort), _Features(pair.moving, within.linear, effort)
    even = moving.extent / fixed.extent  # the scale at which both fields of view are equally wide
    low, high = (
        np.log(np.divide(within.scales, even)) if within.scales else np.log([1 / MAX_RATIO, MAX_RATIO])
    )
    if min(abs(low), abs(high)) > np.log(4 * MAX_RATIO) and low * high > 0:
        return []
    # Logarithms of how much wider the fixed field of view is than the moving one.
    ratios = [(low + high) / 2]
    while (ratio := ratios[-1] + effort.step(ratios[-1])) < high + 0.03:
        ratios.append(ratio)
    while (ratio := ratios[0] - effort.step(ratios[0])) > low - 0.03:
        ratios.insert(0, ratio)
    groups = [np.array([*group]) for _, group in groupby(ratios, key=lambda ratio: round(ratio / GROUP))]
    groups.sort(key=lambda group: abs(group.mean()))  # most pairs show about equally much

    def searched(group: Array) -> list[_Peak]:
        narrow_size = effort.narrow_size(group.mean())
        if group.mean() > 0:
            return _search_group(moving, fixed, np.exp(group), narrow_size, within, fixed_is_narrow=False)
        return _search_group(fixed, moving, np.exp(-group), narrow_size, within, fixed_is_narrow=True)

    found: list[_Peak] = []
    for some in (groups[:1], groups[1:3], groups[3:]):
        found += [peak for peaks in side_by_side(searched, some) for peak in peaks]
        if any(peak.score > effort.enough for peak in found):
            break
    found.sort(key=lambda peak: -peak.score)
    best = _distinct((peak.candidate() for peak in found), pair, effort.count)
    scores = [round(candidate.score, 1) for candidate in best]
    log.info(
        "search on %d px, up to %g degrees each way: best scores %s", effort.size, within.rotation, scores
    )
    return best


def _search_group(
    narrow: _Features,
    wide: _Features,
    ratios: Array,
    narrow_size: float,
    within: Range,
    *,
    fixed_is_narrow: bool,
) -> list[_Peak]:
    anchor = within.anchor and within.anchor[:: 1 if fixed_is_narrow else -1]
    wide = wide.part(anchor[1] if anchor else None)
    template = narrow.at(narrow.extent / narrow_size)
    scenes = [wide.at(wide.extent / (narrow_size * ratio)) for ratio in ratios]
    rotations = _rotations(within.rotation, np.degrees(narrow.effort.step_px / narrow_size))
    # Within this angle, one map of overlap and energy serves all rotations.
    sectors = [list(sector) for _, sector in groupby(rotations, key=lambda angle: round(angle / 45))]
    reach = np.array(template.inside.shape) if len(sectors) == 1 else np.full(2, max(template.inside.shape))
    largest = np.max([scene.inside.shape for scene in scenes], axis=0)
    shape = [fast_size(length) for length in np.maximum(largest + 0.8 * reach, reach + 0.8 * largest)]
    correlators = [Correlator(scene.vectors, scene.inside, shape) for scene in scenes]
    found = []
    for sector in sectors:
        rotated = [_rotated(template, angle, reach) for angle in sector]
        inside = cv2.warpAffine(template.inside, rotated[len(rotated) // 2].matrix[:2], reach[::-1].tolist())
        templates = Templates([each.vectors for each in rotated], inside, shape)
        for scene, correlator in zip(scenes, correlators, strict=True):
            least = narrow.effort.overlap * min(template.inside.sum(), scene.inside.sum())
            centre = ((np.array(scene.inside.shape) - reach)[::-1] / 2).tolist()
            for each, scores in zip(rotated, correlator.scores(templates, least), strict=False):
                if narrow.effort.signed:
                    np.abs(scores, out=scores)
                if anchor:
                    scores *= _near(
                        anchor, each.to_full, scene.to_full, shape, ANCHOR_TOLERANCE * narrow_size
                    )
                peak = divmod(int(scores.argmax()), shape[1])
                if (score := float(scores[peak])) > 0:
                    axes = zip(peak[::-1], centre, shape[::-1], strict=True)
                    shift = [at - length * round((at - middle) / length) for at, middle, length in axes]
                    found.append(_Peak(score, shift, each.to_full, scene.to_full, fixed_is_narrow))
    return found


def _rotations(rotation: float, step: float) -> Array:
    """Angles whose cells of at most about `step` degrees cover the range."""
    each_way = max(int(np.ceil(min(rotation, 180) / step - 0.5)), 0)
    return np.arange(-each_way, each_way + 1) * min(rotation, 180) / (each_way + 0.5)


def _rotated(feature: _Feature, degrees: float, shape: Array) -> _Rotated:
    size = shape[::-1].tolist()
    matrix = affine_matrix(
        rotation_matrix(degrees), np.subtract(feature.inside.shape[::-1], 1) / 2, np.subtract(size, 1) / 2
    )
    vectors = cv2.warpAffine(feature.vectors, matrix[:2], size)
    vectors = cv2.transform(vectors, rotation_matrix(2 * degrees)) if vectors.ndim == 3 else vectors
    return _Rotated(vectors, matrix, feature.to_full @ np.linalg.inv(matrix))


def _near(
    anchor: tuple[Points, ...], template: Array, scene: Array, shape: Sequence[int], tolerance: float
) -> Array:
    """Which of the cyclic shifts bring the anchor's two points together, given each grid's `to_full`."""
    own, other = (apply_matrix(np.linalg.inv(m), p) for m, p in zip((template, scene), anchor, strict=True))
    x, y = (
        np.abs((np.arange(n) - at + n / 2) % n - n / 2)
        for n, at in zip(shape[::-1], other - own, strict=True)
    )
    return np.hypot(x, y[:, None]) <= tolerance


def _distinct(ranked: Iterable[Candidate], pair: Pair, count: int) -> list[Candidate]:
    """Drop candidates that put the narrower image within a twelfth of its width of a better one."""
    kept: list[Candidate] = []
    for candidate in ranked:
        scale = np.sqrt(abs(np.linalg.det(candidate.matrix)))
        width = min(pair.fixed.extent * scale, pair.moving.extent)
        if width == pair.moving.extent:
            centre = apply_matrix(np.linalg.inv(candidate.matrix), np.mean(pair.moving.bounds, axis=0))
        else:
            centre = np.mean(pair.fixed.bounds, axis=0)
        probes = centre + np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]) * width / scale / 2
        misses = (
            apply_matrix(candidate.matrix, probes) - apply_matrix(other.matrix, probes) for other in kept
        )
        if all(np.linalg.norm(miss, axis=1).mean() > width / 12 for miss in misses):
            kept.append(candidate)
            if len(kept) == count:
                break
    return kept
