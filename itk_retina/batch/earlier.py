"""A run's rows against those that its folder holds from earlier runs, before anything is changed."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from itk_retina._util.types import SIDES
from itk_retina.batch.fingerprint import images_of_row
from itk_retina.batch.listing import Entry
from itk_retina.batch.pairs import PairRow, folder_key
from itk_retina.errors import InputError
from itk_retina.io.folder import WouldOverwrite
from itk_retina.io.followers import RESULT
from itk_retina.io.images.request import Request


def merged(
    rows: Sequence[PairRow], earlier: Mapping[str, Entry], folder: Path, *, overwrite: bool
) -> list[Entry]:
    """An entry for each row, then the earlier ones that still have a result or are another table's.

    Raises:
        InputError: unless `overwrite`, if the run would spoil finished pairs.
    """
    entries = [_entry(row, folder) for row in rows]
    finished = {name: entry for name, entry in earlier.items() if (folder / name / RESULT).exists()}
    if not overwrite:
        again = [
            (row, new, finished[row.id]) for row, new in zip(rows, entries, strict=True) if row.id in finished
        ]
        _check_reachable(again)
        for each in again:
            _check_same_pair(*each, folder)
    for entry in entries:
        entry.images = earlier[entry.id].images if entry.id in earlier else []
    taken = {folder_key(entry.id): entry.id for entry in entries}
    others = [entry for name, entry in earlier.items() if taken.get(folder_key(name)) != name]
    if twin := next(
        (entry.id for entry in others if entry.id in finished and folder_key(entry.id) in taken), ""
    ):
        raise InputError(
            f"{folder / twin}: is the folder of the id {taken[folder_key(twin)]!r} too, on some systems; "
            "spell the id as before, or rename the folder"
        )
    return entries + [
        entry
        for entry in others
        if entry.id in finished
        or (entry.table not in ("", entries[0].table) and folder_key(entry.id) not in taken)
    ]


def _entry(row: PairRow, folder: Path) -> Entry:
    def hashed(*paths: Path) -> str:
        # Seen from the folder, so that a study may move as a whole.
        routes = [os.path.relpath(path, folder) if path.anchor == folder.anchor else path for path in paths]
        return hashlib.sha256(b"\0".join(map(os.fsencode, routes))).hexdigest()[:12]

    table = hashed(row.row.path) if row.tabled else ""
    return Entry(row.id, row.row.get("fixed"), row.row.get("moving"), table, hashed(*_files(row)))


def _files(row: PairRow) -> list[Path]:
    return [row.row.file(side) for side in SIDES if row.row.get(side)]


def _check_reachable(again: Sequence[tuple[PairRow, Entry, Entry]]) -> None:
    """One lost file is its pair's error. A lost folder, or a loss in every pair, is an unmounted drive."""
    lost = [[path for path in _files(row) if not _is_readable(path)] for row, _, _ in again]
    everywhere = all(lost) and len({path for paths in lost for path in paths}) > 1
    for (row, new, old), paths in zip(again, lost, strict=True):
        if paths and (everywhere or (new.files == old.files and not all(map(_has_neighbours, paths)))):
            raise InputError(
                f"{row.as_typed(str(paths[0]))}: cannot be reached, so {sum(map(bool, lost))} of the "
                "finished pairs would become errors, and nothing was changed; bring the images back, take "
                "those rows out, or say --overwrite"
            )


def _check_same_pair(row: PairRow, new: Entry, old: Entry, folder: Path) -> None:
    """A row of the same table was edited, and the same files were replaced. Another table reuses an id."""
    if new.files == old.files or (new.table and new.table == old.table):
        return
    if sorted(images_of_row(row)) != sorted(old.images):
        raise WouldOverwrite(folder / row.id, "holds the result of another pair with this id")


def _is_readable(path: Path) -> bool:
    return "\0" not in str(path) and os.access(Request.parse(path).path, os.R_OK)


def _has_neighbours(path: Path) -> bool:
    try:
        return any(path.parent.iterdir())
    except (OSError, ValueError):
        return False
