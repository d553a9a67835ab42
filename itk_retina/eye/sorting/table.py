"""`eyes.csv`: a row for each image, with its eye."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from itk_retina.images.image import Laterality
from itk_retina.io.folder import Inputs, OutputFolder, same_file
from itk_retina.io.images.files import checksum_of, files_of, identity_of
from itk_retina.io.images.request import Request
from itk_retina.io.place import Place
from itk_retina.io.tables import write_table

EYES = "eyes.csv"
COLUMNS = ("eye", "path", "side", "flag")
FOLDER = OutputFolder("sorting", "sorting.json")


@dataclass(frozen=True)
class Filed:
    """One image or file. If it has no `eye`, its `flags` say why. `duplicate_of` has the same pixels."""

    path: Path
    eye: str | None = None
    side: Laterality | None = None
    flags: tuple[str, ...] = ()
    duplicate_of: Path | None = None


def inputs_of(paths: Iterable[Path]) -> Inputs:
    """By their contents, so that a folder may be sorted again after files were added, renamed or moved."""
    files, identities = [*dict.fromkeys(Request.parse(path).path for path in paths)], set()
    for file in files:
        with suppress(OSError):
            if file.is_file():
                identities.add(identity_of(checksum_of(files_of(file)), None))
    return Inputs(sorted(identities), files)


def write(rows: Sequence[Filed], folder: Path, inputs: Inputs, *, overwrite: bool) -> list[Path]:
    def cells(row: Filed) -> tuple[str | None, ...]:
        cell, flags = _route(row.path, folder), [*row.flags]
        if row.duplicate_of:
            flags.append(f"is a duplicate of {_route(row.duplicate_of, folder)}")
        if "\\" in cell or cell != cell.strip().strip('"') or "\r" in cell or not _is_utf_8(cell):
            flags.append("a table cannot hold its name as it is; rename it")
        return row.eye, cell, row.side, "; ".join(flags)

    writers = {EYES: lambda path: write_table(path, COLUMNS, map(cells, rows))}
    return FOLDER.write(folder, writers, lambda _: {}, inputs, overwrite=overwrite)


def _route(path: Path, folder: Path) -> str:
    """From the table's folder. A name on the way that the user did not type is hidden, as in `Place`."""
    if path.is_absolute():
        return path.as_posix()
    place = Place.of(path.absolute(), str(path), folder)
    route = place.relative_path or str(place.absolute_path)
    with suppress(ValueError):  # on another drive
        plain = Path(os.path.relpath(path, folder))  # which does not look behind links
        if {*plain.parts} <= {*path.parts, ".."} and same_file((folder / plain).parent, path.parent):
            route = plain.as_posix()
    # Such a start would be taken for a formula, a home folder or padding.
    return route if route[0].isalnum() or route[0] in "./" else f"./{route}"


def _is_utf_8(text: str) -> bool:
    return text == text.encode(errors="replace").decode()
