"""A folder may bear a patient's name. So a message names files only on a page, and as typed in a table."""

import re
from collections.abc import Iterable
from pathlib import Path

from itk_retina.batch.pairs import PairRow

_FOLDERS = r"(?:[^\s/\\]+[/\\])*"
_ABSOLUTE = rf"(?:[A-Za-z]:)?[/\\][^\s/\\]+[/\\]{_FOLDERS}"


def for_page(message: str, pair: PairRow | None, typed: Iterable[str] = ()) -> str:
    """`typed` are further folders that the user gave, each with its last slash."""
    return _rewritten(message, dict.fromkeys(_typed_folders(pair, typed), ""), _FOLDERS)


def for_table(message: str, pair: PairRow | None, typed: Iterable[str] = ()) -> str:
    return _rewritten(message, _typed_folders(pair, typed))


def _typed_folders(pair: PairRow | None, more: Iterable[str]) -> dict[str, str]:
    """Each folder that a message may name, and what the user typed for it. Spaces hide where one ends."""
    found = {folder: folder for folder in more}
    if pair is None:
        return found
    row = pair.row
    typed = {row.path.parent: ""}
    for column, cell in row.cells.items():
        if cell:  # it may name a folder itself, such as a result or a DICOM series
            path, cell = row.file(column), cell.strip('"').replace("\\", "/")
            typed |= {path.parent: cell[: cell.rstrip("/").rfind("/") + 1], path: cell.rstrip("/") + "/"}
    for folder, text in typed.items():
        found |= {f"{form}{mark}": text for form in _forms(folder) for mark in "/\\"}
    return found


def _forms(folder: Path) -> Iterable[Path]:
    try:
        return folder, folder.absolute(), folder.resolve()
    except (OSError, ValueError, RuntimeError):  # the cell is no path
        return (folder,)


def _rewritten(text: str, folders: dict[str, str], deeper: str = "") -> str:
    """With each of these folders replaced, and any other absolute path cut down to its last name."""
    if not re.search(r"[/\\]", text):
        return text
    known = "|".join([*map(re.escape, sorted(folders, key=len, reverse=True)), _ABSOLUTE])
    return re.sub(rf"(?<![\w/\\.])({known}){deeper}", lambda found: folders.get(found[1], ""), text)
