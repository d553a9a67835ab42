"""The eye aligned again without its lesions: a fit that sees a margin move follows it, and hides growth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import shapely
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

    Where too little retina would remain, its `extent` is only the lesions' "margins", or "nothing".
    """

    eye: Eye
    left_out: Mapping[int, MultiPolygon]
    extent: Literal["lesions", "margins", "nothing"] = "lesions"


def without_lesions(
    eye: Eye, lesions: Mapping[int, MultiPolygon], kept: Sequence[int], progress: bool | None
) -> Realigned:
    """Every visit's lesion is left out of every image, since those without an outline show it too.

    The reference, the images with a lesion and those to be `kept` do not lose their place.
    """
    # A lesion may be why an image failed, so that one gets another chance.
    images = sorted({*eye.placed, *lesions})
    if len(images) < 2 or all(region.is_empty for region in lesions.values()):
        return Realigned(eye, {})

    def on_canvas(margins: float) -> list[MultiPolygon]:
        placed = {i: eye.placements[i] for i in lesions if i in eye.placed}
        return [carried(_widened(lesions[i], each, margins), each.to_canvas) for i, each in placed.items()]

    def attempt(zone: shapely.Geometry, extent: Literal["lesions", "margins"]) -> Realigned | None:
        zones = {
            i: seen_by(eye.placements[i], zone)
            if i in eye.placed
            else _widened(lesions[i], eye.placements[i], 1)
            for i in images
        }
        again = _aligned_without(eye, zones, progress)
        needed = {eye.reference, *lesions, *kept}.intersection(eye.placed)
        return Realigned(again, zones, extent) if again and needed <= {*again.placed} else None

    everywhere = united(on_canvas(1))
    if found := attempt(everywhere, "lesions"):
        return found
    # What lies deep within the lesion at every visit has no margin that moves.
    core = united([shapely.intersection_all(on_canvas(-1))])
    found = None if core.is_empty else attempt(everywhere.difference(core), "margins")
    return found or Realigned(eye, {}, "nothing")


def _aligned_without(eye: Eye, zones: Mapping[int, MultiPolygon], progress: bool | None) -> Eye | None:
    images = list(zones)
    masks, exclude = zip(*(_masks(eye.placements[i], zones[i]) for i in images), strict=True)
    if any((mask & ~out).sum() < MIN_LEFT * mask.sum() for mask, out in zip(masks, exclude, strict=True)):
        return None
    again = align(
        [eye.placements[i].source.read() for i in images],
        reference=images.index(eye.reference),
        masks=masks,
        exclude=[out if out.any() else None for out in exclude],
        track=False,
        progress=progress,
    )
    return _in_place_of(eye, again, images)


def _widened(region: MultiPolygon, placement: Placement, margins: float) -> MultiPolygon:
    margin = MARGIN * np.sqrt(field_of(placement.outline).area)
    return united([region.simplify(margin / 10).buffer(margins * margin, quad_segs=4)])


def _masks(placement: Placement, zone: MultiPolygon) -> tuple[Mask, Mask]:
    """The eye's own mask, and all that is now left out of it."""
    size = placement.source.geometry.size
    field = placement.outline.mask(size) if placement.outline.rings else np.ones(size[::-1], bool)
    return field, Outline(size, tuple(rings_of(zone))).mask(size) | placement.excluded.mask(size)


def _in_place_of(eye: Eye, again: Eye, images: list[int]) -> Eye:
    """The new alignment of some `images`, under the eye's own indices, sources and outlines."""
    placements = list(eye.placements)
    for image, new in zip(images, again.placements, strict=True):
        placements[image] = replace(placements[image], to_canvas=new.to_canvas, verdict=new.verdict)
    links = tuple(replace(link, fixed=images[link.fixed], moving=images[link.moving]) for link in again.links)
    return replace(eye, placements=tuple(placements), links=links)
