"""A folder may bear a patient's name. So a message names files only on a page, and as typed in a table."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath

from itk_retina.batch.pairs import PairRow
from itk_retina.batch.rows import BatchRow

_FOLDERS = r"(?:[^\s/\\]+[/\\])*"
_ABSOLUTE = rf"(?:[A-Za-z]:)?[/\\][^\s/\\]+[/\\]{_FOLDERS}"


def name_for_page(pair: PairRow) -> str:
    """Its id, unless that was made of folders' names to tell files of one name apart."""
    fixed, moving = (PureWindowsPath(pair.row.get(side)).name for side in ("fixed", "moving"))
    own, named = ({*re.findall(r"[^\W_]+", text)} for text in (pair.id, f"{fixed} to {moving}"))
    return pair.id if pair.is_named or own <= named else f"{moving} (row {pair.row.line})"


def for_page(message: str, folders: Iterable[str]) -> str:
    """Without these folders, each with its last slash, nor any other."""
    return _rewritten(message, dict.fromkeys(folders, ""), _FOLDERS)


def for_row(message: str, row: BatchRow, output: Path) -> str:
    """`for_page`, of a message that may name the row's files or the batch's `output`."""
    return for_page(message, [*typed_folders(row), f"{output}{os.sep}"])


def for_table(message: str, folders: Mapping[str, str]) -> str:
    """With these folders as they were typed, and no other."""
    return _rewritten(message, folders)


def typed_folders(given: BatchRow) -> dict[str, str]:
    """Each folder that a message may name, and what the user typed for it. Spaces hide where one ends."""
    row = given.row
    typed = {row.path.parent: ""}
    for column, cell in row.cells.items():
        if cell:  # it may name a folder itself, such as a result or a DICOM series
            path, cell = row.file(column), cell.strip('"').replace("\\", "/")
            typed |= {path.parent: cell[: cell.rstrip("/").rfind("/") + 1], path: cell.rstrip("/") + "/"}
    found = {
        f"{form}{mark}": text for folder, text in typed.items() for form in _forms(folder) for mark in "/\\"
    }
    # A cell such as "." stands for a folder whose name was never typed.
    unnamed = (column for column, cell in row.cells.items() if cell and Path(cell).name in ("", "~"))
    return found | {str(row.file(column)): row.get(column) for column in unnamed}


def _forms(folder: Path) -> Iterable[Path]:
    try:
        return folder, folder.absolute(), folder.resolve()
    except (OSError, ValueError, RuntimeError):  # the cell is no path
        return (folder,)


def _rewritten(text: str, folders: Mapping[str, str], deeper: str = "") -> str:
    """With each of these folders replaced, and any other absolute path cut down to its last name."""
    if not re.search(r"[/\\]", text):
        return text
    known = "|".join([*map(re.escape, sorted(folders, key=len, reverse=True)), _ABSOLUTE])
    return re.sub(rf"(?<![\w/\\.])({known}){deeper}", lambda found: folders.get(found[1], ""), text)
