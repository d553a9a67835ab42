"""Stamps, and what a batch and a grader's training make of a grades.csv."""

from dataclasses import replace

import numpy as np
import pytest
from grading_cases import aligned, outcomes_of, run_batch, shifted, write_grades
from report_cases import result_of

from itk_retina import InputError, load, register_batch
from itk_retina.batch.grades import CohortGrades, read_grades
from itk_retina.report.grades import is_same_alignment, stamp_of
from itk_retina.studies.grading.cases import graded_cases, read_cases
from itk_retina.transforms import BSpline, Map, RowMotion
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import over_box

VOLUME = aligned(0, (40, 40, 40))
# The moving image covers a sixteenth of the fixed one, from (500, 300).
NARROW = result_of(np.zeros((800, 800), np.uint8), np.ones((200, 200), np.uint8))
NARROW = replace(NARROW, map=Map(np.array([[1, 0, -500], [0, 1, -300], [0, 0, 1.0]])))
OVERLAP = np.array([[500, 300], [699, 499.0]])


def is_kept(result, other):
    return is_same_alignment(stamp_of(result), stamp_of(other))


def bent(result, displacement, coefficients):
    return replace(result, map=Map(result.map.matrix, (displacement.with_coefficients(coefficients),)))


@pytest.mark.parametrize("result", [aligned(), NARROW, VOLUME], ids=["alike", "narrow", "volume"])
def test_a_stamp_bears_a_shift_that_cannot_be_seen_and_no_other(result):
    for start in np.linspace(0, 0.2, 7):
        assert all(is_kept(shifted(result, start), shifted(result, start + px)) for px in (0.006, -0.1, 0.4))
    assert not any(is_kept(result, shifted(result, px)) for px in np.arange(0.6, 30, 0.2))


def test_a_stamp_tells_other_images_and_a_turn():
    assert not is_kept(aligned(0), aligned(1))
    assert not is_kept(aligned(), aligned().inverse())
    turned = affine_matrix(rotation_matrix(1), np.full(2, 47.5), np.full(2, 47.5))
    assert not is_kept(aligned(), replace(aligned(), map=Map(turned)))


@pytest.mark.parametrize(
    ("result", "box", "cells"), [(NARROW, OVERLAP, 14), (VOLUME, [[0] * 3, [39] * 3], 6)]
)
def test_a_stamp_sees_any_one_knot_of_a_spline(result, box, cells):
    spline, dense = (
        BSpline.over(*np.array(box, float), np.ptp(box, axis=0) / cells),
        over_box(*box, 2 * cells + 1),
    )
    seen = []
    for knot in np.random.default_rng(0).permutation(len(spline.coefficients))[:60]:
        coefficients = np.zeros_like(spline.coefficients)
        coefficients[knot, 0] = 5
        other = bent(result, spline, coefficients)
        if np.abs(other.map(dense) - result.map(dense)).max() > 1.2:
            seen.append(not is_kept(result, other))
    assert len(seen) > 10
    assert all(seen)


def test_a_stamp_sees_a_few_rows_move():
    rows = RowMotion.over(OVERLAP, np.array([0, 1.0]), 100)
    for knot in range(100):
        assert not is_kept(NARROW, bent(NARROW, rows, np.outer(np.arange(100) == knot, [2.0, 0])))


def test_a_batch_keeps_its_folders_grades_and_only_reads_the_file(cohort, tmp_path):
    pairs = [("a", cohort.parent / "0.jpg", cohort.parent / "0.png")]
    (outcome,) = register_batch(pairs, tmp_path, workers=1, report=False)
    path = write_grades(tmp_path / "grades.csv", ("a", 4, load(outcome.folder), 1))
    before = path.read_bytes()
    assert read_grades(path, register_batch(pairs, tmp_path, workers=1, report=False)).kept == {"a": 4}
    assert '"grade":4' in (tmp_path / "index.html").read_text(encoding="utf-8")
    assert path.read_bytes() == before


def test_each_row_is_kept_dropped_or_left_waiting(tmp_path):
    one, two = aligned(1), aligned(2)
    results = {"007": aligned(), "a": one, "twin": one, "moved": shifted(two, 1), "lost": None, "back": two}
    outcomes, path = outcomes_of(tmp_path, results), tmp_path / "grades.csv"
    assert read_grades(path, outcomes) == CohortGrades()
    rows = [
        ("7", 5, aligned(), 1),
        ("a", 2, one, 3),
        ("a", 4, one, 1),
        ("a", 1, two, 9),
        ("moved", 3, two, 1),
    ]
    write_grades(path, *rows, ("lost", 3, one, 1), ("back", 3, two, 1), ("back", None, two, 2))
    grades = read_grades(path, outcomes)
    assert (grades.kept, grades.dropped) == ({"007": 5, "a": 2}, ("moved",))
    assert {each.id: each.grade for each in grades.records}["lost"] == 3


@pytest.mark.parametrize(
    "text", ["", "a,b\n1,2\n", "id,grade\na,7\n", "id,grade\na,1\na,2\n", "id,grade\n,2\n"]
)
def test_an_unreadable_file_is_refused_by_name(tmp_path, text):
    (tmp_path / "grades.csv").write_text(text)
    with pytest.raises(InputError, match=r"grades\.csv"):
        read_grades(tmp_path / "grades.csv", outcomes_of(tmp_path, {"a": aligned()}))


def trained_on(paths, results):
    return {case.id: grade for case, grade in graded_cases(paths, read_cases(results))}


def test_a_plain_grade_stays_with_the_alignment_that_the_index_showed(tmp_path):
    results = {"a": aligned(0), "b": aligned(1), "c": aligned(2)}
    run_batch(tmp_path, results)
    (tmp_path / "grades.csv").write_text("id,grade\na,5\nb,4\nc,3\nTotal,12\n")
    assert run_batch(tmp_path, results | {"a": shifted(aligned(0), 3), "b": None}).kept == {"c": 3}
    changed = {name: shifted(result, 3 if name < "c" else 0.006) for name, result in results.items()}
    for _ in range(2):
        grades = run_batch(tmp_path, changed)
        assert (grades.kept, grades.dropped) == ({"c": 3}, ("a", "b"))
    assert trained_on(tmp_path / "grades.csv", changed) == {"c": 3}
    assert run_batch(tmp_path, results).kept == {"a": 5, "b": 4, "c": 3}


def test_training_leaves_out_what_was_dropped_or_taken_back_and_says_so(tmp_path, caplog):
    results = {name: aligned(seed) for seed, name in enumerate("abcd")}
    old = write_grades(tmp_path / "old.csv", *((name, 3, result, 1) for name, result in results.items()))
    new = write_grades(tmp_path / "new.csv", ("c", None, aligned(2), 2), ("gone", 1, aligned(9), 2))
    now = results | {"a": shifted(aligned(0), 2), "b": shifted(aligned(1), 0.006)}
    assert trained_on([new, old], now) == {"b": 3, "d": 3}
    assert caplog.messages == ["grades: left out 2 whose alignment has changed or is gone: a, gone"]
