"""The global search: orientation fields, correlated by FFT at every position, scale and rotation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.features.vessels import detail, orientation
from itk_retina.images.geometry import apply_matrix, scaling_matrix
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import resize, resizing_matrix
from itk_retina.stages.pair import Pair
from itk_retina.threads import side_by_side
from itk_retina.transforms.fit import affine_matrix, turning

# One field may be this many times as wide as the other: five, and some room for unlike shapes.
MAX_RATIO = 5.6
MIN_EXTENT_PX = 8
# The least overlap as a share of the smaller field: a fifth, less the margins that filters lose.
MIN_OVERLAP = 0.15
# Orientation is taken this many times finer than the search grid, since thin vessels vanish on the grid.
OVERSAMPLING = 3.5
# The narrower field gets fewer pixels as it narrows, by this power: it holds fewer vessels.
NARROWING = 0.45
# Steps of scale and rotation, as the distance in search pixels that they move a point one field-width away.
STEP_PX = 5.5
# Between different eyes, scores stay under about 10.
OUTSTANDING = 13.0
# A landmark may be off by this share of the narrower field's width.
ANCHOR_SLACK = 0.15


@dataclass(frozen=True, eq=False)
class Range:
    """The maps to search: `linear`, enlarged by a factor within `scales` and turned up to `rotation` degrees.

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
class _Field:
    """Two channels of orientation and the share of each pixel that counts."""

    vectors: Array
    inside: Array
    to_full: Array


class _Fields:
    """An image's orientation field on any coarse grid, after an optional change of shape."""

    def __init__(self, pyramid: Pyramid, shape: Array) -> None:
        self.pyramid, self.shape, self.extent = pyramid, shape, pyramid.extent
        self._fine: dict[int, _Field] = {}

    def at(self, shrink: float) -> _Field:
        key = round(2 * np.log2(max(shrink / OVERSAMPLING, min(shrink, 1))))
        if key not in self._fine:
            level = self._level(2 ** (key / 2))
            vectors = orientation(detail(level.pixels, level.mask), level.mask)
            self._fine[key] = _Field(vectors, level.mask.astype(np.float32), level.to_full)
        fine = self._fine[key]
        original = fine.inside.shape[::-1]
        size = [max(round(length * 2 ** (key / 2) / shrink), 2) for length in original]
        vectors = cv2.GaussianBlur(resize(fine.vectors, size), (3, 3), 0.6)
        inside = cv2.resize(fine.inside, size, interpolation=cv2.INTER_LINEAR)
        return _Field(vectors, inside, fine.to_full @ resizing_matrix(size, original))

    def _level(self, shrink: float) -> Level:
        level = self.pyramid.level(shrink * np.linalg.norm(self.shape, axis=1), self.pyramid.bounds)
        to_shaped = np.linalg.solve(shrink * self.shape, level.to_full[:2, :2])
        if np.allclose(to_shaped, np.eye(2), atol=0.03):
            return level
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * np.subtract(level.size, 1) @ to_shaped.T
        matrix = affine_matrix(to_shaped, np.zeros(2), -corners.min(axis=0))
        size = np.ceil(np.ptp(corners, axis=0) + 1).astype(int).tolist()
        pixels = cv2.warpAffine(level.pixels, matrix[:2], size, borderMode=cv2.BORDER_REPLICATE)
        mask = cv2.warpAffine(level.mask.view(np.uint8), matrix[:2], size, flags=cv2.INTER_NEAREST)
        return Level(pixels, mask.view(np.bool_), level.to_full @ np.linalg.inv(matrix))


def search(pair: Pair, within: Range, size: int, count: int, *, hasty: bool = False) -> list[Candidate]:
    """The `count` best distinct alignments, on a grid of `size` pixels across fields of equal width."""
    if min(pair.fixed.extent, pair.moving.extent) < MIN_EXTENT_PX:
        return []
    fixed, moving = _Fields(pair.fixed, np.eye(2)), _Fields(pair.moving, within.linear)
    even = moving.extent / fixed.extent  # the scale at which both fields are equally wide
    low, high = (
        np.log(np.divide(within.scales, even)) if within.scales else np.log([1 / MAX_RATIO, MAX_RATIO])
    )
    if min(abs(low), abs(high)) > np.log(4 * MAX_RATIO) and low * high > 0:
        return []
    # Logarithms of how much wider the fixed field is than the moving one.
    ratios = [(low + high) / 2]
    while (ratio := ratios[-1] + STEP_PX / _narrow_size(size, ratios[-1])) < high + 0.03:
        ratios.append(ratio)
    while (ratio := ratios[0] - STEP_PX / _narrow_size(size, ratios[0])) > low - 0.03:
        ratios.insert(0, ratio)
    # Ratios in one band share the narrower image's spectra.
    bands = [list(band) for _, band in groupby(ratios, key=lambda ratio: np.floor(ratio / 0.35))]

    def searched(band: list[float]) -> list[Candidate]:
        narrow_size = _narrow_size(size, float(np.mean(band)))
        if np.mean(band) > 0:
            return _search_band(moving, fixed, np.exp(band), narrow_size, within, False)
        return _search_band(fixed, moving, np.exp(np.negative(band)), narrow_size, within, True)

    # Most pairs have fields of like width, and a match that stands out there ends the search.
    bands.sort(key=lambda band: abs(np.mean(band)))
    found: list[Candidate] = []
    for group in (bands[:2], bands[2:]):
        found += [candidate for band in side_by_side(searched, group) for candidate in band]
        if hasty and any(candidate.score > OUTSTANDING for candidate in found):
            break
    return _distinct(sorted(found, key=lambda candidate: -candidate.score), pair, count)


def _narrow_size(size: int, log_ratio: float) -> float:
    return float(size * np.exp(-NARROWING * min(abs(log_ratio), np.log(MAX_RATIO))))


def _search_band(
    narrow: _Fields,
    wide: _Fields,
    ratios: Array,
    narrow_size: float,
    within: Range,
    fixed_is_narrow: bool,
) -> list[Candidate]:
    template = narrow.at(narrow.extent / narrow_size)
    scenes = [wide.at(wide.extent / (narrow_size * ratio)) for ratio in ratios]
    turns = _turns(within.rotation, np.degrees(STEP_PX / narrow_size))
    # Within this angle, one map of overlap and energy serves all turns.
    sectors = [list(sector) for _, sector in groupby(turns, key=lambda turn: round(turn / 45))]
    reach = np.array(template.inside.shape) if len(sectors) == 1 else np.full(2, max(template.inside.shape))
    largest = np.max([scene.inside.shape for scene in scenes], axis=0)
    shape = [_fast_size(length) for length in np.maximum(largest + 0.8 * reach, reach + 0.8 * largest)]
    spectra = [(_spectrum(scene.vectors, shape), _weights(scene, shape)) for scene in scenes]
    anchor = within.anchor and within.anchor[:: 1 if fixed_is_narrow else -1]
    found = []
    for sector in sectors:
        turned = [_turned(template, turn, reach) for turn in sector]
        turned_spectra = [_spectrum(field.vectors, shape) for field in turned]
        middle = turned[len(turned) // 2]
        weights = _weights(middle, shape)
        for scene, (spectrum, scene_weights) in zip(scenes, spectra, strict=True):
            overlap, variance = (_correlate(*both) for both in zip(scene_weights, weights, strict=True))
            enough = overlap > MIN_OVERLAP * min(template.inside.sum(), scene.inside.sum())
            gain = enough / np.sqrt(np.maximum(variance, 1e-9))
            centre = (np.array(scene.inside.shape) - reach)[::-1] / 2
            for field, other in zip(turned, turned_spectra, strict=True):
                scores = _correlate(spectrum, other)[..., 0] * gain
                if anchor:
                    scores *= _near(anchor, field, scene, shape, ANCHOR_SLACK * narrow_size)
                _, score, _, peak = cv2.minMaxLoc(scores)
                if score > 0:
                    shift = peak - shape[::-1] * np.round((peak - centre) / shape[::-1])
                    matrix = scene.to_full @ scaling_matrix((1, 1), shift) @ np.linalg.inv(field.to_full)
                    found.append(Candidate(matrix if fixed_is_narrow else np.linalg.inv(matrix), score))
    return found


def _turns(rotation: float, step: float) -> Array:
    """Angles whose cells of at most about `step` degrees cover the range."""
    each_way = max(int(np.ceil(min(rotation, 180) / step - 0.5)), 0)
    return np.arange(-each_way, each_way + 1) * min(rotation, 180) / (each_way + 0.5)


def _fast_size(length: float) -> int:
    return min(base * 2 ** max(int(np.ceil(np.log2(length / base))), 0) for base in (4, 5, 6))


def _turned(field: _Field, degrees: float, shape: Array) -> _Field:
    size = shape[::-1].tolist()
    matrix = affine_matrix(
        turning(degrees), np.subtract(field.inside.shape[::-1], 1) / 2, np.subtract(size, 1) / 2
    )
    vectors = cv2.transform(cv2.warpAffine(field.vectors, matrix[:2], size), turning(2 * degrees))
    return _Field(
        vectors, cv2.warpAffine(field.inside, matrix[:2], size), field.to_full @ np.linalg.inv(matrix)
    )


def _weights(field: _Field, shape: Sequence[int]) -> tuple[Array, Array]:
    """The spectra of the mask and the local energy. Correlated, they give overlap and variance by chance."""
    energy = cv2.blur(cv2.transform(field.vectors**2, np.ones((1, 2))), (7, 7))
    energy = (energy + energy.sum() / max(field.inside.sum(), 1)) * field.inside / 2
    return _spectrum(field.inside, shape), _spectrum(energy, shape)


def _spectrum(image: Array, shape: Sequence[int]) -> Array:
    below, right = shape[0] - image.shape[0], shape[1] - image.shape[1]
    return cv2.dft(cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT))


def _correlate(scene: Array, template: Array) -> Array:
    return cv2.idft(cv2.mulSpectrums(scene, template, 0, conjB=True), flags=cv2.DFT_SCALE)


def _near(
    anchor: tuple[Points, ...], template: _Field, scene: _Field, shape: Sequence[int], slack: float
) -> Array:
    """Which of the cyclic shifts bring the anchor's two points together."""
    own, other = (
        apply_matrix(np.linalg.inv(f.to_full), p) for f, p in zip((template, scene), anchor, strict=True)
    )
    x, y = (
        np.abs((np.arange(n) - at + n / 2) % n - n / 2)
        for n, at in zip(shape[::-1], other - own, strict=True)
    )
    return np.hypot(x, y[:, None]) <= slack


def _distinct(ranked: list[Candidate], pair: Pair, count: int) -> list[Candidate]:
    """Drop candidates that place the narrower field within a twelfth of its width of a better one's place."""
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
