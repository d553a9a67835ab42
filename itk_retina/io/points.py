"""Points as tables of pixels: CSV, or plain columns of numbers as in FIRE."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from itk_retina._util.types import SIDES, Array, Mask, PathLike, Points
from itk_retina.error_field import rounded_up
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.io.point_table import ERROR, LABEL_COLUMNS, OUTSIDE, PointTable, points_in
from itk_retina.io.tables import Table, parse_table, read_text, rows_under, write_table

# Far beyond any image, in pixels or in micrometres, and far short of where arithmetic overflows.
MAX_COORDINATE = 1e12
_PAIR_COLUMNS = [f"{side}_{axis}" for axis in "xyz" for side in SIDES]


@dataclass(frozen=True, eq=False)
class PointSet:
    """Pixels as (N, 2) or (N, 3), a label for each or none at all, and whether they form a closed curve.

    Attributes:
        errors_px, outside: of points that a result has carried; they are written but never read.
        descriptions, table: what else their file said of them, in Slicer's markups or in further columns.
    """

    points: Points
    labels: tuple[str, ...] = ()
    closed: bool = False
    errors_px: Array | None = None
    outside: Mask | None = None
    descriptions: tuple[str, ...] = ()
    table: PointTable | None = None


def read_landmarks(path: PathLike) -> tuple[Points, Points]:
    """Read matching pixels of the fixed and the moving image.

    The file has the columns fixed_x, fixed_y, moving_x, moving_y (and fixed_z, moving_z for volumes), or is
    bare numbers in that order, as FIRE's control points are.
    """
    path = Path(path)
    text = read_text(path)
    if (table := _pair_table(text, path) or _bare_table(text, path)) is None or not table.has("fixed_x"):
        raise InputError(f"{path}: expected the columns fixed_x, fixed_y, moving_x, moving_y")
    both, _ = points_in(table, [column for side in SIDES for column in _columns_of(table, side)])
    fixed, moving = np.hsplit(both, 2)
    for points in (fixed, moving):
        check_points(points, None, path)
    return fixed, moving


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
    if not (usable := (np.abs(points) < MAX_COORDINATE).all(axis=1)).all():
        raise InputError(f"{path}: point {usable.argmin() + 1} is not a finite position on any image")


def tabled_points(text: str, path: Path, side: str | None) -> PointSet:
    for unit in ("", "_px"):
        columns = [axis + unit for axis in "xyz"]
        if table := parse_table(text, path, columns[:2], [*columns, *LABEL_COLUMNS, OUTSIDE, ERROR]):
            return _point_set(table, [*filter(table.has, columns)])
    if (table := _pair_table(text, path) or _bare_table(text, path)) is None:
        raise InputError(f"{path}: found no header row with the columns x, y (in pixels); add one")
    if not table.has("fixed_x"):
        return _point_set(table, table.header)
    if side is None:
        raise InputError(f"{path}: holds pairs of landmarks; give points of one image, as columns x, y")
    return _point_set(table, _columns_of(table, side))


def _point_set(table: Table, columns: Sequence[str]) -> PointSet:
    points, cells = points_in(table, columns)
    return PointSet(points, cells.column("label"), table=cells)


def _pair_table(text: str, path: Path) -> Table | None:
    return parse_table(text, path, _PAIR_COLUMNS[:4], [*_PAIR_COLUMNS, *LABEL_COLUMNS])


def _columns_of(pairs: Table, side: str) -> list[str]:
    return [f"{side}_{axis}" for axis in ("xyz" if any(map(pairs.has, _PAIR_COLUMNS[4:])) else "xy")]


def bare_numbers(text: str, path: Path, first_line: int = 1) -> Points | None:
    """Columns of numbers with no header; None if the text begins with anything else."""
    table = _bare_table(text, path, first_line)
    return np.array([[*map(row.number, table.header)] for row in table.rows]) if table else None


def _bare_table(text: str, path: Path, first_line: int = 1) -> Table | None:
    """Under the header that so many columns imply."""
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
    count = first.rstrip(delimiter).count(delimiter) + 1
    if count in (4, 6):
        columns = [f"{side}_{axis}" for side in SIDES for axis in "xyz"[: count // 2]]
    else:
        columns = [*"xyz"[:count], *(f"column {number + 1}" for number in range(3, count))]
    return rows_under(columns, lines, path, delimiter, first_line) if first.strip(',;"') else None


def write_point_table(path: Path, given: PointSet) -> None:
    """The table that the points came from, if any, with their positions in place of its own."""
    # Six decimals always, since "123.456" may stand for thousands if another column has decimal commas.
    columns = {
        axis: [f"{value:.6f}" if np.isfinite(value) else "" for value in values]
        for axis, values in zip("xyz", given.points.T, strict=False)
    }
    if given.table is None:
        texts = {"label": given.labels, "description": given.descriptions if any(given.descriptions) else ()}
        columns |= {name: [*cells] for name, cells in texts.items() if cells}
    if given.outside is not None:
        columns[OUTSIDE] = [str(int(flag)) for flag in given.outside]
    if given.errors_px is not None:
        columns[ERROR] = [*map(str, rounded_up(given.errors_px).tolist())]
    table = given.table or PointTable.of_columns(columns)
    for name, cells in columns.items():
        table = table.with_column(name, cells)
    table.write(path)
