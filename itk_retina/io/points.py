"""Points as tables of pixels: CSV, or plain columns of numbers as in FIRE."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from itk_retina._util.types import SIDES, Array, PathLike, Points
from itk_retina.error_field import rounded_up
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.io.tables import Table, parse_table, read_text, rows_under, write_table

_LABEL_COLUMNS = ("label", "name", "id")


@dataclass(frozen=True, eq=False)
class PointSet:
    """Pixels as (N, 2) or (N, 3), a label for each or none at all, and whether they form a closed curve.

    Points that a result has carried have their `errors_px`, which are written but never read.
    """

    points: Points
    labels: tuple[str, ...] = ()
    closed: bool = False
    errors_px: Array | None = None


def read_landmarks(path: PathLike) -> tuple[Points, Points]:
    """Read matching pixels of the fixed and the moving image.

    The file has the columns fixed_x, fixed_y, moving_x, moving_y (and fixed_z, moving_z for volumes), or is
    bare numbers in that order, as FIRE's control points are.
    """
    path = Path(path)
    pairs = _landmarks(read_text(path), path)
    if pairs is None:
        raise InputError(f"{path}: expected the columns fixed_x, fixed_y, moving_x, moving_y")
    check_points(pairs[0].points, None, path)
    return pairs[0].points, pairs[1].points


def write_landmarks(path: PathLike, fixed: Points, moving: Points) -> None:
    """Write matching pixels as the CSV file that `read_landmarks` reads."""
    columns = [f"{side}_{axis}" for side in SIDES for axis in "xyz"[: fixed.shape[1]]]
    write_table(path, columns, np.hstack([fixed, moving]).round(6).tolist())


def check_points(points: Points, geometry: Geometry | None, path: Path) -> None:
    if not points.size:
        raise InputError(f"{path}: there are no points")
    if points.ndim != 2 or points.shape[1] not in ((geometry.ndim,) if geometry else (2, 3)):
        wanted = geometry.ndim if geometry else "2 or 3"
        raise InputError(f"{path}: the points have {points.shape[-1]} coordinates, where {wanted} are needed")
    if not np.isfinite(points).all():
        raise InputError(
            f"{path}: point {np.isfinite(points).all(axis=1).argmin() + 1} is not a finite position"
        )


def tabled_points(text: str, path: Path, side: str | None) -> PointSet:
    for unit in ("", "_px"):
        if table := parse_table(text, path, ["x" + unit, "y" + unit]):
            return _columns(table, [axis + unit for axis in "xyz" if table.has(axis + unit)])
    if pairs := _landmarks(text, path):
        if side is None:
            raise InputError(f"{path}: holds pairs of landmarks; give points of one image, as columns x, y")
        return pairs[SIDES.index(side)]
    bare = bare_numbers(text, path)
    if bare is None:
        raise InputError(f"{path}: found no header row with the columns x, y (in pixels); add one")
    return PointSet(bare)


def _landmarks(text: str, path: Path) -> list[PointSet] | None:
    if table := parse_table(text, path, [f"{side}_{axis}" for side in SIDES for axis in "xy"]):
        axes = "xyz" if table.has("fixed_z") or table.has("moving_z") else "xy"
        return [_columns(table, [f"{side}_{axis}" for axis in axes]) for side in SIDES]
    bare = bare_numbers(text, path)
    if bare is None or bare.shape[1] not in (4, 6):
        return None
    return [PointSet(half) for half in np.hsplit(bare, 2)]


def _columns(table: Table, columns: Sequence[str]) -> PointSet:
    points = np.array([[row.number(column) for column in columns] for row in table.rows])
    label = next(filter(table.has, _LABEL_COLUMNS), None)
    return PointSet(points, tuple(row.get(label) for row in table.rows) if label else ())


def bare_numbers(text: str, path: Path, first_line: int = 1) -> Points | None:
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


def write_point_table(path: Path, given: PointSet) -> None:
    columns, rows = [*"xyz"[: given.points.shape[1]]], given.points.round(6).tolist()
    if given.labels:
        columns = [*columns, "label"]
        rows = [[*row, label] for row, label in zip(rows, given.labels, strict=True)]
    if given.errors_px is not None:
        columns = [*columns, "error_px"]
        rows = [
            [*row, radius] for row, radius in zip(rows, rounded_up(given.errors_px).tolist(), strict=True)
        ]
    write_table(path, columns, rows)
