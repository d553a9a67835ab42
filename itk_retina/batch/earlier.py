"""A run's rows against those that its folder holds from earlier runs, before anything is changed."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from itk_retina._util.types import SIDES
from itk_retina.batch.fingerprint import images_of_row, is_readable
from itk_retina.batch.listing import Entry, hashed
from itk_retina.batch.pairs import PairRow, folder_key
from itk_retina.errors import InputError
from itk_retina.io.folder import WouldOverwrite
from itk_retina.io.followers import has_result
from itk_retina.io.images.files import state_of
from itk_retina.io.images.request import Request


def with_earlier_ids(rows: Sequence[PairRow], earlier: Mapping[str, Entry], folder: Path) -> list[PairRow]:
    """Ids that come from files' names grow longer as files are added. A pair keeps the one that it had."""
    known = {entry.files: entry.id for entry in earlier.values()}
    kept = [None if row.is_named else known.pop(hashed(row.files(SIDES), folder), None) for row in rows]
    taken, found = {folder_key(name) for name in kept if name}, []
    for row, name in zip(rows, kept, strict=True):
        if name is None:
            names = itertools.chain([row.id], (f"{row.id}_{number}" for number in itertools.count(2)))
            name = next(each for each in names if folder_key(each) not in taken)
            taken.add(folder_key(name))
        found.append(replace(row, id=name))
    return found


def merged(
    rows: Sequence[PairRow], earlier: Mapping[str, Entry], folder: Path, *, overwrite: bool
) -> list[Entry]:
    """An entry for each row, then the earlier ones that still have a result or are another table's.

    Raises:
        InputError: unless `overwrite`, if the run would spoil finished pairs.
    """
    entries = [_entry(row, folder) for row in rows]
    finished = {name: entry for name, entry in earlier.items() if has_result(folder / name)}
    if not overwrite:
        again = [
            (row, new, finished[row.id]) for row, new in zip(rows, entries, strict=True) if row.id in finished
        ]
        _check_reachable(again)
        for each in again:
            _check_same_pair(*each, folder)
    for entry in entries:
        entry.images = earlier[entry.id].images if entry.id in earlier else None
    for row, entry in zip(rows, entries, strict=True):
        # The first release kept no record of the row beside a correction.
        if entry.images is None and entry.id in finished and finished[entry.id].files == entry.files:
            entry.images = images_of_row(row)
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
    table, files = hashed([row.row.path], folder) if row.tabled else "", row.files(SIDES)
    state = hash(tuple(state_of(Request.parse(path).path) or 0 for path in files))
    return Entry(row.id, row.row.get("fixed"), row.row.get("moving"), table, hashed(files, folder), state)


def _check_reachable(again: Sequence[tuple[PairRow, Entry, Entry]]) -> None:
    """One lost file is its pair's error. A lost folder, or a loss in every pair, is an unmounted drive."""
    lost = [[path for path in row.files() if not is_readable(path)] for row, _, _ in again]
    everywhere = all(lost) and len({path for paths in lost for path in paths}) > 1
    for (row, new, old), paths in zip(again, lost, strict=True):
        if paths and (everywhere or (new.files == old.files and not all(map(_has_neighbours, paths)))):
            raise InputError(
                f"{row.as_typed(str(paths[0]))}: cannot be reached, so {sum(map(bool, lost))} of the "
                "finished pairs would become errors, and nothing was changed; bring the files back, take "
                "those rows out, or say --overwrite"
            )


def _check_same_pair(row: PairRow, new: Entry, old: Entry, folder: Path) -> None:
    """A row of the same table was edited, and the same files were replaced. Another table reuses an id."""
    if new.files == old.files or (new.table and new.table == old.table):
        return
    if sorted(images_of_row(row)) != sorted(old.images or []):
        raise WouldOverwrite(folder / row.id, "holds the result of another pair with this id")


def _has_neighbours(path: Path) -> bool:
    try:
        return any(path.parent.iterdir())
    except (OSError, ValueError):
        return False
