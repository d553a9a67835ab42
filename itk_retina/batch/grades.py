"""grades.csv: the grades that the review pages save, and which of them still hold."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from itk_retina.batch.outcome import Outcome
from itk_retina.io.manifest import Manifest
from itk_retina.io.result_folder import COHORT
from itk_retina.io.tables import Row, is_total, read_table
from itk_retina.report.grades import GRADES, is_same_alignment

GRADES_CSV = "grades.csv"

_NAMED = {name: grade for grade, (name, _) in GRADES.items()}


@dataclass(frozen=True)
class Record:
    """A grade as it was given, or 0 for one that was taken back.

    Attributes:
        stamp: of the alignment that it was given to; empty if that is not known.
        time: when, in milliseconds since 1970.
        plain: whether its row has no stamp, so that `stamp` is only inferred.
    """

    id: str
    grade: int
    stamp: str
    time: int
    plain: bool = False

    def fits(self, stamp: str) -> bool:
        """What has no stamp to compare is taken on trust."""
        return not (self.stamp and stamp) or is_same_alignment(self.stamp, stamp)


@dataclass(frozen=True)
class CohortGrades:
    """What a grades.csv says of a batch's pairs.

    Attributes:
        kept: the grades that hold, by id.
        dropped: the ids whose grade was given to other images or to another alignment.
        records: one for each id in the file, also for pairs that have no result now.
    """

    kept: Mapping[str, int] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()
    records: tuple[Record, ...] = ()


class Shown(msgspec.Struct):
    """What the index has built in, which cohort.json keeps too: the pairs' stamps by id, and the records."""

    stamps: dict[str, str] = {}
    records: list[Record] = []


def shown(outcomes: Sequence[Outcome], grades: CohortGrades) -> dict[str, Any]:
    stamps = {outcome.id: outcome.stamp for outcome in outcomes if outcome.folder}
    return msgspec.to_builtins(Shown(stamps, [*grades.records]))


def read_grades(path: Path, outcomes: Sequence[Outcome]) -> CohortGrades:
    """Call this before cohort.json is replaced: it tells what a row without a stamp was given to.

    Raises:
        InputError: if the file is there but cannot be read as a table of grades.
    """
    if not os.path.lexists(path):
        return CohortGrades()
    stamps = {outcome.id: outcome.stamp for outcome in outcomes}
    by_id: dict[str, list[tuple[Row, Record]]] = {}
    for row, record in read_records(path, stamps):
        by_id.setdefault(record.id, []).append((row, record))
    kept, dropped, records = {}, [], []
    for name, given in by_id.items():
        stamp = stamps.get(name, "")
        fitting = [(row, record) for row, record in given if record.fits(stamp)]
        record = latest(fitting) if fitting else max((each for _, each in given), key=lambda each: each.time)
        records.append(replace(record, stamp=record.stamp or stamp))
        if stamp and record.grade and fitting:
            kept[name] = record.grade
        elif stamp and record.grade:
            dropped.append(name)
    return CohortGrades(kept, tuple(dropped), tuple(records))


def read_records(path: Path, stamps: Mapping[str, str]) -> list[tuple[Row, Record]]:
    """The rows that give or take back a grade, for the pairs that have these `stamps` by id.

    A row without a stamp is as old as its file. In a cohort's own grades.csv it belongs to the alignment that
    the index showed when the row came, which cohort.json remembers.
    """
    table = read_table(path, ["id", "grade"])
    rows = [row for row in table.rows if row.get("id") in stamps or not is_total(row.get("id"))]
    index = _last_shown(path.parent) if path.name == GRADES_CSV else Shown()
    earlier = {(each.id, each.grade): each for each in index.records if each.plain and each.stamp}
    written = int(1000 * path.stat().st_mtime)

    def record_of(row: Row) -> Record:
        name, grade, time = row.text("id"), grade_in(row), _time_in(row) or written
        if stamp := row.get("stamp"):
            return Record(name, grade, stamp, time)
        return earlier.get((name, grade)) or Record(name, grade, index.stamps.get(name, ""), time, plain=True)

    given = [row for row in rows if grade_in(row) or row.get("stamp")]
    return list(zip(given, _renamed([record_of(row) for row in given], stamps), strict=True))


def latest(given: Sequence[tuple[Row, Record]]) -> Record:
    """Of several records for one alignment. Rows that differ must say which is the later."""
    last = max((record for _, record in given), key=lambda record: record.time)
    timed = all(_time_in(row) for row, _ in given)
    for row, record in given:
        if record.grade != last.grade and (record.time == last.time or not timed):
            raise row.error(f"{record.id[:60]!r} already has another grade; keep one")
    return last


def grade_in(row: Row) -> int:
    """0 for no grade."""
    text = " ".join(row.get("grade").casefold().split())
    grade = _NAMED.get(text, -1) if text[:1].isalpha() else row.number("grade") if text else 0
    if grade not in (0, *GRADES):
        raise row.error(f"grade is {text[:40]!r}; expected 1 to 5, or one of {', '.join(_NAMED)}")
    return int(grade)


def _time_in(row: Row) -> int:
    with suppress(ValueError):
        moment = datetime.fromisoformat(row.get("graded_at"))
        return round(1000 * moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return 0


def _renamed(records: Sequence[Record], stamps: Mapping[str, str]) -> Iterable[Record]:
    """A spreadsheet makes 7 of the id 007. Such a row goes to the one pair without a row that it fits."""
    named = {record.id for record in records}
    free = {name: stamp for name, stamp in stamps.items() if stamp and name not in named}
    for record in records:
        lost = record.stamp and record.id not in stamps
        fitting = [name for name, stamp in free.items() if record.fits(stamp)] if lost else []
        yield replace(record, id=fitting[0]) if len(fitting) == 1 else record


def _last_shown(folder: Path) -> Shown:
    with suppress(msgspec.ValidationError):
        if found := Manifest.read(folder / COHORT):
            return msgspec.convert(found.stored.get("grades"), Shown)
    return Shown()
