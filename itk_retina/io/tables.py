"""Tables as spreadsheets save them, and CSV files that a spreadsheet can open safely."""

import csv
import io
import math
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from itk_retina._util.atomic import replacing
from itk_retina._util.types import PathLike
from itk_retina.errors import InputError

# A million rows of paths; anything larger is another kind of file, given by mistake.
MAX_TEXT_BYTES = 256 * 2**20
# A wide header over many short rows stands for far more cells than the file has bytes.
MAX_CELLS = 10**8
# How many lines of titles and notes may stand above the header.
MAX_TITLE_LINES = 50

# Where a formula could begin: at a cell's start, or after what another locale takes for a separator.
# A very long blank counts as one too, or each of its tabs would be searched to its end.
_BEGINS = r"(?=[\s\"]{0,64}[=+\-@]|[\s\"]{64})"
_FORMULA, _DEFUSED = (re.compile(rf"(^|[;\t\r\n]){mark}{_BEGINS}") for mark in ("", "'"))
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,'\s])\d{3}((?P=mark)\d{3})*(?!(?P=mark))([.,]\d+)?")
_TO_ASCII = str.maketrans(
    "\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}\N{FULLWIDTH COMMA}", "--.,"
)
# Begins as a formula does, but holds nothing that could run.
_HARMLESS = re.compile(r"[-+][-+/.,\d]*([eE][+-]?\d+)?( ?(%|dB|D))?")
# What spreadsheets and people call a row that sums up the others, in the languages of the commonest locales.
_TOTALS = (
    r"(sub-?)?total(s|e|es)?|sums?|count|means?|average|avg|median|st(d|andard)?\.? ?dev(iation)?|std|overall"
    r"|gesamt(summe|ergebnis)?|ergebnis|summe|mittelwert|anzahl|somme|moyenne|suma|somma|promedio|totaal"
)
_TOTAL = re.compile(rf"(grand )?({_TOTALS})\.?( ?\(.*\))? ?:?", re.IGNORECASE)
_MAYBE_TOTAL = re.compile(
    rf"(?<![^\W_])({_TOTALS}|min(imum)?|max(imum)?)(?![^\W_])|^(sd|n)\W*$", re.IGNORECASE
)


@dataclass(frozen=True)
class Row:
    """One row. Columns are found whatever their case, spaces or punctuation: "Fixed X" is "fixed_x".

    `values` are its cells by their place in the header, also under a column that has no name.
    """

    path: Path
    line: int
    cells: Mapping[str, str]
    decimal_marks: Mapping[str, frozenset[str]] = field(default_factory=dict)
    values: tuple[str, ...] = ()

    @property
    def first_cell(self) -> str:
        """The first that is not empty, where a total has its name."""
        return next(filter(None, self.values or self.cells.values()), "")

    def get(self, column: str) -> str:
        """The cell's text, which is empty if the table has no such column."""
        return self.cells.get(column_key(column), "")

    def text(self, column: str) -> str:
        """The text of a cell that must be filled."""
        if not (text := self.get(column)):
            raise self.error(f"'{column}' is empty; fill it in or remove the row")
        return text

    def number(self, column: str) -> float:
        """A finite number, with a decimal point or comma. "1,234" needs other cells to show which it is."""
        text = given = self.text(column).translate(_TO_ASCII)
        if grouped := _GROUPED.fullmatch(text):
            mark = grouped["mark"]
            if not _NUMBER.fullmatch(text):
                text = text.replace(mark, "")
            elif (self.decimal_marks.get(column_key(column)) or {"."}) != {mark}:
                raise self.error(
                    f"{column} is {given!r}, where '{mark}' may mark thousands or decimals; "
                    "save the numbers with a decimal point and no thousands mark"
                )
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise self.error(f"{column} is {given[:40]!r}; expected a number")
        return value

    def file(self, column: str) -> Path:
        """A path, taken from the table's own folder unless it is absolute. Backslashes part folders."""
        text = self.text(column).strip('"').replace("\\", "/")
        return self.path.parent / os.path.expanduser(text)  # noqa: PTH111 (Path's raises on "~lock.png")

    def error(self, what: str) -> InputError:
        """An error to raise, which names the file and this row."""
        return InputError(f"{self.path}, row {self.line}: {what}")


@dataclass(frozen=True)
class Table:
    """The header as it was typed, and the rows that are not empty."""

    header: tuple[str, ...]
    rows: tuple[Row, ...]

    def has(self, column: str) -> bool:
        return column_key(column) in map(column_key, self.header)


def is_total(label: str) -> bool:
    """Whether this is what a spreadsheet calls a row that sums up the others: "Total", "Sum", "Mean"."""
    return bool(_TOTAL.fullmatch(label))


def may_be_total(label: str) -> bool:
    """Also for what could as well name an ordinary row: "Max", "SD", "Left eye average"."""
    return bool(_MAYBE_TOTAL.search(label))


def read_text(path: PathLike, errors: str = "strict") -> str:
    """A UTF-8 text file, with or without a byte-order mark."""
    not_text = f"{path}: is not UTF-8 text; save it so (in a spreadsheet, as 'CSV UTF-8')"
    try:
        if Path(path).stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_TEXT_BYTES >> 20} MB for a text file")
        text = Path(path).read_text(encoding="utf-8-sig", errors=errors)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error
    except UnicodeDecodeError as error:
        raise InputError(not_text) from error
    if "\0" in text:
        raise InputError(not_text)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    return text


def read_table(path: PathLike, required: Sequence[str]) -> Table:
    """Read the table whose header has the `required` columns. Commas, semicolons or tabs part its cells."""
    table = parse_table(read_text(path), Path(path), required)
    if table is None:
        raise InputError(f"{path}: found no header row with the columns {', '.join(required)}; add one")
    return table


def parse_table(
    text: str, path: Path, required: Sequence[str], used: Collection[str] | None = None
) -> Table | None:
    """As `read_table`, from the text of `path`; None if no line is such a header.

    If only some columns are `used`, the others may share a name.
    """
    lines = io.StringIO(text).readlines()
    wanted = set(map(column_key, required))
    for start, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        # One column has no separator to find, so the commonest one in the line is tried first.
        for delimiter in sorted(",;\t", key=line.count, reverse=True):
            try:
                header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            if wanted <= set(map(column_key, header)):
                return rows_under(header, lines[start + 1 :], path, delimiter, start + 2, used)
    return None


def rows_under(
    header: Sequence[str],
    lines: Sequence[str],
    path: Path,
    delimiter: str,
    first_line: int,
    used: Collection[str] | None = None,
) -> Table:
    """Parse lines of `path` as rows with the given columns."""
    keys = [column_key(name) for name in header]
    counts = Counter(filter(None, keys))
    if twice := next((key for key in map(column_key, used or keys) if counts[key] > 1), None):
        raise InputError(f"{path}: two columns are called '{twice}'; rename or remove one")
    if len(keys) * len(lines) > MAX_CELLS:
        raise InputError(f"{path}: has {len(keys)} columns and {len(lines)} rows; remove those not needed")
    reader = csv.reader([*lines, ""], delimiter=delimiter, skipinitialspace=True)
    records, line = [], first_line
    try:
        for raw in reader:
            if raw and reader.line_num > len(lines):  # it has swallowed the rest, and the line added above
                raise csv.Error("a cell never ends")
            cells = [_DEFUSED.sub(r"\1", cell.strip()) for cell in raw]
            if any(cells[len(keys) :]):
                raise InputError(
                    f"{path}, row {line}: has more cells than the {len(keys)} columns; "
                    f"put quotes around a cell that holds {delimiter!r}"
                )
            if any(cells) and [column_key(cell) for cell in cells] != keys:  # joined files repeat the header
                records.append((line, (*cells, *[""] * (len(keys) - len(cells)))[: len(keys)]))
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, row {line}: is not CSV ({error}); look for an open quote") from error
    # A column's own numbers tell best what its marks mean, and else those of the others.
    own = [_decimal_marks(cells[at] for _, cells in records) for at in range(len(keys))]
    others = frozenset[str]().union(*own)
    marks = {key: found or others for key, found in zip(keys, own, strict=True)}
    rows = (Row(path, line, dict(zip(keys, cells, strict=True)), marks, cells) for line, cells in records)
    return Table(tuple(name.strip() for name in header), tuple(rows))


def _decimal_marks(cells: Iterable[str]) -> frozenset[str]:
    """The marks of those numbers in which they cannot stand for thousands."""
    plain = (cell for cell in cells if _NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell))
    return frozenset(mark for cell in plain for mark in ".," if mark in cell)


@lru_cache(1024)
def column_key(name: str) -> str:
    """Names with one key are one column."""
    return re.sub(r"[\W_]+", "", name).casefold()


def write_table(path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file, whole or not at all. None and NaN become empty cells.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, which `read_table` takes off.
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([*map(_cell, row)] for row in (columns, *rows))
    # Excel takes a file for UTF-8 only if it has the mark, and many scripts trip over one.
    encoding = "utf-8" if text.getvalue().isascii() else "utf-8-sig"
    with replacing(path) as temporary:
        temporary.write_text(text.getvalue(), encoding=encoding, errors="replace", newline="")


@dataclass(frozen=True)
class _Verbatim:
    text: str

    def __str__(self) -> str:
        return self.text


def as_typed(cell: str) -> object:
    """A cell that was read, for `write_table`: a number such as "-3,50" is written just as it stood."""
    return _Verbatim(cell) if _HARMLESS.fullmatch(cell) else cell


def _cell(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return _FORMULA.sub(r"\1'", str(value).replace("\r", "\n"))
    return None if value != value else value
