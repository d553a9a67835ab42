"""Any region that a user gives for an image."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import MultiPolygon

from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.lying_on import size_of
from itk_retina.io.regions import geojson, imagej
from itk_retina.io.regions.painted import read_painted
from itk_retina.io.regions.polygons import CORNER_PX, areas_of, united

# A drawing may stray over the image's edge. With less than this fraction on it, it is another image's.
MIN_INSIDE = 0.5


def is_geojson(given: Any) -> bool:
    """A file of it, the same in memory, or an object that can give it, as Shapely's do."""
    if isinstance(given, str | os.PathLike):
        return Path(given).suffix.lower() in geojson.SUFFIXES
    first = given[0] if isinstance(given, list) and given else given
    return (isinstance(first, Mapping) and "type" in first) or hasattr(given, "__geo_interface__")


def features_in(given: Any, called: str) -> list[geojson.Feature]:
    if isinstance(given, str | os.PathLike):
        return geojson.read_features(given)
    return geojson.as_features(getattr(given, "__geo_interface__", given), called)


def read_regions(given: Any, grid: Geometry, called: str, other: str) -> list[MultiPolygon]:
    """Each region of a mask or of ImageJ's selections. `called` names them, and `other` their image."""
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in imagej.SUFFIXES:
        return imagej.read_rois(Path(given))
    return [read_painted(given, grid, called, other)]


def on_grid(regions: Sequence[MultiPolygon], grid: Geometry, called: str, other: str) -> MultiPolygon:
    """Their union, as far as it lies on the image."""
    whole = united(regions)
    inside = areas_of(
        whole.intersection(shapely.box(-CORNER_PX, -CORNER_PX, *np.subtract(grid.size, CORNER_PX)))
    )
    if inside.area < MIN_INSIDE * whole.area:
        raise InputError(
            f"{called}: lies mostly outside {other}, which is {size_of(grid)} pixels; "
            "give the outline that was drawn on that image, in its pixels"
        )
    if 0 < inside.area < 0.5:
        raise InputError(f"{called}: encloses less than a pixel; give it in the pixels of {other}")
    return inside
