"""What a batch's pairs and eyes have in common: cells that name files, and an id that is fit for a folder."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, TypeVar

from itk_retina.io.tables import Row, may_be_total

# File systems allow 255 bytes a name.
MAX_ID_BYTES = 200

# What some system forbids in a name, or takes for a way out of a folder.
_FORBIDDEN = re.compile(r'[/\\:*?"<>|\x00-\x1f\x7f]|^\.|[. ]$')
# Windows' devices, and what a batch keeps beside its pairs' folders.
_RESERVED = re.compile(
    r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|(summary|grades)\.csv|index\.html|cohort\.json|set-aside", re.I
)


@dataclass(frozen=True)
class BatchRow:
    """A pair or an eye. A cell is checked when it is asked for, so that a bad one costs only its own."""

    noun: ClassVar[str]

    id: str
    row: Row
    # False if it is from patterns or from Python, where there is no table for a message to name.
    tabled: bool = True
    # For one from patterns: ids with ever more of its folders, should an earlier run have given its own away.
    longer_ids: tuple[str, ...] = ()

    @property
    def image_columns(self) -> Sequence[str]:
        return [*self.row.cells]

    @property
    def file_columns(self) -> Sequence[str]:
        return self.image_columns

    @property
    def is_named(self) -> bool:
        """Whether the user gave its id."""
        return True

    def files(self, columns: Iterable[str] | None = None) -> list[Path]:
        """Those that its cells name."""
        return [self.row.file(column) for column in columns or self.file_columns if self.row.get(column)]

    def as_typed(self, path: str) -> str:
        """One of the row's files, with or without its part, as its cell has it."""
        for column in filter(self.row.get, self.file_columns):
            file, cell = str(self.row.file(column)), self.row.get(column).strip('"')
            if path in (file, file.rpartition("#")[0]):
                return cell if path == file else cell.rpartition("#")[0]
        return Path(path).name


R = TypeVar("R", bound=BatchRow)


def is_total(row: Row, image_columns: Iterable[str]) -> bool:
    """A spreadsheet's sum under the rows, which has a label and numbers but names no image."""
    label = row.first_cell
    cells = {column: row.get(column) for column in image_columns}
    return may_be_total(label) and all(
        not cell or ((cell == label or cell.isdigit()) and not os.path.lexists(row.file(column)))
        for column, cell in cells.items()
    )


def anchored(rows: list[R], *, tabled: bool) -> list[R]:
    """With paths that hold in any working folder, as a worker's may be."""
    return [
        replace(each, row=replace(each.row, path=each.row.path.absolute()), tabled=tabled) for each in rows
    ]


def tidied(name: str) -> str:
    name = name.replace("#", "_").encode(errors="replace")[-MAX_ID_BYTES + 1 :].decode(errors="ignore")
    name = _FORBIDDEN.sub("_", name)
    return "_" + name if not name or _RESERVED.fullmatch(name) else name


def folder_key(name: str) -> str:
    """Names with one key are one folder on Windows or macOS."""
    return unicodedata.normalize("NFC", name).casefold()


def checked(rows: list[R]) -> list[R]:
    seen: dict[str, R] = {}
    for each in rows:
        name = each.id
        if (
            not name
            or _FORBIDDEN.search(name)
            or _RESERVED.fullmatch(name)
            or len(os.fsencode(name)) > MAX_ID_BYTES
        ):
            raise each.row.error(
                f"the id {name[:60]!r} cannot name a folder inside the output folder; use a short one "
                "of letters, digits, '-' and '_'"
            )
        if first := seen.get(folder_key(name)):
            advice = "give each pair its own" if each.noun == "pair" else "spell an eye's id one way"
            raise each.row.error(f"the id {name!r} is also that of row {first.row.line}; {advice}")
        seen[folder_key(name)] = each
    return rows
