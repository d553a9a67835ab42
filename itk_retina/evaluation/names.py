"""A folder may bear a patient's name. So the page names files only, and the tables only what was typed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from itk_retina.evaluation.trials import Trial

# In a method's or a metric's text, a value follows "=" or "+", or stands in brackets.
_OPTION_FOLDER = re.compile(r"(?<=\[)[^\[\]]*[/\\]|(?<=[=+])[^=+,\[\]]*[/\\]")
_FOLDERS = r"(?:[^\s/\\]+[/\\])*"
_ABSOLUTE = rf"(?:[A-Za-z]:)?[/\\][^\s/\\]+[/\\]{_FOLDERS}"


def method_names(labels: Sequence[str]) -> list[str]:
    """Without the folders of their options' files, and numbered if only those told them apart."""
    names, seen = [_OPTION_FOLDER.sub("", label) for label in labels], Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} ({seen[name]})" if names.count(name) > 1 else name)
    return numbered


def pair_name(trial: Trial) -> str:
    """Its id, unless that was made of folders' names to tell files of one name apart."""
    if trial.pair is None or trial.pair.row.get("id"):
        return trial.id
    fixed, moving = (PureWindowsPath(trial.pair.row.get(side)).name for side in ("fixed", "moving"))
    own, named = ({*re.findall(r"[^\W_]+", text)} for text in (trial.id, f"{fixed} to {moving}"))
    return trial.id if own <= named else f"{moving} (row {trial.pair.row.line})"


def reason_for_page(trial: Trial) -> str:
    return _rewritten(trial.reason, dict.fromkeys(_typed_folders(trial), ""), _FOLDERS)


def reason_for_table(trial: Trial) -> str:
    return _rewritten(trial.reason, _typed_folders(trial))


def _typed_folders(trial: Trial) -> dict[str, str]:
    """Each folder that a message may name, and what the user typed for it. Spaces hide where one ends."""
    found = {folder: folder for folder in _OPTION_FOLDER.findall(trial.method)}
    if trial.pair is None:
        return found
    row = trial.pair.row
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
