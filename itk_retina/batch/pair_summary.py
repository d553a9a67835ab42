"""The summary.csv of a cohort of pairs."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, fields
from pathlib import Path, PureWindowsPath
from typing import Any

from itk_retina._util.types import SIDES
from itk_retina.anatomy.scale.summary import SCALE_COLUMNS
from itk_retina.batch.entry import Entry, hashed
from itk_retina.batch.messages import for_page
from itk_retina.batch.outcome import Outcome, fingerprint_in
from itk_retina.error_field import ErrorSummary
from itk_retina.errors import InputError
from itk_retina.io import result_folder, result_json
from itk_retina.io.tables import read_table, write_table

FIRST_COLUMNS = ("id", "status", "confidence", "reason", "model", "seconds", "fixed", "moving")
_ERROR_COLUMNS = tuple(each.name for each in fields(ErrorSummary))


def write_pair_summary(
    entries: Sequence[Entry], outcomes: Sequence[Outcome], grades: Mapping[str, int], path: Path
) -> None:
    rows = [_row(*both, grades) for both in zip(entries, outcomes, strict=True)]
    write_table(path, (*FIRST_COLUMNS, *_ERROR_COLUMNS, "by_hand", "grade", *SCALE_COLUMNS), rows)


def entries_of_first_release(summary: Path) -> dict[str, Entry]:
    """It had only summary.csv, whose paths are absolute."""
    folder, entries = summary.parent, {}
    with suppress(InputError):
        for row in read_table(summary, FIRST_COLUMNS).rows:
            name, files = row.get("id"), [row.file(side) for side in SIDES if row.get(side)]
            own = result_folder.FOLDER.read(folder / name)
            images = own.made_from if own and fingerprint_in(folder / name) else None
            entries[name] = Entry(
                id=name,
                fixed=PureWindowsPath(row.get("fixed")).name,
                moving=PureWindowsPath(row.get("moving")).name,
                files=hashed(files, folder),
                images=images,
                error=for_page(row.get("reason"), [f"{each.parent}{os.sep}" for each in files])
                if row.get("status") == "error"
                else "",
            )
    return entries


def _row(entry: Entry, outcome: Outcome, grades: Mapping[str, int]) -> list[Any]:
    confidence = None if outcome.confidence is None else round(outcome.confidence, 3)
    return [
        *(outcome.id, outcome.status, confidence, outcome.reason, outcome.model, outcome.seconds),
        *_images(entry, outcome),
        *(astuple(outcome.error_summary) if outcome.folder else [None] * len(_ERROR_COLUMNS)),
        *("yes" if outcome.by_hand else None, grades.get(outcome.id)),
        *outcome.scale.cells.values(),
    ]


def _images(entry: Entry, outcome: Outcome) -> list[str | None]:
    """The row's cells, unless a correction was made from other files."""
    if outcome.by_hand and outcome.folder:
        own = result_json.read(outcome.folder)
        sources = own.fixed, own.moving
        if [each.identity for each in sources] != entry.images:
            copies = result_folder.FOLDER.files_in(outcome.folder)
            cells = entry.fixed, entry.moving
            return [
                cell if each.given in copies else f"{each.given}#{each.part or ''}".removesuffix("#")
                for each, cell in zip(sources, cells, strict=True)
            ]
    return [entry.fixed, entry.moving]
