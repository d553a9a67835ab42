"""summary.csv and index.html, which list all the pairs in a cohort's folder as they are now.

cohort.json keeps each pair's row, so that both can be written again without the table.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from itk_retina._util.atomic import unwritable
from itk_retina._util.log import say
from itk_retina.batch.grades import GRADES_CSV, CohortGrades, read_grades, shown
from itk_retina.batch.index import GENERATOR, write_index
from itk_retina.batch.outcome import RECORD, Outcome, outcome_in
from itk_retina.error_field import ErrorSummary
from itk_retina.errors import InputError
from itk_retina.io import result_folder, result_json
from itk_retina.io.folder import Inputs, OutputFolder, Writer, headed
from itk_retina.io.followers import RESULT
from itk_retina.io.tables import write_table

SUMMARY, INDEX = "summary.csv", "index.html"
_IDS_SHOWN = 10
_LOCK = ".batch.lock"
_COLUMNS = ("id", "status", "confidence", "reason", "model", "seconds", "fixed", "moving")
_ERROR_COLUMNS = tuple(each.name for each in fields(ErrorSummary))
# The first release's summary.csv, with no column of the user's own after these.
_RECOGNISERS = {SUMMARY: headed(",".join(_COLUMNS) + "\n"), INDEX: headed(GENERATOR)}
FOLDER = OutputFolder("cohort", result_folder.COHORT, _RECOGNISERS)


class Entry(msgspec.Struct):
    """A pair's row.

    Attributes:
        fixed, moving: its cells.
        table, files: hashes of where its table and its images lie, which tell it from another of its id.
        images: the identities of the images when they were last read.
        error: why the last run left it no result.
    """

    id: str
    fixed: str
    moving: str
    table: str = ""
    files: str = ""
    images: list[str] = []
    error: str = ""


@dataclass(frozen=True)
class Listing:
    """The `outcomes` of all the pairs in a folder, and the `grades` that lie there."""

    outcomes: list[Outcome]
    grades: CohortGrades

    def say_dropped_grades(self) -> None:
        if dropped := self.grades.dropped:
            names = ", ".join(dropped[:_IDS_SHOWN]) + ", ..." * (len(dropped) > _IDS_SHOWN)
            say(f"{GRADES_CSV}: dropped {len(dropped)} of the grades, as the alignment has changed: {names}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other batches out of the folder. The system frees the lock, however this process ends."""
    import filelock

    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{folder}: another batch is at work there; wait for it, or write elsewhere"
        ) from None
    except OSError as error:
        raise unwritable(folder, error) from error
    with lock:
        yield


def entries_in(folder: Path) -> dict[str, Entry]:
    """By id, those of the last listing, and the results of a batch that never got to its own."""
    found, entries = FOLDER.read(folder), {}
    with suppress(msgspec.ValidationError):
        listed = msgspec.convert(found.stored.get("pairs") if found else [], list[Entry])
        entries = {each.id: each for each in listed if Path(each.id).name == each.id != ".."}
    for record in sorted(folder.glob(f"[!.]*/{RECORD.manifest}")):
        own = None if record.parent.name in entries else result_folder.FOLDER.read(record.parent)
        with suppress(InputError):
            if own:
                fixed, moving, *_ = result_json.read(own.path)
                name = record.parent.name
                entries[name] = Entry(name, fixed.name or "", moving.name or "", images=own.made_from)
    return entries


def write_listing(
    folder: Path, entries: Sequence[Entry], inputs: Inputs, *, overwrite: bool = False
) -> Listing:
    """List these pairs by what their folders hold."""
    outcomes = [_outcome(entry, folder / entry.id) for entry in entries]
    grades = read_grades(folder / GRADES_CSV, outcomes)
    rows = [_row(*both, grades.kept) for both in zip(entries, outcomes, strict=True)]
    writers: dict[str, Writer] = {
        SUMMARY: partial(write_table, columns=(*_COLUMNS, *_ERROR_COLUMNS, "by_hand", "grade"), rows=rows),
        INDEX: partial(write_index, outcomes, grades=grades),
    }
    keys = {"pairs": msgspec.to_builtins(entries), "grades": shown(outcomes, grades)}
    FOLDER.write(folder, writers, lambda _: keys, inputs, overwrite=overwrite)
    return Listing(outcomes, grades)


def relist(pair_folder: Path) -> Listing | None:
    """Bring a result that was just saved into the listing of its cohort, if it is one of that's pairs."""
    folder, name = pair_folder.resolve().parent, pair_folder.resolve().name
    if FOLDER.read(folder) is None or name not in entries_in(folder):
        return None
    with locked(folder):
        entries = entries_in(folder)
        entries[name].error = ""
        return write_listing(folder, [*entries.values()], Inputs())


def _outcome(entry: Entry, folder: Path) -> Outcome:
    if entry.error:
        return Outcome(entry.id, "error", entry.error)
    if not (folder / RESULT).exists():
        return Outcome(entry.id, "pending", "It has no result yet; run the batch again.")
    try:
        return outcome_in(folder)
    except InputError:
        return Outcome(entry.id, "error", f"Its {RESULT} cannot be read; run the batch again.")


def _row(entry: Entry, outcome: Outcome, grades: Mapping[str, int]) -> list[Any]:
    confidence = None if outcome.confidence is None else round(outcome.confidence, 3)
    return [
        *(outcome.id, outcome.status, confidence, outcome.reason, outcome.model, outcome.seconds),
        *(entry.fixed, entry.moving),
        *(astuple(outcome.error_summary) if outcome.folder else [None] * len(_ERROR_COLUMNS)),
        *("yes" if outcome.by_hand else None, grades.get(outcome.id)),
    ]
