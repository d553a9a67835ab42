"""A table of points with all its other cells, which go with the points wherever they are carried."""

import itertools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from itk_retina._util.types import Points
from itk_retina.errors import InputError
from itk_retina.io.tables import Row, Table, as_typed, column_key, is_total, may_be_total, write_table

LABEL_COLUMNS = ("label", "name", "id")
# What carrying says of each point. These are written anew each time.
OUTSIDE, ERROR = "outside_image", "error_px"
# As spreadsheets, R, pandas and MATLAB write a missing value.
_MISSING = re.compile(r"|#?n/?a|nan|null|none|[-.?\N{EN DASH}\N{EM DASH}]+", re.IGNORECASE)
# A spreadsheet may show a mean as a whole number.
_ROUNDING_PX = 0.5


@dataclass(frozen=True)
class PointTable:
    """The `rows` of text under a `header`, in which the points' own columns are x, y[, z] and label.

    Attributes:
        placed: for each point, the index of its row.
        unplaced_lines, total_lines: where the file had rows with no position, which are kept, and totals.
    """

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    placed: tuple[int, ...]
    unplaced_lines: tuple[int, ...] = ()
    total_lines: tuple[int, ...] = ()

    @classmethod
    def of_columns(cls, columns: Mapping[str, Sequence[str]]) -> Self:
        rows = tuple(zip(*columns.values(), strict=True))
        return cls(tuple(columns), rows, tuple(range(len(rows))))

    def column(self, name: str) -> tuple[str, ...]:
        """Each point's cell, or none if there is no such column."""
        at = self._index(name)
        return () if at is None else tuple(self.rows[index][at] for index in self.placed)

    @property
    def descriptions(self) -> tuple[str, ...]:
        """Each point's other cells as one text, for a format that has no columns."""
        own = {*map(column_key, ("x", "y", "z", "label", OUTSIDE, ERROR))}
        return tuple(
            "; ".join(
                f"{name}={cell}" if column_key(name) not in ("", "description") else cell
                for name, cell in zip(self.header, self.rows[index], strict=True)
                if cell and column_key(name) not in own
            )
            for index in self.placed
        )

    def with_column(self, name: str, cells: Sequence[str]) -> "PointTable":
        """With a cell for each point, in place of such a column or else after the last."""
        at = len(self.header) if (found := self._index(name)) is None else found
        new = dict(zip(self.placed, cells, strict=True))
        rows = [(*row[:at], new.get(index, ""), *row[at + 1 :]) for index, row in enumerate(self.rows)]
        header = (*self.header[:at], name, *self.header[at + 1 :])
        return PointTable(header, tuple(rows), self.placed, self.unplaced_lines, self.total_lines)

    def write(self, path: Path) -> None:
        write_table(path, self.header, ([*map(as_typed, row)] for row in self.rows))

    def _index(self, name: str) -> int | None:
        return next((at for at, own in enumerate(self.header) if column_key(own) == column_key(name)), None)


def points_in(table: Table, columns: Sequence[str]) -> tuple[Points, PointTable]:
    """The positions in these columns, and the table without its totals."""
    label = next(filter(table.has, LABEL_COLUMNS), None)
    totals = _totals(table.rows, columns, label)
    rows = [row for row in table.rows if row.line not in totals]
    positions = [_position(row, columns) for row in rows]
    placed = [index for index, position in enumerate(positions) if position]
    named = dict(zip(map(column_key, columns), "xyz", strict=False)) | {"label": "label"}
    header = [named.get(column_key(name), name) for name in table.header]
    kept = [at for at, name in enumerate(header) if name or any(row.values[at] for row in rows)]
    cells = [[row.values[at] for at in kept] for row in rows]
    header = [header[at] for at in kept]
    if label and label != "label":
        header.append("label")
        cells = [[*own, row.get(label)] for own, row in zip(cells, rows, strict=True)]
    unplaced = [row.line for row, position in zip(rows, positions, strict=True) if not position]
    points = np.reshape([positions[index] for index in placed], (-1, len(columns)))
    lines = tuple(unplaced), tuple(sorted(totals))
    return points, PointTable(tuple(header), tuple(map(tuple, cells)), tuple(placed), *lines)


def _position(row: Row, columns: Sequence[str]) -> list[float]:
    """Empty for a row that has none, such as a stimulus that was not shown. Half of one is refused."""
    if all(_MISSING.fullmatch(row.get(column)) for column in columns):
        return []
    return [row.number(column) for column in columns]


def _totals(rows: Sequence[Row], columns: Sequence[str], label: str | None) -> set[int]:
    """The lines that sum up others. A point may be called "max" or "average", so a word is not enough.

    Every row with that word must hold a statistic of the others. Only a row that is plainly named a total
    may instead have no position, or stand at the foot.
    """
    words = {row.line: {*filter(may_be_total, row.values)} for row in rows}
    if not any(words.values()):
        return set()
    runs = [(suspect, [*run]) for suspect, run in itertools.groupby(rows, lambda row: bool(words[row.line]))]
    blocks = [
        [] if suspect else [*filter(None, (_position(row, columns) for row in run))] for suspect, run in runs
    ]
    overall = _statistics([*itertools.chain(*blocks)], len(columns))
    foot = max((index for index, block in enumerate(blocks) if block), default=len(runs))
    found, of_points = set(), set[str]()
    for index, run in ((index, run) for index, (suspect, run) in enumerate(runs) if suspect):
        known = np.vstack([overall, _statistics(blocks[index - 1], len(columns))])
        for row in run:
            plain, position = is_total(row.first_cell) or bool(label and is_total(row.get(label))), None
            with suppress(InputError):
                position = _position(row, columns)
            sums_up = position and (np.abs(known - position) <= _ROUNDING_PX).all(axis=1).any()
            if sums_up or (plain and (not position or index > foot)):
                found.add(row.line)
            else:
                of_points |= words[row.line]
    return {line for line in found if words[line] - of_points}


def _statistics(positions: Sequence[Sequence[float]], ndim: int) -> Points:
    """What a spreadsheet might work out from these, a row each."""
    if not (count := len(positions)):
        return np.empty((0, ndim))
    with np.errstate(all="ignore"):
        usual = [kind(positions, axis=0) for kind in (np.sum, np.mean, np.median, np.min, np.max, np.std)]
        return np.array([*usual, np.std(positions, axis=0, ddof=min(count - 1, 1)), [count] * ndim])
