"""Where a method for any anatomy begins: the best of a few placements, shifts and rotations, in 2D and 3D."""

import logging
from collections.abc import Callable

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.metrics.base import Metric
from itk_retina.metrics.histogram import NMI
from itk_retina.stages.optimise import optimise
from itk_retina.stages.optimise.objective import Objective
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import lattice

log = logging.getLogger(__name__)

# Pixels across the smaller image on the level that is searched, in 2D and in 3D.
SEARCH_SIZE = {2: 40, 3: 20}
SEARCH_SAMPLES = 3000
# NMI stays fair between overlaps of different sizes, as long as its bins stay the same.
RANKING = NMI(bins=12)
# A local optimiser recovers about half of this rotation, and half of this fraction of the smaller image's
# width.
ROTATION_STEP = {2: 15.0, 3: 30.0}
SHIFT_STEP = {2: 0.05, 3: 0.12}
# How far the smaller image may stick out of the other, as a fraction of its width.
OVERHANG = 0.25
MAX_SHIFTS = 600
# Starts that are followed uphill before one is chosen.
CLIMBED = 4
# A placement that covers less of the smaller image than this fraction loses its rank in proportion.
FAIR_OVERLAP = 0.7


def shrink_for(pair: Pair, current: Transform, size: float) -> float:
    """The shrink at which the smaller image is `size` pixels across, and no finer than both images allow."""
    spacing = np.array(pair.fixed.geometry.spacing)
    finest_per_pixel = spacing / spacing.min()
    extent = min(pair.fixed.extent, pair.moving.extent / current.scale)
    coarser = 1 / np.linalg.norm(current.affine[:-1, :-1] / finest_per_pixel, axis=1).max()
    return float(max(extent * finest_per_pixel.prod() ** (1 / len(spacing)) / size, coarser, 1))


def shrinks(
    pair: Pair, current: Transform, metric: Metric, finest: float, levels: int | None = None
) -> list[float]:
    """A pyramid's shrinks, halving down to `finest` pixels across; by default from the search's level.

    A metric of neighbourhoods begins a level later: its flat top would let it wander from a good start.
    """
    first = SEARCH_SIZE[current.ndim] * (1 if metric.pointwise else 2)
    last, coarsest = (shrink_for(pair, current, size) for size in (finest, first))
    count = levels or 1 + max(int(np.log2(coarsest / last)), 0)
    return [last * 2**up for up in reversed(range(count))]


def rough_climb(pair: Pair) -> Callable[[Transform, float], Transform]:
    """A quick rigid fit on the search's level."""
    return lambda start, shrink: optimise(
        pair, start, NMI(), "rigid", shrink, samples=SEARCH_SAMPLES, tolerance_px=0.1
    )


def given_start(pair: Pair, model: str) -> Transform | None:
    """The user's start. Landmarks are too rough to give a scale that is known, or that must not change."""
    if pair.start is None or pair.landmarks is None or not (pair.scale or model == "rigid"):
        return pair.start
    linear = pair.start.affine[:-1, :-1] * (pair.scale or Map(pair.in_place).scale) / pair.start.scale
    return Map(affine_matrix(linear, pair.landmarks[0].mean(axis=0), pair.landmarks[1].mean(axis=0)))


def placed(pair: Pair) -> Map:
    """Where the images' geometry puts them or, if that says nothing, with their centres together."""
    fixed, moving = pair.fixed.geometry, pair.moving.geometry
    in_place = Map(pair.in_place)
    located = any(fixed.origin) or any(moving.origin)
    if located and not (pair.scale or pair.landmarks) and Overlap.finely(pair, in_place):
        return in_place
    linear = in_place.matrix[:-1, :-1] * (pair.scale / in_place.scale if pair.scale else 1)
    halves = pair.landmarks or (pair.fixed.bounds, pair.moving.bounds)
    return Map(affine_matrix(linear, np.mean(halves[0], axis=0), np.mean(halves[1], axis=0)))


def search_start(pair: Pair, climb: Callable[[Transform, float], Transform], *, rescale: bool) -> Transform:
    """The best of the most promising starts, each after `climb(start, shrink)`.

    With `rescale`, images of unknown pixel size are also tried as if they showed equally much.
    """
    first = placed(pair)
    bases = [first]
    ratio = pair.moving.extent / pair.fixed.extent / first.scale
    calibrated = pair.fixed.geometry.calibrated and pair.moving.geometry.calibrated
    if rescale and not (calibrated or pair.scale) and abs(np.log(ratio)) > 0.1:
        middle = np.mean(pair.fixed.bounds, axis=0)
        bases.append(Map(affine_matrix(first.affine[:-1, :-1] * ratio, middle, first(middle[None])[0])))
    climbed = []
    for base in bases:
        rank = Ranking(pair, base, SEARCH_SIZE[base.ndim])
        # The given placement is always followed: a prior that costs nothing when it is wrong.
        starts = [base, *sorted(_around(pair, base, rank), key=rank, reverse=True)[: CLIMBED - 1]]
        climbed += [climb(start, rank.shrink) for start in starts]
    log.info("placement: choosing among %d starts at %d scales", len(climbed), len(bases))
    return max(climbed, key=Ranking(pair, first, 2 * SEARCH_SIZE[first.ndim]))


class Ranking:
    """Scores maps of about the scale of `base` on one coarse level, whatever their overlap."""

    def __init__(self, pair: Pair, base: Transform, size: float) -> None:
        self.shrink = shrink_for(pair, base, size)
        wanted, factors = pair.shrink_factors(base, self.shrink)
        self.levels = _whole(pair.fixed, wanted), _whole(pair.moving, factors)
        # The smaller image is the one that is sampled, so that all samples can count.
        self._swapped = pair.moving.extent < 0.8 * pair.fixed.extent * base.scale
        first, second = self.levels[::-1] if self._swapped else self.levels
        samples = int(SEARCH_SAMPLES * (size / SEARCH_SIZE[base.ndim]) ** 2)
        self._objective = Objective(RANKING, first, second, samples=samples)

    def __call__(self, candidate: Transform) -> float:
        objective = self._objective
        matrix = np.linalg.inv(candidate.affine) if self._swapped else candidate.affine
        mapped = apply_matrix(matrix, objective.points)
        fraction = np.count_nonzero(objective.counted(mapped)) / (np.count_nonzero(objective.mask) or 1)
        return (objective.value(mapped) - 1) * min(fraction / FAIR_OVERLAP, 1) ** 2


def _whole(image: Pyramid, factors: Array) -> Level:
    return image.level(np.clip(factors, 1, np.maximum(np.divide(image.geometry.size, 4), 1)).tolist())


def _around(pair: Pair, base: Transform, rank: Ranking) -> list[Map]:
    """The best rotation about each of a few pairs of matching places."""
    linear, middle = base.affine[:-1, :-1], np.mean(pair.fixed.bounds, axis=0)
    if pair.landmarks is not None:
        anchors = [(pair.landmarks[0].mean(axis=0), pair.landmarks[1].mean(axis=0))]
    else:
        centre = np.mean(pair.moving.bounds, axis=0)
        shifted = [(middle, centre + linear @ shift) for shift in _shifts(pair, base)]
        shifted.sort(key=lambda anchor: rank(Map(affine_matrix(linear, *anchor))), reverse=True)
        anchors = [(centroid(rank.levels[0]), centroid(rank.levels[1])), *shifted[:CLIMBED]]
        # A small image rotates about its own middle.
        if pair.moving.extent < pair.fixed.extent * base.scale:
            anchors[1:] = [(f + np.linalg.solve(linear, centre - m), centre) for f, m in anchors[1:]]
    axes = pair.moving.geometry.pixels_to_physical[:-1, :-1]
    rotated = np.linalg.inv(axes) @ _rotations(base.ndim, min(pair.rotation, 180)) @ axes @ linear
    if len(rotated) > 30:  # the shifts were ranked unrotated, which says little of a wide rotation
        anchors = anchors[:2]
    tried = [sorted((Map(affine_matrix(each, *anchor)) for each in rotated), key=rank) for anchor in anchors]
    return [start for starts in tried for start in starts[-1 - len(rotated) // 12 :]]


def _shifts(pair: Pair, base: Transform) -> Points:
    """In fixed pixels from the centred placement: while the smaller image stays mostly inside the other."""
    fixed = np.ptp(pair.fixed.bounds, axis=0) + 1
    moving = np.abs(np.linalg.inv(base.affine)[:-1, :-1]) @ (np.ptp(pair.moving.bounds, axis=0) + 1)
    smaller = np.minimum(fixed, moving)
    reach = np.abs(fixed - moving) / 2 + OVERHANG * smaller
    steps = reach / (SHIFT_STEP[base.ndim] * smaller)
    steps *= min((MAX_SHIFTS / np.prod(2 * steps + 1)) ** (1 / len(steps)), 1)
    return lattice([np.linspace(-r, r, 2 * max(round(n), 1) + 1) for r, n in zip(reach, steps, strict=True)])


def _rotations(ndim: int, degrees: float) -> Array:
    """Rotation matrices that cover rotations of up to this angle."""
    count = int(np.ceil(degrees / ROTATION_STEP[ndim]))
    angles = np.linspace(-degrees, degrees, 2 * count + 1)
    if ndim == 2:
        return np.array([rotation_matrix(angle) for angle in angles])
    from scipy.spatial.transform import Rotation

    vectors = lattice([angles] * 3)
    return Rotation.from_rotvec(vectors[np.linalg.norm(vectors, axis=1) <= degrees + 1e-6], True).as_matrix()


def centroid(level: Level) -> Points:
    """Of how far the pixels differ from the level at the image's border, in the full image's pixels."""
    rim = np.concatenate([level.pixels.take([0, -1], axis).ravel() for axis in range(level.pixels.ndim)])
    weights = (np.abs(level.pixels - np.median(rim)) * level.mask).ravel() + 1e-30
    return apply_matrix(level.to_full, weights @ lattice(list(map(np.arange, level.size))) / weights.sum())
