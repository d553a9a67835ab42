"""The montage as a page may show it: the imaged fields alone, without their text, and each one's outline."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from itk_retina._util.types import Mask, Points
from itk_retina.eye.montage.compose import Montage, montage_of
from itk_retina.eye.outline import convex_hull
from itk_retina.eye.report.gallery import Shown, gallery_of
from itk_retina.images.image import Image
from itk_retina.images.resample import erode
from itk_retina.report.lettering import lines_of_text
from itk_retina.report.pictures import Picture, brightened
from itk_retina.report.scene import carried_edge
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.lattice import outline, whole_box

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

# An image may be blended in this far beyond its seams, as a fraction of the montage's longer side.
FEATHER = 0.03
# An outline keeps to its field's edge within this many of the picture's pixels.
OUTLINE_PX = 1.0


@dataclass(frozen=True, eq=False)
class Overview:
    """The montage's `picture` and its `edge`, the map onto it, and by index the fields' `outlines` there."""

    picture: Picture
    edge: Points
    from_canvas: Transform
    outlines: dict[int, Points]


def overview_of(
    eye: "Eye",
    gallery: dict[int, Shown],
    longest: int,
    montage: Montage | None = None,
    progress: bool | None = None,
) -> Overview:
    montage = montage or montage_of(eye, size=longest, progress=progress)
    whole = Picture.of(brightened(Image.from_array(montage.pixels)))
    shrunk = whole.part(whole.box, longest)
    from_canvas = Map(np.linalg.inv(shrunk.to_image) @ montage.from_canvas)
    # The nearest pixel's, since an index cannot be averaged.
    rows, columns = (
        ((np.arange(count) + 0.5) * length / count).astype(int)
        for count, length in zip(shrunk.pixels.shape[:2], montage.sources.shape, strict=True)
    )
    sources = montage.sources[np.ix_(rows, columns)]
    gallery = {index: gallery[index] for index in eye.placed if index in gallery}
    used = {*np.flatnonzero(np.bincount(sources[sources >= 0])).tolist(), *gallery}
    fields, text, outlines = np.zeros(sources.shape, bool), np.zeros(sources.shape, bool), {}
    for index, shown in _alike(eye, gallery, sorted(used), progress).items():
        to_picture = eye.placements[index].to_canvas.then(from_canvas)
        edge, own = carried_edge(shown.edge, to_picture), sources == index
        fields |= own & _filled(sources.shape, [edge])
        if shown.text:
            boxes = [_carried_box(box, to_picture) for box in shown.text]
            text |= _blended(own) & _filled(sources.shape, boxes)
        outlines[index] = _simplified(edge)
    picture = Picture(cv2.copyTo(shrunk.pixels, (fields & ~text).view(np.uint8)), whole_box(shrunk.size))
    return Overview(picture.only(None, lines_of_text(shrunk.pixels)), _edge(fields), from_canvas, outlines)


def _alike(
    eye: "Eye", gallery: dict[int, Shown], indices: list[int], progress: bool | None
) -> dict[int, Shown]:
    """A frame without a picture has its field and its text where the nearest of its size has them."""
    sizes = [each.source.geometry.size for each in eye.placements]
    known = {sizes[index] for index in gallery}
    lacking = {sizes[index]: index for index in indices if sizes[index] not in known}
    gallery = gallery | gallery_of(eye, [*lacking.values()], progress)
    return {
        index: gallery[min(gallery, key=lambda other: (sizes[other] != sizes[index], abs(other - index)))]
        for index in indices
    }


def _edge(mask: Mask) -> Points:
    """One polygon round all its parts, which comes back to its first point after each."""
    parts, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rings = [_simplified(part) for part in parts] or [np.zeros((1, 2))]
    return np.vstack([piece for ring in rings for piece in (ring, ring[:1], rings[0][:1])])


def _simplified(ring: Points) -> Points:
    return cv2.approxPolyDP(ring.astype(np.float32), OUTLINE_PX, closed=True)[:, 0].astype(float)


def _blended(own: Mask) -> Mask:
    return ~erode(~own, int(FEATHER * max(own.shape)))


def _carried_box(box: Points, to_picture: Transform) -> Points:
    return convex_hull(carried_edge(outline(box, 4), to_picture))


def _filled(shape: tuple[int, ...], polygons: list[Points]) -> Mask:
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [polygon.round().astype(np.int32)], 1)
    return mask.view(np.bool_)
