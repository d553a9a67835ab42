"""Where two images overlap under a transform, and both of them on one working grid there, in 2D and 3D."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.features.broad import BROAD_SIZE, Broad
from itk_retina.features.vessels import MARGIN_PX
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import erode, resize, resize_mask, resizing_matrix
from itk_retina.stages.pair import Pair
from itk_retina.transforms import Map, Spherical, Transform
from itk_retina.transforms.base import LATTICE_STEP
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import bounds, lattice, over_box
from itk_retina.transforms.map import last_displacement

# Points that are spread over the fixed image to find the overlap, and how many of them must fall in it: for
# two retinal fields of view, and for any anatomy, which may be a thin slab.
PROBES, MIN_PROBES = 1024, 64
FINE_PROBES, MIN_FINE_PROBES = 4096, 32
MIN_SIDE_PX = 4
# A nonlinear transform may take the moving image this fraction of its width past where its affine part does.
NONLINEAR_REACH = 0.15
# A map that makes one field of view this many times as wide as the other has collapsed.
MAX_RATIO = 50
# A grid of a given size has fewer pixels, by this power, as the overlap narrows: it holds fewer vessels.
NARROWING = 0.35
# An image over this many times as wide as the other is a wide field. Only so many of the other's widths
# count, about an ordinary field, since that is what grids and filters are sized for.
NARROW_RATIO, ORDINARY_RATIO = 5.6, 2.8
# An ordinary photograph covers far less than this fraction of a wide field's width.
SHARED = 0.5
# For its width, a wide field's vessels are at most this fraction as thick as an ordinary field's.
WIDE_VESSELS = 0.5
# Past the coarser image's own pixels there is nothing more to see, but small images still need a grid.
MAX_ENLARGEMENT = 1.25
MIN_SIZE = 96
# The moving level of an optimiser reaches this many of its pixels past the overlap, so that the map can move.
ROOM_PX = 12


@dataclass(frozen=True, eq=False)
class Overlap:
    """Where both masks are, under `map`: a box of fixed pixels, and the side of a square of equal area."""

    pair: Pair
    map: Transform
    low: Points
    high: Points
    extent: float

    @classmethod
    def of(cls, pair: Pair, current: Transform) -> "Overlap | None":
        """Of a retinal pair. None if the fields of view barely meet, or the map has collapsed."""
        if not np.isfinite(current.affine).all():
            return None
        if not 1 / MAX_RATIO < pair.fixed.extent * current.scale / max(pair.moving.extent, 1) < MAX_RATIO:
            return None
        return cls._probed(pair, current, PROBES, MIN_PROBES, MIN_SIDE_PX)

    @classmethod
    def finely(cls, pair: Pair, current: Transform) -> "Overlap | None":
        """Of any anatomy, at any ratio of sizes. None if the images barely meet."""
        return cls._probed(pair, current, FINE_PROBES, MIN_FINE_PROBES, 0)

    @classmethod
    def _probed(
        cls, pair: Pair, current: Transform, probes: int, least: int, side: float
    ) -> "Overlap | None":
        reach = bounds(apply_matrix(np.linalg.inv(current.affine), over_box(*pair.moving.bounds, 2)))
        margin = 0 if current.is_linear else NONLINEAR_REACH * (reach[1] - reach[0])
        low = np.maximum(reach[0] - margin, pair.fixed.bounds[0])
        high = np.minimum(reach[1] + margin, pair.fixed.bounds[1])
        if not (high - low > side).all():
            return None
        points, places, step = _probes(pair, current, low, high, probes)
        if len(points) < least:
            return None
        first, last = bounds(points)
        low, high = np.maximum(first - step, low), np.minimum(last + step, high)
        found = cls(pair, current, low, high, float((len(points) * step.prod()) ** (1 / len(step))))
        if probes == PROBES and len(points) > PROBES / 2:  # about as many as its own box would give
            vars(found)["_sample"] = points, places
        return found

    @property
    def points(self) -> Points:
        """Fixed pixels, spread evenly over the overlap."""
        return self._sample[0]

    @property
    def places(self) -> Points:
        """The moving pixels that `points` map to."""
        return self._sample[1]

    @cached_property
    def _sample(self) -> tuple[Points, Points]:
        return _probes(self.pair, self.map, self.low, self.high, PROBES)[:2]

    def distances(self, other: Transform) -> Array:
        """How far from their `places` another map puts the `points`, in moving pixels."""
        return np.linalg.norm(other(self.points) - self.places, axis=1)

    @property
    def moving_extent(self) -> float:
        """`extent` in moving pixels."""
        return self.extent * self.map.scale

    @property
    def nearest_affine(self) -> Map:
        return Map(fit_linear("affine", self.points, self.places))

    @property
    def fraction(self) -> float:
        """Of the smaller field of view's area."""
        return min((self.extent / min(self._extents)) ** 2, 1.0)

    @property
    def relative_width(self) -> float:
        """The overlap's width as a fraction of the wider field of view's."""
        return self.extent / self._wider

    @property
    def ratio(self) -> float:
        """How many times as wide as the other one field of view is."""
        return max(self._extents) / min(self._extents)

    @property
    def is_wide(self) -> bool:
        """Whether wide fields share much of their width. A change of gaze shows that they are wide."""
        fields = self.pair.wide or last_displacement(self.map, Spherical) is not None
        return fields and self.relative_width > SHARED

    def broad(self, view: "View") -> tuple[Broad, Broad]:
        """Of each image of a view."""
        shrink = self._wider * (WIDE_VESSELS if self.is_wide else 1) / BROAD_SIZE / view.pixel
        return Broad(view.fixed, shrink), Broad(view.moving, shrink)

    @property
    def _wider(self) -> float:
        return ORDINARY_RATIO * min(self._extents) if self.ratio > NARROW_RATIO else max(self._extents)

    @property
    def _extents(self) -> tuple[float, float]:
        return self.pair.fixed.extent, self.pair.moving.extent / self.map.scale

    @cached_property
    def jacobian(self) -> Array:
        """The map's about the middle of the overlap, by a median, since a row may jump just there."""
        return np.median(self.map.jacobian(np.linspace(self.low, self.high, 11)[3:8]), axis=0)

    def shrink(self, size: float) -> float:
        """Fixed pixels to one of a grid that would have `size` pixels across the wider field of view."""
        finest = max(1, 1 / self.map.scale) / MAX_ENLARGEMENT
        return max(self.extent / (size * self.relative_width**NARROWING), min(finest, self.extent / MIN_SIZE))

    def view(self, size: float, margin: int = 0) -> "View":
        """Both images on the grid that `shrink` describes, with a margin of its pixels."""
        shrink = self.shrink(size)
        box = self.low - margin * shrink, self.high + margin * shrink
        # The grid's pixels are square in whichever image is less likely to be stretched: the squarer one.
        stretch = np.linalg.norm(self.jacobian, axis=0) / self.map.scale
        squarer = _aspect_ratio(self.pair.fixed) > _aspect_ratio(self.pair.moving)
        fixed = self.pair.fixed.level(shrink / stretch if squarer else shrink, box)
        factors = np.linalg.norm(self.jacobian @ fixed.to_full[:-1, :-1], axis=1)
        moving = level_around(self.pair.moving, self.map(over_box(*box, 3)), factors)
        return View.of(fixed, moving, self.map, step=16)

    def levels(self, shrink: float) -> tuple[Level, Level]:
        """Each image on its own grid around the overlap, with pixels `shrink` times the finest fixed spacing.

        No axis of either is enlarged.
        """
        wanted, factors = self.pair.shrink_factors(self.map, shrink)
        reach = self.map(over_box(self.low, self.high, 3))
        # The features of a thin slab need a few planes, however coarse the level.
        most = np.maximum((self.high - self.low + 1) / 8, 1)
        return (
            self.pair.fixed.level(np.clip(wanted, 1, most).tolist(), (self.low, self.high)),
            level_around(self.pair.moving, reach, np.maximum(factors, 1), ROOM_PX),
        )


@dataclass(frozen=True, eq=False)
class View:
    """The fixed image, and the moving one resampled onto its grid."""

    fixed: Level
    moving: Level

    @classmethod
    def of(cls, fixed: Level, moving: Level, transform: Transform, step: int = LATTICE_STEP) -> Self:
        """From a level of each, and the transform between the full images; `step` is as for `on_grid`."""
        coordinates = transform.between(fixed.to_full, moving.from_full).on_grid(fixed.size, step)
        return cls(fixed, moving.sampled(coordinates, fixed.to_full))

    @cached_property
    def both(self) -> Mask:
        return self.fixed.mask & self.moving.mask

    @cached_property
    def core(self) -> Mask:
        """The overlap, less the margin in which the vessel filters see the edge of a mask."""
        return erode(self.both, MARGIN_PX + 1, border=True)

    @property
    def pixel(self) -> float:
        """The width of the grid's pixels, in fixed pixels."""
        return Map(self.fixed.to_full).scale


def level_around(image: Pyramid, points: Points, factors: Array, room_px: int = 2) -> Level:
    """The level with these shrink factors that holds the points, and some of its pixels beyond them."""
    low, high = bounds(points)
    return image.level(factors.tolist(), (low - room_px * factors, high + room_px * factors))


def supersampled(fine: Level, to_full: Array, size: Sequence[int]) -> Level:
    """A finer level on a grid of this size, by way of one twice as fine, which blurs every rotation alike."""
    double = [2 * count for count in size]
    onto = fine.from_full @ to_full @ resizing_matrix(double, size)
    seen = fine.sampled(Map(onto).on_grid(double), to_full)
    return Level(resize(seen.pixels, size), resize_mask(seen.mask, size), to_full)


def _probes(
    pair: Pair, current: Transform, low: Points, high: Points, count: int
) -> tuple[Points, Points, Array]:
    """The centres of about `count` cells of a box that lie in both masks, their places, and a cell's size."""
    cells = round(count ** (1 / len(low)))
    step = (high - low) / cells
    points = low + step * lattice([np.arange(cells) + 0.5] * len(low))
    places = current(points)
    both = pair.in_both(points, places)
    return points[both], places[both], step


def _aspect_ratio(image: Pyramid) -> float:
    return max(image.geometry.size) / min(image.geometry.size)
