"""Points and regions as users give them, checked against the image that they lie on."""

import os
from typing import Any

import numpy as np
import shapely

from itk_retina._util.types import Points
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.errors import InputError
from itk_retina.images.lying_on import size_of
from itk_retina.interop.points import read_points
from itk_retina.io.regions.read import features_in, is_geojson, on_grid, read_regions

_POINT_FILES = (".csv", ".tsv", ".txt", ".pts", ".fcsv", ".mrk.json")


def pixels_on(given: Any, images: AlignedImages, image: int, least: int) -> Points:
    called, grid = "points", images.sources[image].geometry
    if isinstance(given, str | os.PathLike):
        called, given = str(given), read_points(given, grid).points
    try:
        pixels = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        pixels = np.empty(0)
    if pixels.ndim != 2 or pixels.shape[1] != 2 or len(pixels) < least:
        raise InputError(f"{called}: expected {least} or more pixels, as rows of x, y")
    if (outside := ~grid.contains(pixels, margin_px=0.5)).any():
        raise InputError(
            f"{called}: point {outside.argmax() + 1} lies outside {images.name(image)}, which is "
            f"{size_of(grid)} pixels; give pixels of that image, as x, y"
        )
    return pixels


def region_on(given: Any, images: AlignedImages, image: int) -> shapely.Geometry:
    grid, name = images.sources[image].geometry, images.name(image)
    is_file = isinstance(given, str | os.PathLike)
    called = str(given) if is_file else "region"
    is_corners = called.lower().endswith(_POINT_FILES) or getattr(given, "shape", ())[1:] == (2,)
    if is_geojson(given) and not is_corners:
        return on_grid([each.region for each in features_in(given, called)], grid, called, name)
    if not (is_corners or isinstance(given, list | tuple)):
        return on_grid(read_regions(given, grid, called, name), grid, called, name)
    polygon = shapely.Polygon(pixels_on(given, images, image, least=3))
    if not polygon.is_valid:
        raise InputError(
            f"{called}: crosses itself or encloses nothing; give its corners in order, once round"
        )
    return polygon
