"""Points in files: CSV, plain columns of numbers as in FIRE, elastix point files and Slicer's markups.

In memory points are always pixels of an image. Files that hold physical positions need its `Geometry`.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from itk_retina.arrays import Points
from itk_retina.atomic import replacing
from itk_retina.errors import InputError
from itk_retina.files import markups
from itk_retina.files.tables import Table, parse_table, read_text, rows_under, write_table
from itk_retina.images.geometry import Geometry
from itk_retina.result import SIDES

POINT_SUFFIXES = (".csv", ".tsv", ".txt", ".pts", ".json", ".fcsv")
_LABEL_COLUMNS = ("label", "name", "id")


@dataclass(frozen=True, eq=False)
class PointSet:
    """Pixels as (N, 2) or (N, 3), a label for each or none at all, and whether they form a closed curve."""

    points: Points
    labels: tuple[str, ...] = ()
    closed: bool = False


def read_points(
    path: str | os.PathLike[str],
    geometry: Geometry | None = None,
    *,
    side: Literal["fixed", "moving"] | None = None,
) -> PointSet:
    """Read points as pixels of the image with this `geometry`; without one, a pixel is a unit.

    `side` says which half to take if the file holds pairs of landmarks.
    """
    path = Path(path)
    text = read_text(path)
    if path.suffix.lower() in (".json", ".fcsv"):
        positions, labels, closed = markups.parse(text, path)
        found = PointSet(markups.to_pixels(positions, geometry, path), labels, closed)
    elif kind := re.match(r"\s*(index|point)\s+(\d{1,9})[ \t]*\n", text, re.IGNORECASE):
        found = PointSet(_elastix_points(text, kind, geometry, path))
    elif "OutputPoint" in text and text.startswith("Point"):
        found = PointSet(_from_physical(_transformix_points(text, path), geometry, path))
    else:
        found = _tabled_points(text, path, side)
    _check(found.points, geometry, path)
    return found


def read_landmarks(path: str | os.PathLike[str]) -> tuple[Points, Points]:
    """Read matching pixels of the fixed and the moving image.

    The file has the columns fixed_x, fixed_y, moving_x, moving_y (and fixed_z, moving_z for volumes), or is
    bare numbers in that order, as FIRE's control points are.
    """
    path = Path(path)
    pairs = _landmarks(read_text(path), path)
    if pairs is None:
        raise InputError(f"{path}: expected the columns fixed_x, fixed_y, moving_x, moving_y")
    _check(pairs[0].points, None, path)
    return pairs[0].points, pairs[1].points


def write_points(
    path: str | os.PathLike[str], points: PointSet | Points, geometry: Geometry | None = None
) -> None:
    """Write pixels of the image with this `geometry`, in the format that the suffix names.

    ".csv" holds pixels; ".mrk.json", ".fcsv" and elastix's ".txt" or ".pts" hold physical positions.
    """
    path = Path(path)
    given = points if isinstance(points, PointSet) else PointSet(np.asarray(points, dtype=np.float64))
    pixels, suffix = given.points, path.suffix.lower()
    _check(pixels, geometry, path)
    if suffix == ".csv":
        columns, rows = [*"xyz"[: pixels.shape[1]]], pixels.round(6).tolist()
        if given.labels:
            columns = [*columns, "label"]
            rows = [[*row, label] for row, label in zip(rows, given.labels, strict=True)]
        write_table(path, columns, rows)
        return
    if suffix in (".json", ".fcsv"):
        positions = markups.to_positions(pixels, geometry)
        labels = given.labels or tuple(str(number + 1) for number in range(len(pixels)))
        text = (
            markups.as_json(positions, labels, given.closed)
            if suffix == ".json"
            else markups.as_fcsv(positions, labels)
        )
    elif suffix in (".txt", ".pts"):
        physical = geometry.to_physical(pixels) if geometry else pixels
        text = f"point\n{len(pixels)}\n" + "".join(
            " ".join(map(repr, row)) + "\n" for row in physical.tolist()
        )
    else:
        raise InputError(f"{path}: cannot write points under this suffix; use .csv, .mrk.json, .fcsv or .txt")
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")


def write_landmarks(path: str | os.PathLike[str], fixed: Points, moving: Points) -> None:
    """Write matching pixels as the CSV file that `read_landmarks` reads."""
    columns = [f"{side}_{axis}" for side in SIDES for axis in "xyz"[: fixed.shape[1]]]
    write_table(path, columns, np.hstack([fixed, moving]).round(6).tolist())


def _check(points: Points, geometry: Geometry | None, path: Path) -> None:
    if not points.size:
        raise InputError(f"{path}: there are no points")
    if points.ndim != 2 or points.shape[1] not in ((geometry.ndim,) if geometry else (2, 3)):
        wanted = geometry.ndim if geometry else "2 or 3"
        raise InputError(f"{path}: the points have {points.shape[-1]} coordinates, where {wanted} are needed")
    if not np.isfinite(points).all():
        raise InputError(
            f"{path}: point {np.isfinite(points).all(axis=1).argmin() + 1} is not a finite position"
        )


def _tabled_points(text: str, path: Path, side: str | None) -> PointSet:
    for unit in ("", "_px"):
        if table := parse_table(text, path, ["x" + unit, "y" + unit]):
            return _columns(table, [axis + unit for axis in "xyz" if table.has(axis + unit)])
    if pairs := _landmarks(text, path):
        if side is None:
            raise InputError(f"{path}: holds pairs of landmarks; give points of one image, as columns x, y")
        return pairs[SIDES.index(side)]
    bare = _bare_numbers(text, path)
    if bare is None:
        raise InputError(f"{path}: found no header row with the columns x, y (in pixels); add one")
    return PointSet(bare)


def _landmarks(text: str, path: Path) -> list[PointSet] | None:
    if table := parse_table(text, path, [f"{side}_{axis}" for side in SIDES for axis in "xy"]):
        axes = "xyz" if table.has("fixed_z") or table.has("moving_z") else "xy"
        return [_columns(table, [f"{side}_{axis}" for axis in axes]) for side in SIDES]
    bare = _bare_numbers(text, path)
    if bare is None or bare.shape[1] not in (4, 6):
        return None
    return [PointSet(half) for half in np.hsplit(bare, 2)]


def _columns(table: Table, columns: Sequence[str]) -> PointSet:
    points = np.array([[row.number(column) for column in columns] for row in table.rows])
    label = next(filter(table.has, _LABEL_COLUMNS), None)
    return PointSet(points, tuple(row.get(label) for row in table.rows) if label else ())


def _bare_numbers(text: str, path: Path, first_line: int = 1) -> Points | None:
    """Columns of numbers with no header; None if the text begins with anything else."""
    lines = ["" if line.lstrip().startswith("#") else line.strip() for line in text.split("\n")]
    first = next(filter(None, lines), "")
    if not re.fullmatch(r"[-+.,;\"\d\seE]+", first):
        return None
    if ";" in first:
        delimiter = ";"
    elif re.search(r"\d\s+[-+.\d]", first) or "," not in first:
        delimiter, lines = " ", [" ".join(line.split()) for line in lines]
        first = " ".join(first.split())
    else:
        delimiter = ","
    columns = [f"column {number + 1}" for number in range(first.rstrip(delimiter).count(delimiter) + 1)]
    return (
        _columns(rows_under(columns, lines, path, delimiter, first_line), columns).points
        if first.strip(',;"')
        else None
    )


def _elastix_points(text: str, head: re.Match[Any], geometry: Geometry | None, path: Path) -> Points:
    points = _bare_numbers(text[head.end() :], path, first_line=head[0].count("\n") + 1)
    if points is None or len(points) != int(head[2]):
        raise InputError(
            f"{path}: announces {head[2]} points but holds {0 if points is None else len(points)}"
        )
    return points if head[1].lower() == "index" else _from_physical(points, geometry, path)


def _transformix_points(text: str, path: Path) -> Points:
    found = [re.search(r"OutputPoint = \[([^]]*)]|$", line)[1] or "" for line in text.strip().split("\n")]  # type: ignore[index]
    points = _bare_numbers("\n".join(found), path) if all(found) else None
    if points is None:
        raise InputError(f"{path}: a line has no OutputPoint; is transformix's file cut off?")
    return points


def _from_physical(physical: Points, geometry: Geometry | None, path: Path) -> Points:
    if geometry and geometry.ndim == 2 and physical.shape[-1] == 3:
        return markups.to_pixels(physical, geometry, path)
    _check(physical, geometry, path)
    return geometry.to_pixels(physical) if geometry else physical
