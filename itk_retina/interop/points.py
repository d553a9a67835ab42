"""Points in any tool's file: a table, elastix's point files or Slicer's markups.

In memory points are always pixels of an image. Files that hold physical positions need its `Geometry`.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from itk_retina._util.atomic import write_text
from itk_retina._util.types import PathLike, Points, SideName
from itk_retina.error_field import rounded_up
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.interop.elastix import points as elastix
from itk_retina.interop.slicer import markups
from itk_retina.io.point_table import ERROR, OUTSIDE
from itk_retina.io.points import PointSet, check_points, tabled_points, write_point_table
from itk_retina.io.tables import read_text

POINT_SUFFIXES = (".csv", ".tsv", ".txt", ".pts", ".json", ".fcsv")
# What an earlier carrying added to a description.
_OWN_NOTES = re.compile(rf"(^|; )({OUTSIDE}|{ERROR})=[^;]*")


def read_points(
    path: PathLike, geometry: Geometry | None = None, *, side: SideName | None = None
) -> PointSet:
    """Read points as pixels of the image with this `geometry`; without one, a pixel is a unit.

    `side` says which half to take if the file holds pairs of landmarks.
    """
    path, geometry = Path(path), geometry and geometry.in_itk
    text = read_text(path)
    if path.suffix.lower() in (".json", ".fcsv"):
        placed = markups.parse(text, path)
        check_points(placed.points, None, path)
        descriptions = tuple(_OWN_NOTES.sub("", each) for each in placed.descriptions)
        found = replace(
            placed, points=markups.to_pixels(placed.points, geometry, path), descriptions=descriptions
        )
    elif parsed := elastix.parse(text, path):
        points, physical = parsed
        check_points(points, None, path)
        found = PointSet(_from_physical(points, geometry, path) if physical else points)
    else:
        found = tabled_points(text, path, side)
    check_points(found.points, geometry, path)
    return found


def write_points(path: PathLike, points: PointSet | Points, geometry: Geometry | None = None) -> None:
    """Write pixels of the image with this `geometry`, in the format that the suffix names.

    ".csv" holds pixels; ".mrk.json", ".fcsv" and elastix's ".txt" or ".pts" hold physical positions. Errors
    and flags go in columns, or in Slicer's descriptions; elastix's files have no place for them.
    """
    path, geometry = Path(path), geometry and geometry.in_itk
    given = points if isinstance(points, PointSet) else PointSet(np.asarray(points, dtype=np.float64))
    pixels, suffix = given.points, path.suffix.lower()
    # Only a table can say that a carried point has no position.
    check_points(
        np.nan_to_num(pixels) if suffix == ".csv" and given.outside is not None else pixels, geometry, path
    )
    if suffix == ".csv":
        write_point_table(path, given)
        return
    if suffix in (".json", ".fcsv"):
        positions = markups.to_positions(pixels, geometry)
        labels = given.labels or tuple(str(number + 1) for number in range(len(pixels)))
        notes = _notes(given)
        text = (
            markups.as_json(positions, labels, notes, given.closed)
            if suffix == ".json"
            else markups.as_fcsv(positions, labels, notes)
        )
    elif suffix in (".txt", ".pts"):
        text = elastix.as_text(geometry.to_physical(pixels) if geometry else pixels)
    else:
        raise InputError(f"{path}: cannot write points under this suffix; use .csv, .mrk.json, .fcsv or .txt")
    write_text(text, path)


def _notes(given: PointSet) -> list[str]:
    parts = [given.descriptions or [""] * len(given.points)]
    if given.outside is not None:
        parts.append([f"{OUTSIDE}=1" * bool(flag) for flag in given.outside])
    if given.errors_px is not None:
        parts.append([f"{ERROR}={radius:g}" for radius in rounded_up(given.errors_px)])
    return ["; ".join(filter(None, own)) for own in zip(*parts, strict=True)]


def _from_physical(physical: Points, geometry: Geometry | None, path: Path) -> Points:
    if geometry and geometry.ndim == 2 and physical.shape[-1] == 3:
        return markups.to_pixels(physical, geometry, path)
    check_points(physical, geometry, path)
    return geometry.to_pixels(physical) if geometry else physical
