"""Cohorts whose alignments are given, so that none needs to be registered."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from report_cases import result_of

from itk_retina.batch.grades import GRADES_CSV, read_grades, shown
from itk_retina.batch.index import write_index
from itk_retina.batch.listing import FOLDER
from itk_retina.batch.outcome import Outcome
from itk_retina.batch.preview import PREVIEW, write_preview
from itk_retina.io.folder import Inputs
from itk_retina.io.tables import read_table, write_table
from itk_retina.report.grades import stamp_of
from itk_retina.report.page import write_report


@cache
def aligned(seed=0, shape=(96, 96)):
    return result_of(*np.random.default_rng(seed).integers(0, 255, (2, *shape), np.uint8))


def shifted(result, px):
    shift = np.eye(result.map.ndim + 1)
    shift[0, -1] = px
    return replace(result, map=result.map.between(np.eye(len(shift)), shift))


def outcomes_of(folder, results, **fields):
    """A pair whose result is None has the status "error". Their confidences put the others in order."""
    return [
        Outcome(name, "ok", "Fine.", place / 100, folder=folder / name, stamp=stamp_of(result), **fields)
        if result
        else Outcome(name, "error", "Unreadable.")
        for place, (name, result) in enumerate(results.items())
    ]


def run_batch(folder, results, **fields):
    """Writes what a batch does of the pages, and gives what it made of the folder's grades."""
    outcomes = outcomes_of(folder, results, **fields)
    for outcome in (each for each in outcomes if each.folder):
        outcome.folder.mkdir(parents=True, exist_ok=True)
        write_preview(results[outcome.id], outcome.folder / PREVIEW)
        if outcome.report:
            write_report(results[outcome.id], outcome.folder / "report.html", in_batch=True)
    grades = read_grades(folder / GRADES_CSV, outcomes)
    writers = {"index.html": partial(write_index, outcomes, grades=grades)}
    FOLDER.write(folder, writers, lambda _: {"grades": shown(outcomes, grades)}, Inputs())
    return grades


def write_grades(path, *rows):
    """Rows of id, grade, the result that was graded, and the day of January on which it was."""
    path.parent.mkdir(exist_ok=True)
    cells = ([name, grade, f"2020-01-{day:02}T10:00:00.000Z", stamp_of(of)] for name, grade, of, day in rows)
    write_table(path, ["id", "grade", "graded_at", "stamp"], cells)
    return path


def grades_in(path):
    return {row.text("id"): row.get("grade") for row in read_table(path, ["id", "grade"]).rows}
