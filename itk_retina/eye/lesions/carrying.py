"""Regions under a map, and an image's field as a region."""

import shapely
from shapely import MultiPolygon

from itk_retina.anatomy.scale.eye_scale import SIDE_PX
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Placement
from itk_retina.io.regions.polygons import areas_of
from itk_retina.transforms import Transform


def carried(region: shapely.Geometry, transform: Transform) -> MultiPolygon:
    """Where the map has no answer, as an inverse may not far from its image, its affine part stands in."""
    if region.is_empty:
        return MultiPolygon()
    moved = shapely.transform(shapely.segmentize(region, SIDE_PX), transform.or_affine)
    return areas_of(shapely.make_valid(moved, method="structure"))


def field_of(outline: Outline) -> shapely.Polygon:
    """Its hull, since a dark lesion can pass for the surround, and a user's mask may leave the lesion out."""
    return shapely.Polygon(outline.hull)


def seen_by(placement: Placement, on_canvas: shapely.Geometry) -> MultiPolygon:
    """The part of a region of the canvas that lies in an image's field, in that image's pixels."""
    field = carried(field_of(placement.outline), placement.to_canvas)
    return carried(areas_of(on_canvas.intersection(field)), placement.to_canvas.inverse)
