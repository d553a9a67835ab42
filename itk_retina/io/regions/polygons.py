"""A region as polygons with holes, in pixels: (0, 0) is the centre of the first."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import shapely
from shapely import MultiPolygon

from itk_retina._util.types import Mask, Points

# Drawing programs count from the first pixel's corner, which lies this far before its centre.
CORNER_PX = 0.5
# No image is this large, and polygons cannot be cut reliably where numbers overflow.
MAX_COORDINATE = 1e7
# A ring that covers less than this fraction of all that it surrounds is under a fifth of its radius wide.
MIN_FILLED = 1 / 3


def areas_of(shape: shapely.Geometry) -> MultiPolygon:
    """Without the lines and points that cutting and mending leave."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return MultiPolygon([part for part in parts if part.area > 0])


def united(regions: Iterable[shapely.Geometry]) -> MultiPolygon:
    return areas_of(shapely.union_all(list(regions)))


def enclosed(rings: Iterable[Points]) -> MultiPolygon:
    """What an odd number of closed curves surround. They may cross themselves, as freehand ones do.

    Raises:
        ValueError: for a coordinate that is no pixel's.
    """
    rings = [ring for ring in rings if len(ring) > 2]
    if not all((np.abs(ring) < MAX_COORDINATE).all() for ring in rings):
        raise ValueError("a coordinate is no number of pixels")
    insides = (areas_of(shapely.make_valid(shapely.Polygon(ring))) for ring in rings)
    return areas_of(reduce(shapely.symmetric_difference, insides, MultiPolygon()))


def of_mask(mask: Mask) -> MultiPolygon:
    """Along the edges of its pixels, so that the area is their count."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    top, left, right = rows[::2] - CORNER_PX, columns[::2] - CORNER_PX, columns[1::2] - CORNER_PX
    return united(shapely.box(left, top, right, top + 1))


def is_unfilled(region: MultiPolygon) -> bool:
    """Whether a part of it is a thin ring, as a pen leaves. That may have gaps of a pixel."""
    rings = (part for part in areas_of(region.buffer(1, join_style="bevel")).geoms if part.interiors)
    filled = (shapely.Polygon(ring.exterior) for ring in rings)
    return any(region.intersection(each).area < MIN_FILLED * each.area for each in filled)


def rings_of(region: shapely.Geometry) -> list[Points]:
    """Every margin, outer or of a hole. Each ends with its first point."""
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(region))]
