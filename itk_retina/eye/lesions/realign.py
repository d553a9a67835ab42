"""The eye aligned again without its lesions: a fit that sees a margin move follows it, and hides growth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from shapely import MultiPolygon

from itk_retina._util.types import Mask
from itk_retina.eye.align import align
from itk_retina.eye.eye import Eye
from itk_retina.eye.lesions.carrying import carried, field_of, seen_by
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Placement
from itk_retina.io.regions.polygons import rings_of, united

# What is left out around a lesion, as a fraction of the field's width: its soft edge, and a grader's error.
MARGIN = 0.02
# With less than this fraction of its field left, an image has nothing to be aligned by.
MIN_LEFT = 0.05


@dataclass(frozen=True, eq=False)
class Realigned:
    """The `eye`, with the images in their order, and by image the zone that was `left_out`.

    It is not `clean` if nothing was left out after all, since too little would have remained.
    """

    eye: Eye
    left_out: Mapping[int, MultiPolygon]
    clean: bool = True


def without_lesions(eye: Eye, lesions: Mapping[int, MultiPolygon], progress: bool | None) -> Realigned:
    """Every visit's lesion is left out of every image, since those without an outline show it too."""
    own = {image: _widened(region, eye.placements[image]) for image, region in lesions.items()}
    # A lesion may be why an image failed, so that one gets another chance.
    images = sorted({*eye.placed, *lesions})
    if len(images) < 2 or all(region.is_empty for region in own.values()):
        return Realigned(eye, {})
    everywhere = united(carried(own[i], eye.placements[i].to_canvas) for i in own if i in eye.placed)
    zones = {i: seen_by(eye.placements[i], everywhere) if i in eye.placed else own[i] for i in images}
    masks, exclude = zip(*(_masks(eye.placements[i], zones[i]) for i in images), strict=True)
    if any(
        out is not None and (mask & ~out).sum() < MIN_LEFT * mask.sum()
        for mask, out in zip(masks, exclude, strict=True)
    ):
        return Realigned(eye, {}, clean=False)
    again = align(
        [eye.placements[i].source.read() for i in images],
        reference=images.index(eye.reference),
        masks=masks,
        exclude=exclude,
        progress=progress,
    )
    needed = {eye.reference, *lesions}.intersection(eye.placed)
    if not needed <= {images[i] for i in again.placed}:
        return Realigned(eye, {}, clean=False)
    return Realigned(_in_place_of(eye, again, images), zones)


def _widened(region: MultiPolygon, placement: Placement) -> MultiPolygon:
    margin = MARGIN * np.sqrt(field_of(placement.outline).area)
    return united([region.simplify(margin / 10).buffer(margin, quad_segs=4)])


def _masks(placement: Placement, zone: MultiPolygon) -> tuple[Mask, Mask | None]:
    """The eye's own mask, and all that is now left out of it."""
    size = placement.source.geometry.size
    field = placement.outline.mask(size) if placement.outline.rings else np.ones(size[::-1], bool)
    out = Outline(size, tuple(rings_of(zone))).mask(size) | placement.excluded.mask(size)
    return field, out if out.any() else None


def _in_place_of(eye: Eye, again: Eye, images: list[int]) -> Eye:
    """The new alignment of some `images`, under the eye's own indices, sources and outlines."""
    placements = list(eye.placements)
    for image, new in zip(images, again.placements, strict=True):
        placements[image] = replace(placements[image], to_canvas=new.to_canvas, verdict=new.verdict)
    links = tuple(replace(link, fixed=images[link.fixed], moving=images[link.moving]) for link in again.links)
    return replace(eye, placements=tuple(placements), links=links)
