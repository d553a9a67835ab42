"""A run's rows against those that its folder holds from earlier runs, before anything is changed."""

import itertools
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from itk_retina._util.types import SIDES
from itk_retina.batch.entry import Entry, hashed
from itk_retina.batch.eyes import EyeRow
from itk_retina.batch.fingerprint import images_of_row, is_readable
from itk_retina.batch.outcome import kind_in
from itk_retina.batch.rows import BatchRow, folder_key
from itk_retina.errors import InputError
from itk_retina.io import result_folder, result_json
from itk_retina.io.folder import WouldOverwrite
from itk_retina.io.images.files import state_of
from itk_retina.io.images.request import Request


def with_earlier_ids(rows: Sequence[BatchRow], earlier: Mapping[str, Entry], folder: Path) -> list[BatchRow]:
    """Ids that come from files' names grow longer as files are added. A pair keeps the one that it had."""
    kept = _earlier_ids(rows, earlier, folder)
    taken, found = {folder_key(name) for name in kept if name}, []
    held = {folder_key(name): entry for name, entry in earlier.items() if kind_in(folder / name)}
    for row, name in zip(rows, kept, strict=True):
        if name is None:
            name = _new_id(row, taken, held)
            taken.add(folder_key(name))
        found.append(replace(row, id=name))
    return found


def _earlier_ids(rows: Sequence[BatchRow], earlier: Mapping[str, Entry], folder: Path) -> list[str | None]:
    """By where a row's images lie. With no table to know it by, a row that has moved is known by them."""
    known = {entry.files: entry.id for entry in earlier.values()}
    kept = [None if row.is_named else known.pop(hashed(row.files(SIDES), folder), None) for row in rows]
    unknown = [index for index, row in enumerate(rows) if not (kept[index] or row.is_named or row.tabled)]
    by_images: dict[tuple[str, ...], list[str]] = {}
    for name in sorted(earlier.keys() - kept) if unknown else ():
        if own := result_folder.FOLDER.read(folder / name):
            by_images.setdefault(tuple(earlier[name].images or own.made_from), []).append(name)
    for index in unknown if by_images else ():
        row = rows[index]
        names = by_images.get(tuple(images_of_row(row)), [])
        for name in sorted(names, key=row.id.__ne__):
            if name == row.id or not _is_elsewhere(folder / name, row):
                kept[index] = name
                names.remove(name)
                break
    return kept


def _is_elsewhere(folder: Path, row: BatchRow) -> bool:
    """Whether the result there still has images of its own, of which the row's are only copies."""
    with suppress(InputError):
        sources = result_json.read(folder)[:2]
        return all(each.path and os.path.lexists(each.path) for each in sources) and not all(
            each.is_file(Request.parse(path).path)
            for each, path in zip(sources, row.files(SIDES), strict=True)
        )
    return False


def _new_id(row: BatchRow, taken: Collection[str], held: Mapping[str, Entry]) -> str:
    """Its own; or with more of its folders, if that is another file's; or else with a number."""
    key, numbered = folder_key(row.id), (f"{row.id}_{number}" for number in itertools.count(2))
    is_others = key in taken or (key in held and held[key].moving != row.row.get("moving"))
    longer = (each for each in row.longer_ids if is_others and folder_key(each) not in held)
    return next(each for each in itertools.chain(longer, [row.id], numbered) if folder_key(each) not in taken)


def merged(
    rows: Sequence[BatchRow], earlier: Mapping[str, Entry], folder: Path, *, overwrite: bool
) -> list[Entry]:
    """An entry for each row, then the earlier ones that still have a result or are another table's.

    Raises:
        InputError: unless `overwrite`, if the run would spoil finished pairs or eyes.
    """
    entries = [_entry(row, folder) for row in rows]
    if other := next((each for each in earlier.values() if each.noun != rows[0].noun), None):
        raise InputError(f"{folder}: holds a batch of {other.noun}s; write the {rows[0].noun}s elsewhere")
    finished = {name: entry for name, entry in earlier.items() if kind_in(folder / name)}
    if not overwrite:
        again = [
            (row, new, finished[row.id]) for row, new in zip(rows, entries, strict=True) if row.id in finished
        ]
        _check_reachable(again)
        for each in again:
            _check_same_row(*each, folder)
    for entry in entries:
        if old := earlier.get(entry.id):
            entry.images, entry.left_out = old.images, old.left_out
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


def absorbed(finished: Sequence[Entry], others: Sequence[Entry]) -> list[Entry]:
    """The earlier eyes of this table whose images its `finished` rows now have, as after a merge."""
    held = {image for entry in finished if not entry.error for image in entry.images or ()}
    return [
        entry
        for entry in others
        if entry.noun == "eye"
        and entry.table == finished[0].table
        and entry.images
        and {*entry.images} <= held
    ]


def _entry(row: BatchRow, folder: Path) -> Entry:
    table, files = hashed([row.row.path], folder) if row.tabled else "", row.files(row.image_columns)
    state = hash(tuple(state_of(Request.parse(path).path) or 0 for path in files))
    entry = Entry(id=row.id, table=table, files=hashed(files, folder), state=state)
    if isinstance(row, EyeRow):
        entry.paths, entry.side, entry.flagged = [*row.row.cells.values()], row.side, row.flagged
    else:
        entry.fixed, entry.moving = row.row.get("fixed"), row.row.get("moving")
    return entry


def _check_reachable(again: Sequence[tuple[BatchRow, Entry, Entry]]) -> None:
    """One lost file is its own row's affair. A lost folder, or a loss in every row, is an unmounted drive."""
    lost = [_lost(row, old) for row, _, old in again]
    everywhere = all(lost) and len({path for paths in lost for path in paths}) > 1
    for (row, new, old), paths in zip(again, lost, strict=True):
        is_same = new.files == old.files or isinstance(row, EyeRow)
        if paths and (everywhere or (is_same and not all(map(_has_neighbours, paths)))):
            fate = "eyes would lose images" if isinstance(row, EyeRow) else "pairs would become errors"
            raise InputError(
                f"{row.as_typed(str(paths[0]))}: cannot be reached, so {sum(map(bool, lost))} of the "
                f"finished {fate}, and nothing was changed; bring the files back, take "
                "those rows out, or say --overwrite"
            )


def _lost(row: BatchRow, old: Entry) -> list[Path]:
    """An eye does without files that it never had."""
    lost = [path for path in row.files() if not is_readable(path)]
    if lost and isinstance(row, EyeRow) and Counter(old.images) <= Counter(images_of_row(row)):
        return []
    return lost


def _check_same_row(row: BatchRow, new: Entry, old: Entry, folder: Path) -> None:
    """A row of the same table was edited, and the same files were replaced. Another table reuses an id."""
    if new.files == old.files or (new.table and new.table == old.table):
        return
    before, now = Counter(old.images), Counter(images_of_row(row))
    if not (before and before <= now if isinstance(row, EyeRow) else before == now):
        raise WouldOverwrite(folder / row.id, f"holds the result of another {row.noun} with this id")


def _has_neighbours(path: Path) -> bool:
    try:
        return any(path.parent.iterdir())
    except (OSError, ValueError):
        return False
