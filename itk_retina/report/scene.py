"""What there is to look at in a result: two flat images, their edges, and how one lies on the other."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.anatomy.disc.scale import spacing_mm
from itk_retina.images.geometry import Geometry, apply_matrix
from itk_retina.images.image import Image
from itk_retina.report.imaged_field import FIELD_PX, imaged_field
from itk_retina.report.lettering import lines_of_text
from itk_retina.report.pictures import Picture
from itk_retina.transforms import Transform
from itk_retina.transforms.fit import affine_matrix
from itk_retina.transforms.lattice import bounds, over_box, whole_box
from itk_retina.verdict import Verdict

# The longer side of a whole image's picture, and of one that covers only the overlap.
WHOLE_PX = 1600
DETAIL_PX = 2048
# A second picture of the overlap is worth its bytes if it is this much finer than the whole one.
FINER = 1.2
# The moving image is resampled this much finer than its own pixels, so that it loses no sharpness.
OVERSAMPLING = 1.5
# Room around the overlap, as a fraction of its size.
MARGIN = 0.04
# A sliver of overlap is shown within at least this fraction of the smaller image.
LEAST_FOCUS = 0.4
# An image's edge has a corner at least this often round its length, so that it can curve with the map.
EDGE_POINTS = 96
# Under row motion each of its sides is cut into this many, so that it can jump with the rows.
EDGE_PARTS = 8


@dataclass(frozen=True, eq=False)
class Side:
    """One flat image, whose pictures show its imaged field and no text. Only a `retinal` one ends there.

    `matched` are its pixels at which the images agree. A `sliced` one is a volume's, and has no margin.
    """

    image: Image
    retinal: bool
    matched: Points = field(default_factory=lambda: np.empty((0, 2)))
    sliced: bool = False

    @property
    def geometry(self) -> Geometry:
        return self.image.geometry

    @property
    def box(self) -> Points:
        return whole_box(self.geometry.size)

    @cached_property
    def whole(self) -> Picture:
        return self.uncut_whole.only(self._field, self.text)

    def part(self, box: Points, longest: int) -> Picture:
        """The pixels within a box, shrunk if need be to `longest` a side."""
        return self._uncut.part(box, longest).only(self._field, self.text)

    @cached_property
    def _uncut(self) -> Picture:
        return Picture.of(self.image)

    @cached_property
    def uncut_whole(self) -> Picture:
        return self._uncut.part(self.box, WHOLE_PX)

    @cached_property
    def _field(self) -> Points | None:
        if self.sliced:
            return None
        small = self.uncut_whole.part(self.box, FIELD_PX)
        found = imaged_field(small.pixels, small.from_image(self.matched), retinal=self.retinal)
        return None if found is None else apply_matrix(small.to_image, found)

    @cached_property
    def text(self) -> list[Points]:
        """The box around each line of text."""
        picture = self.uncut_whole
        return [apply_matrix(picture.to_image, box) for box in lines_of_text(picture.pixels)]

    @cached_property
    def edge(self) -> Points:
        """The edge of the field of view, a convex polygon."""
        corners = self.box[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]
        if self.retinal and self._field is not None:
            corners = self._field
        along = np.append(0, np.cumsum(np.hypot(*(np.roll(corners, -1, axis=0) - corners).T)))
        places = np.union1d(along[:-1], np.linspace(0, along[-1], EDGE_POINTS, endpoint=False))
        return np.column_stack([np.interp(places, along[:-1], axis, period=along[-1]) for axis in corners.T])

    def pictures(self, box: Points) -> list[Picture]:
        """The whole image and then, where that adds detail, the part within a box."""
        shrunk = max(self.geometry.size) / max(self.whole.size)
        shown = np.ptp(np.clip(box, *self.box), axis=0).max()
        if shown < 1 or shrunk < FINER * max(shown / DETAIL_PX, 1):
            return [self.whole]
        return [self.whole, self.part(box, DETAIL_PX)]


@dataclass(frozen=True, eq=False)
class Scene:
    """`map` takes fixed pixels to moving ones, and `before` to those of the `unaligned` moving image.

    A 2D result is one scene. In a slice of a volume, `moving` is already aligned and `map` is the identity.
    """

    fixed: Side
    moving: Side
    map: Transform
    unaligned: Side
    before: Array
    name: str = ""
    # In a slice: the matrix from its pixels to the fixed volume's.
    to_volume: Array | None = None

    @cached_property
    def footprint(self) -> Points:
        """The edge of the moving field of view, in fixed pixels."""
        return carried_edge(self.moving.edge, self.map.inverse)

    @cached_property
    def overlap(self) -> Points | None:
        """The box around what both images show, in fixed pixels."""
        first, second = self.fixed.edge, self.footprint
        shared = np.vstack([first[_within(first, second)], second[_within(second, first)]])
        return bounds(shared) if len(shared) > 2 else None

    @cached_property
    def focus(self) -> Points:
        """The box to look at first: the overlap with some room, or both images if they do not meet."""
        if self.overlap is None:
            return bounds(np.vstack([self.fixed.edge, self.footprint]))
        smaller = np.minimum(np.ptp(self.fixed.edge, axis=0), np.ptp(self.footprint, axis=0))
        half = np.maximum(np.ptp(self.overlap, axis=0), LEAST_FOCUS * smaller) * (0.5 + MARGIN)
        return self.overlap.mean(axis=0) + np.array([-half, half])

    def focus_on(self, to_image: Transform) -> Points:
        """The box around the focus on the image that a map takes fixed pixels to."""
        return bounds(to_image(over_box(self.focus[0], self.focus[1], 9)))

    @cached_property
    def moving_pictures(self) -> list[Picture]:
        return self.moving.pictures(self.focus_on(self.map))

    def aligned_pictures(self) -> list[Picture]:
        """The moving image in the fixed one's pixels: all of it and then, if that adds detail, the focus."""
        reach = bounds(self.footprint)
        box = np.clip(self.focus, *reach)
        if self.overlap is None or np.ptp(reach, axis=0).max() < FINER * np.ptp(box, axis=0).max():
            source = self.moving.part(self.moving.box, DETAIL_PX)
            return [self._aligned(source, reach, DETAIL_PX)]
        whole, finest = self.moving_pictures[0], self.moving_pictures[-1]
        return [self._aligned(whole, reach, WHOLE_PX * 2 // 3), self._aligned(finest, box, DETAIL_PX)]

    def _aligned(self, source: Picture, box: Points, longest: int) -> Picture:
        density = np.linalg.norm((np.linalg.inv(source.to_image) @ self.map.affine)[:2, :2], axis=0)
        size = OVERSAMPLING * density * np.ptp(box, axis=0)
        size = np.maximum(size * min(longest / size.max(), 1), 2).astype(int).tolist()
        return source.seen_through(self.map, box, size)


def agreeing_places(verdict: Verdict) -> Points:
    """The fixed pixels at which the images agree."""
    return np.reshape([(each.x, each.y) for each in verdict.windows if each.agrees], (-1, 2))


def carried_edge(edge: Points, transform: Transform) -> Points:
    """Where a map takes a polygon; by its affine part, where it takes it nowhere."""
    if not transform.is_smooth:
        edge = np.linspace(edge, np.roll(edge, -1, axis=0), EDGE_PARTS, endpoint=False, axis=1).reshape(-1, 2)
    points = transform(edge)
    return np.where(np.isnan(points), apply_matrix(transform.affine, edge), points)


def centred(fixed: Geometry, moving: Geometry) -> Array:
    """The matrix that lays the images' centres together: to scale if both have one, and else to fit."""
    linear = moving.physical_to_pixels[:-1, :-1] @ fixed.pixels_to_physical[:-1, :-1]
    if not (spacing_mm(fixed) and spacing_mm(moving)):
        linear *= (moving.size / (np.abs(linear) @ fixed.size)).max()
    middles = [whole_box(geometry.size).mean(axis=0) for geometry in (fixed, moving)]
    return affine_matrix(linear, *middles)


def _within(points: Points, polygon: Points) -> Mask:
    outline = polygon.astype(np.float32)
    # A tolerance of half a pixel keeps the points of two edges that coincide.
    return np.array([cv2.pointPolygonTest(outline, point, True) > -0.5 for point in points.tolist()])
