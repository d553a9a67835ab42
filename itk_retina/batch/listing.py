"""summary.csv and index.html, which list all the pairs or eyes in a cohort's folder as they are now.

cohort.json keeps each one's row, so that both can be written again without the table.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from itk_retina._util.atomic import unwritable
from itk_retina._util.log import say
from itk_retina.batch.entry import Entry
from itk_retina.batch.eye_listing import write_eye_index, write_eye_summary
from itk_retina.batch.eye_outcome import eye_outcome_in
from itk_retina.batch.grades import GRADES_CSV, CohortGrades, read_grades, shown
from itk_retina.batch.index import GENERATOR, write_index
from itk_retina.batch.outcome import RECORD, SINGLE, Outcome, kind_in, outcome_in
from itk_retina.batch.pair_summary import FIRST_COLUMNS, entries_of_first_release, write_pair_summary
from itk_retina.errors import InputError
from itk_retina.eye import folder as eye_folder
from itk_retina.eye.load import load_eye
from itk_retina.io import result_folder, result_json
from itk_retina.io.folder import Inputs, OutputFolder, Writer, headed

SUMMARY, INDEX = "summary.csv", "index.html"
# Another correction holds the lock for about as long as a listing takes, and a batch for far longer.
_WAIT_SECONDS = 10
_IDS_SHOWN = 10
_LOCK = ".batch.lock"
# The first release's summary.csv, with no column of the user's own after these.
_RECOGNISERS = {SUMMARY: headed(",".join(FIRST_COLUMNS) + "\n"), INDEX: headed(GENERATOR)}
FOLDER = OutputFolder("cohort", result_folder.COHORT, _RECOGNISERS)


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
def locked(folder: Path, wait_seconds: float = 0) -> Iterator[None]:
    """Keep other batches out of the folder. The system frees the lock, however this process ends."""
    import filelock

    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(timeout=wait_seconds)
    except filelock.Timeout:
        raise InputError(
            f"{folder}: another batch is at work there; wait for it, or write elsewhere"
        ) from None
    except OSError as error:
        raise unwritable(folder, error) from error
    with lock:
        yield


def entries_in(folder: Path) -> dict[str, Entry]:
    """By id, those of the last listing, and the results of a batch that it does not have."""
    entries: dict[str, Entry] = {}
    if found := FOLDER.read(folder):
        with suppress(msgspec.ValidationError):
            stored = found.stored.get("pairs") or found.stored.get("eyes")
            entries = {each.id: each for each in msgspec.convert(stored, list[Entry])}
    else:
        entries = entries_of_first_release(folder / SUMMARY)
    entries = {name: each for name, each in entries.items() if Path(name).name == name not in ("", "..")}
    for record in sorted(folder.glob(f"[!.]*/{RECORD.manifest}")):
        with suppress(InputError):
            if record.parent.name not in entries and (entry := _unlisted(record.parent)):
                entries[entry.id] = entry
    return entries


def noun_in(folder: Path) -> str:
    """Whether its last listing is of each "pair" or each "eye"."""
    return "eye" if (found := FOLDER.read(folder)) and "eyes" in found.stored else "pair"


def write_listing(
    folder: Path, entries: Sequence[Entry], inputs: Inputs, *, overwrite: bool = False
) -> Listing:
    """List these pairs or eyes by what their folders hold."""
    outcomes = [_outcome(entry, folder / entry.id) for entry in entries]
    if entries[0].noun == "eye":
        grades, keys = CohortGrades(), {"eyes": msgspec.to_builtins(entries)}
        writers: dict[str, Writer] = {
            SUMMARY: partial(write_eye_summary, entries, outcomes),
            INDEX: partial(write_eye_index, entries, outcomes),
        }
    else:
        grades, remembered = _grades(folder, outcomes)
        keys = {"pairs": msgspec.to_builtins(entries), "grades": remembered}
        writers = {
            SUMMARY: partial(write_pair_summary, entries, outcomes, grades.kept),
            INDEX: partial(write_index, outcomes, grades=grades),
        }
    FOLDER.write(folder, writers, lambda _: keys, inputs, overwrite=overwrite)
    return Listing(outcomes, grades)


@contextmanager
def relisting(own_folder: Path) -> Iterator[None]:
    """Bring the result or the eye that the block saves into its cohort's listing, if it is listed there."""
    real = Path(os.path.realpath(own_folder))
    folder = real.parent
    if real.name not in entries_in(folder):
        yield
        return
    if FOLDER.read(folder) is None:  # the first release's grades are tied to the results that it has now
        with suppress(InputError):
            _relist(folder)
    yield
    try:
        _relist(folder, real.name).say_dropped_grades()
    except InputError as error:
        FOLDER.withdraw(folder)
        say(f"the result is saved, and the outdated listing is withdrawn until a batch next ends: {error}")
    else:
        say("the batch's summary and index are up to date")


def _unlisted(folder: Path) -> Entry | None:
    """The entry for a batch's result or eye, by what that says of its images."""
    if own := result_folder.FOLDER.read(folder):
        fixed, moving, *_ = result_json.read(own.path)
        return Entry(id=folder.name, fixed=fixed.name or "", moving=moving.name or "", images=own.made_from)
    if own := eye_folder.FOLDER.read(folder):
        names = [each.source.name or "" for each in load_eye(own.path).placements]
        return Entry(id=folder.name, paths=names, images=own.made_from)
    return None


def _relist(folder: Path, mended: str = "") -> Listing:
    with locked(folder, _WAIT_SECONDS):
        entries = entries_in(folder)
        if mended in entries:
            entries[mended].error, entries[mended].left_out = "", []
        return write_listing(folder, [*entries.values()], Inputs())


def _grades(folder: Path, outcomes: Sequence[Outcome]) -> tuple[CohortGrades, dict[str, Any]]:
    """Those that lie there, and what cohort.json is to remember of them."""
    try:
        grades = read_grades(folder / GRADES_CSV, outcomes)
        return grades, shown(outcomes, grades)
    except InputError as error:
        say(f"the grades are left out for now: {error}")
        last = FOLDER.read(folder)
        return CohortGrades(), last.stored.get("grades", {}) if last else {}


def _outcome(entry: Entry, folder: Path) -> Outcome:
    if entry.error:
        return Outcome(entry.id, "error", entry.error)
    if not (kind := kind_in(folder)):
        if len(entry.paths) == 1 and entry.images:
            return Outcome(entry.id, "single", SINGLE)
        return Outcome(entry.id, "pending", "It has no result yet; run the batch again.")
    try:
        outcome = eye_outcome_in(folder) if entry.noun == "eye" else outcome_in(folder)
    except InputError:
        return Outcome(entry.id, "error", f"Its {kind.manifest} cannot be read; run the batch again.")
    return replace(outcome, left_out=tuple(entry.left_out))
