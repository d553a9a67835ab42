"""What a grader learns from: the user's grades, and the figures of the results that they belong to."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from itk_retina.batch.grades import Record, grade_in, latest, read_records
from itk_retina.batch.pairs import PairRow, as_pairs
from itk_retina.errors import InputError
from itk_retina.evaluation.errors import measure_errors
from itk_retina.evaluation.evaluate import TRIALS
from itk_retina.evaluation.scores import ERRORS
from itk_retina.evaluation.truth import read_truth
from itk_retina.io import result_folder
from itk_retina.io.tables import Row, read_table
from itk_retina.report.grades import stamp_of
from itk_retina.result import Result, load

log = logging.getLogger(__name__)

_IDS_SHOWN = 5


@dataclass(frozen=True)
class Case:
    """One result's figures by name: its errors if it has a truth, and those of its verdict."""

    id: str
    method: str
    figures: Mapping[str, float]
    result: Result | None = None


def read_cases(results: Any, pairs: Any = None, method: str | None = None) -> list[Case]:
    """From a batch's or a result's folder, an evaluation's folder or errors.csv, or results by id.

    `pairs` is the table with the truth for saved results, and `method` keeps one of an evaluation's.
    """
    if isinstance(results, str | os.PathLike):
        path = Path(results)
        table = path / TRIALS if path.is_dir() and (path / TRIALS).exists() else path
        if saved := _saved(path):
            results = saved
        elif table.is_dir():
            raise InputError(f"{path}: holds no results; give the folder of `batch` or of `evaluate`")
        elif pairs is not None:
            raise InputError(f"{table}: has the errors already; leave the pairs out")
        else:
            return _of_method([_from_row(row) for row in read_table(table, ["id"]).rows], method, table)
    if not isinstance(results, Mapping) or not all(isinstance(r, Result) for r in results.values()):
        raise InputError("results: expected a folder, an evaluation's errors.csv, or a dictionary of results")
    if method is not None:
        raise InputError("method: chooses among the rows of an evaluation; leave it out for saved results")
    rows = {} if pairs is None else {row.id: row for row in as_pairs(pairs)}
    if rows and not rows.keys() & set(map(str, results)):
        raise InputError("pairs: has none of the results' ids; give the table that they were made from")
    return [case_of(str(name), result, rows.get(str(name))) for name, result in results.items()]


def case_of(name: str, result: Result, pair: PairRow | None = None) -> Case:
    figures = {"confidence": result.confidence, **result.verdict.figures}
    if truth := pair and read_truth(pair, result.fixed.geometry, result.moving.geometry):
        figures |= asdict(measure_errors(result.fixed_to_moving, truth))
    known = {key: value for key, value in figures.items() if not math.isnan(value)}
    return Case(name, str(result.settings.get("method") or ""), known, result)


def graded_cases(grades: Any, cases: Sequence[Case]) -> list[tuple[Case, int]]:
    """Join the cases to tables of id, grade and perhaps method, or to a dictionary from id to grade.

    A grade that was given to another alignment, or to one that is gone, is left out with a warning.
    """
    by_id: dict[str, list[Case]] = {}
    for case in cases:
        by_id.setdefault(case.id, []).append(case)
    stamps = {case.id: stamp_of(case.result) if case.result else "" for case in cases}
    found: dict[tuple[str, str], list[tuple[Row, Record]]] = {}
    dropped = set()
    for row, record in _records(grades, stamps):
        name = record.id
        matches = [case for case in by_id.get(name, []) if row.get("method") in ("", case.method)]
        if not matches and record.plain:
            raise row.error(f"no result has the id {name[:60]!r}; give the results that were graded")
        if len(matches) > 1:
            raise row.error(f"{name[:60]!r} has several results; say which method was graded")
        if matches and record.fits(stamps[name]):
            found.setdefault((name, matches[0].method), []).append((row, record))
        elif record.grade:
            dropped.add(name)
    if left_out := sorted(dropped - {name for name, _ in found}):
        shown = ", ".join(left_out[:_IDS_SHOWN]) + ", ..." * (len(left_out) > _IDS_SHOWN)
        log.warning("grades: left out %d whose alignment has changed or is gone: %s", len(left_out), shown)
    by_key = {(case.id, case.method): case for case in cases}
    # Sorted, so that the order of the rows cannot change the folds.
    return [(by_key[key], grade) for key in sorted(found) if (grade := latest(found[key]).grade)]


def _saved(path: Path) -> dict[str, Result]:
    alone = path if path.name == result_folder.RESULT else path / result_folder.RESULT
    files = [alone] if alone.is_file() else sorted(path.glob(f"[!.]*/{result_folder.RESULT}"))
    return {file.absolute().parent.name: load(file) for file in files}


def _from_row(row: Row) -> Case:
    names = [] if row.get("status") == "error" else [n for n in (*ERRORS, "confidence") if row.get(n)]
    figures = {name: math.inf if row.get(name).lower() == "inf" else row.number(name) for name in names}
    return Case(row.text("id"), row.get("method"), figures)


def _of_method(cases: list[Case], method: str | None, path: Path) -> list[Case]:
    if not any(case.figures for case in cases):
        raise InputError(f"{path}: has no errors or confidence; give the {TRIALS} that `evaluate` wrote")
    kept = [case for case in cases if method in (None, case.method)]
    if not kept:
        methods = ", ".join(dict.fromkeys(case.method for case in cases))
        raise InputError(f"{path}: has no method {method!r}: choose from {methods}")
    return kept


def _records(grades: Any, stamps: Mapping[str, str]) -> list[tuple[Row, Record]]:
    if isinstance(grades, Mapping):
        rows = [
            Row(Path("grades"), line, {"id": str(name), "grade": str(grade)})
            for line, (name, grade) in enumerate(grades.items(), 1)
        ]
        return [
            (row, Record(row.text("id"), grade, "", 0, plain=True))
            for row in rows
            if (grade := grade_in(row))
        ]
    paths = grades if isinstance(grades, list | tuple) else [grades]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("grades: expected tables with the columns id and grade, or a dictionary")
    return [each for path in paths for each in read_records(Path(path), stamps)]
