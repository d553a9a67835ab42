"""Both images on one working grid over their overlap, as the stages that compare vessels see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from itk_retina.arrays import Array, Mask, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import resizing_matrix, sample, sample_mask
from itk_retina.stages.pair import Pair, on_levels
from itk_retina.transforms import Map
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.maps import lattice

PROBES = 32
# A map that makes one field this many times as wide as the other has collapsed.
MAX_RATIO = 50
# A grid of a given size has fewer pixels, by this power, as the overlap narrows: it holds fewer vessels.
NARROWING = 0.35
# Past the coarser image's own pixels there is nothing more to see, but small images still need a grid.
MAX_ENLARGEMENT = 1.25
MIN_SIZE = 96


@dataclass(frozen=True, eq=False)
class Overlap:
    """Where both fields are, under a map: a box of fixed pixels, and the side of a square of equal area."""

    pair: Pair
    map: Map
    low: Points
    high: Points
    extent: float

    @classmethod
    def of(cls, pair: Pair, current: Map) -> "Overlap | None":
        """None if the fields barely meet."""
        if not np.isfinite(current.matrix).all() or not 1 / MAX_RATIO < _ratio(pair, current) < MAX_RATIO:
            return None
        corners = lattice(list(np.transpose(pair.moving.bounds)))
        reach = apply_matrix(np.linalg.inv(current.matrix), corners)
        slack = 0.15 * np.ptp(reach, axis=0) if current.bends else 0
        low = np.maximum(reach.min(axis=0) - slack, pair.fixed.bounds[0])
        high = np.minimum(reach.max(axis=0) + slack, pair.fixed.bounds[1])
        points = _probes(pair, current, low, high) if (high - low > 4).all() else np.empty((0, 2))
        if len(points) < 2 * PROBES:
            return None
        step = (high - low) / PROBES
        low, high = np.maximum(points.min(axis=0) - step, low), np.minimum(points.max(axis=0) + step, high)
        return cls(pair, current, low, high, float(np.sqrt(len(points) * step.prod())))

    @cached_property
    def points(self) -> Points:
        """Fixed pixels, spread evenly over the overlap."""
        return _probes(self.pair, self.map, self.low, self.high)

    @property
    def affine(self) -> Array:
        """The matrix that is closest to the map over the overlap."""
        return fit_linear("affine", self.points, self.map(self.points))

    @property
    def share(self) -> float:
        """Of the smaller field's area."""
        return min((self.extent / min(self._extents)) ** 2, 1.0)

    @property
    def narrowness(self) -> float:
        """The overlap's width as a share of the wider field's."""
        return self.extent / max(self._extents)

    @property
    def _extents(self) -> tuple[float, float]:
        return self.pair.fixed.extent, self.pair.moving.extent / self.map.scale

    @cached_property
    def linear(self) -> Array:
        """The map's Jacobian in the middle of the overlap."""
        return self.map.jacobian((self.low + self.high)[None] / 2)[0]

    def shrink(self, size: float) -> float:
        """Fixed pixels to one of a grid that would have `size` pixels across the whole wider field."""
        finest = max(1, 1 / self.map.scale) / MAX_ENLARGEMENT
        return max(self.extent / (size * self.narrowness**NARROWING), min(finest, self.extent / MIN_SIZE))

    def view(self, size: float, margin: int = 0) -> "View":
        """On the grid that `shrink` describes, with a margin of its pixels."""
        shrink = self.shrink(size)
        box = self.low - margin * shrink, self.high + margin * shrink
        # The grid's pixels are square in whichever image is less likely to be stretched: the squarer one.
        stretch = np.linalg.norm(self.linear, axis=0) / self.map.scale
        squarer = _oblong(self.pair.fixed) > _oblong(self.pair.moving)
        fixed = self.pair.fixed.level(shrink / stretch if squarer else shrink, box)
        reach = self.map(lattice([np.linspace(low, high, 3) for low, high in np.transpose(box)]))
        factors = np.linalg.norm(self.linear @ fixed.to_full[:2, :2], axis=1)
        moving = self.pair.moving.level(factors, (reach.min(0) - 2 * factors, reach.max(0) + 2 * factors))
        coordinates = on_levels(self.map, fixed, moving).on_grid(fixed.size, step=16)
        warped = Level(
            sample(moving.pixels, coordinates), sample_mask(moving.mask, coordinates), fixed.to_full
        )
        return View(fixed, warped)


@dataclass(frozen=True, eq=False)
class View:
    """The fixed image, and the moving one resampled onto its grid."""

    fixed: Level
    moving: Level

    @cached_property
    def both(self) -> Mask:
        return self.fixed.mask & self.moving.mask

    @cached_property
    def pixel(self) -> float:
        """The width of the grid's pixels, in fixed pixels."""
        return float(np.sqrt(np.linalg.det(self.fixed.to_full)))


def _ratio(pair: Pair, current: Map) -> float:
    return pair.fixed.extent * current.scale / max(pair.moving.extent, 1)


def _probes(pair: Pair, current: Map, low: Points, high: Points) -> Points:
    points = low + (high - low) / PROBES * lattice([np.arange(PROBES) + 0.5] * 2)
    return points[_within(pair.fixed, points) & _within(pair.moving, current(points))]


def _oblong(pyramid: Pyramid) -> float:
    return max(pyramid.geometry.size) / min(pyramid.geometry.size)


def _within(pyramid: Pyramid, points: Points) -> Mask:
    to_mask = resizing_matrix(pyramid.geometry.size, pyramid.mask.shape[::-1])
    return sample_mask(pyramid.mask, apply_matrix(to_mask, points).T[:, None].astype(np.float32))[0]
