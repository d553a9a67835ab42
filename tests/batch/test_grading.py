"""Grades and downloads on real file:// pages, in Chromium and in Firefox."""

import json
import re
import shutil

import numpy as np
import pytest
from browsers import chromium, firefox, until
from grading_cases import aligned, grades_in, run_batch, shifted, write_grades
from report_cases import ring_result

from itk_retina.io.points import read_landmarks
from itk_retina.report.grades import is_same_alignment, stamp_of
from itk_retina.report.page import write_report

ODD = "=é, 1"
# The last two rows have the same images.
RESULTS = {"007": aligned(0), ODD: aligned(1), "c": aligned(2), "twin": aligned(2)}


# Playwright holds the thread's event loop while it runs, so it must not outlive a module.
@pytest.fixture(scope="module", params=[chromium, firefox])
def visit(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as visit:
        yield visit


@pytest.fixture
def user(visit, tmp_path):
    (tmp_path / "downloads").mkdir()
    with visit(tmp_path / "downloads") as user:
        yield user


@pytest.fixture
def folder(tmp_path):
    run_batch(tmp_path / "cohort", RESULTS)
    return tmp_path / "cohort"


def give(user, *keys):
    for key in keys:
        user.wait_for(f".grades [value='{key}'][aria-disabled=false]")
        user.press(key)


def grade_from_start(user, folder, *keys):
    user.goto(folder / "index.html")
    user.click("#start")
    give(user, *keys)
    user.press("Escape")


def shown(user):
    """The grade on each card, or a dash."""
    return "".join(text[7] if text.startswith("graded") else "-" for text in user.all("article .grade"))


def load(user, path):
    user.run("document.getElementById('message').textContent = ''")
    user.choose("#grades-file", path)
    return until(lambda: user.text("#message"))


def test_grading_resumes_takes_back_and_ends(user, folder):
    user.goto(folder / "index.html")
    user.click("[data-id=c] .view")
    give(user, "3")
    user.goto(folder / "index.html")
    user.click("#start")
    give(user, "5", "4")
    assert (user.text("#name"), shown(user)) == ("twin", "543-")
    give(user, "0", "0")
    assert (user.text("#name"), shown(user)) == (ODD, "5-3-")
    user.press("ArrowRight")
    user.press("ArrowRight")
    give(user, "1")
    user.press("2")
    assert (user.text("#end-title"), shown(user)) == ("That was the last pair", "5-31")
    user.click("#resume")
    give(user, "2")
    assert user.text("#end-title") == "Every pair is graded"
    assert user.is_warned_on_leaving()
    path = user.download("#end-save")
    assert (path.name, grades_in(path)) == ("grades.csv", {"007": "5", ODD: "2", "c": "3", "twin": "1"})
    assert "\n\"'=é" in path.read_text(encoding="utf-8")
    assert not user.is_warned_on_leaving()


def test_no_pair_is_graded_unseen(user, folder):
    (folder / "c/preview.jpg").unlink()
    user.goto(folder / "index.html")
    user.click("#start")
    user.wait_for(".grades [value='5'][aria-disabled=false]")
    user.click(".grades [value='5']", count=2)
    user.wait_for(".grades [value='5'][aria-disabled=false]")
    keys = "[{}].forEach(key => document.dispatchEvent(new KeyboardEvent('keydown', key)))"
    user.run(keys.format("{key: '5', repeat: true}"))
    assert shown(user) == "5---"
    user.run(keys.format("{key: '4'}, {key: '3'}"))  # one finger on two keys
    user.wait_for("#large[data-state=missing]")
    user.press("1")
    assert shown(user) == "54--"


def test_grades_travel_with_the_folder_until_the_alignment_changes(user, folder, tmp_path):
    grade_from_start(user, folder, "5", "4", "3")
    assert user.text("#unsaved") == "3 not saved"
    shutil.copy(user.download("#download"), folder)
    moved = folder.rename(tmp_path / "moved")
    hair = {name: shifted(result, 0.006) for name, result in RESULTS.items()}
    assert run_batch(moved, hair).kept == {"007": 5, ODD: 4, "c": 3}
    user.run("localStorage.clear()")
    user.goto(moved / "index.html")
    assert (shown(user), user.text("#unsaved"), user.text("#dropped")) == ("543-", "", "")

    assert run_batch(moved, hair | {"007": shifted(aligned(0), 2), "c": aligned(9)}).dropped == ("007", "c")
    user.goto(moved / "index.html")
    assert shown(user) == "-4--"
    assert user.text("#dropped").endswith("changed: 007, c")
    assert grades_in(user.download("#download")) == {ODD: "4"}
    (tmp_path / "plain.csv").write_text("id,grade\n007,5\n")
    assert "alignment changed: 007" in load(user, tmp_path / "plain.csv")


def test_the_browser_alone_keeps_grades_over_a_rerun(user, folder):
    grade_from_start(user, folder, "5", "4", "3")
    run_batch(folder, RESULTS | {"007": shifted(aligned(0), 0.1), ODD: aligned(9), "c": None})
    user.goto(folder / "index.html")
    assert user.text("#dropped").endswith(f"changed: {ODD}")
    assert grades_in(user.download("#download")) == {"007": "5", "c": "3"}


def test_a_grade_taken_back_stays_so_and_no_row_of_the_file_is_lost(user, folder):
    old = write_grades(folder / "grades.csv", ("007", 5, aligned(0), 1), ("gone", 2, aligned(7), 1))
    run_batch(folder, RESULTS)
    grade_from_start(user, folder)
    user.click("[data-id='007'] .view")
    give(user, "0")
    user.goto(folder / "index.html")
    assert (shown(user), user.text("#unsaved")) == ("----", "1 not saved")
    new = user.download("#download")
    assert grades_in(new) == {"007": "", "gone": "2"}
    user.goto(folder / "index.html")
    assert "later or unsaved grade stands here: 007" in load(user, old)
    assert shown(user) == "----"
    shutil.copy(new, folder)
    assert not run_batch(folder, RESULTS).kept


def test_a_loaded_file_says_what_was_taken_and_spares_unsaved_grades(user, folder, tmp_path):
    user.goto(folder / "index.html")
    user.click("[data-id=c] .view")
    give(user, "3")
    user.press("Escape")
    rows = [
        ("7", "Very good", aligned(0)),
        (ODD, 2, aligned(1)),
        ("c", 1, aligned(2)),
        ("twin", 5, aligned(8)),
    ]
    path = write_grades(tmp_path / "theirs.csv", *((*row, 1) for row in rows), ("x", 1, aligned(8), 1))
    # As Excel saves it where a comma is the decimal mark, after it has taken 007 for a number.
    text = path.read_text("utf-8-sig").replace(",", ";").replace("é;", "é,").replace("id;grade", "ID;Grade")
    path.write_text(f"Grades;;;\n{text};;;\n", "utf-8-sig", newline="\r\n")
    assert load(user, path) == (
        "theirs.csv: 2 taken. 1 not taken, as a later or unsaved grade stands here: c. "
        "1 not taken, as the images or their alignment changed: twin. "
        "1 not taken, as no result has the id: x."
    )
    assert (shown(user), user.text("#unsaved")) == ("423-", "1 not saved")
    path.write_text("id,grade\ntwin,1\n007,6\nc,\n")
    assert "1 taken on trust" in (said := load(user, path))
    assert "not 1 to 5: 007" in said
    path.write_text("fixed_x,fixed_y\n1,2\n")
    assert "is no table with the columns id and grade" in load(user, path)
    assert shown(user) == "4231"


def test_a_cell_changed_in_a_spreadsheet_replaces_the_saved_grade(user, folder, tmp_path):
    write_grades(folder / "grades.csv", ("c", 5, aligned(2), 1))
    run_batch(folder, RESULTS)
    user.goto(folder / "index.html")
    write_grades(folder / "grades.csv", ("c", 4, aligned(2), 1))
    run_batch(folder, RESULTS)
    user.goto(folder / "index.html")
    assert shown(user) == "--4-"
    load(user, write_grades(tmp_path / "changed.csv", ("c", 2, aligned(2), 1)))
    user.goto(folder / "index.html")
    assert shown(user) == "--2-"


def test_a_report_and_the_index_agree(user, folder):
    run_batch(folder, {ODD: aligned(1)}, report=True)
    grade_from_start(user, folder, "4")
    user.follow("article a")
    user.wait_for("[data-ready] #grades [value='4'][aria-pressed=true]")
    user.press("2")
    assert user.text("#grade-state").startswith("Not saved")
    assert user.is_warned_on_leaving() != user.shares_storage
    path = user.download("#save-grade")
    assert re.search(r"é.*1_.*moving.*_grade\.csv", path.name)
    assert grades_in(path) == {ODD: "2"}
    assert not user.is_warned_on_leaving()
    user.goto(folder / "index.html")
    assert (shown(user), user.text("#unsaved")) == ("2" if user.shares_storage else "4", "1 not saved")


def test_the_link_back_takes_a_reports_grade_to_the_index(user, folder):
    run_batch(folder, {ODD: aligned(1)}, report=True)
    for key, expected in (("3", "3"), ("0", "-")):
        user.goto(folder / ODD / "report.html")
        user.wait_for("[data-ready]")
        user.press(key)
        user.follow("#index")
        assert shown(user) == expected


def test_a_report_keeps_its_grade_only_for_its_alignment(user, tmp_path):
    def opened(result):
        write_report(result, tmp_path / "report.html")
        user.goto(tmp_path / "report.html")
        user.wait_for("[data-ready]")
        return user.all("#grades [aria-pressed=true]", "each.value"), user.text("#grade-state")

    opened(aligned())
    user.press("4")
    assert user.is_warned_on_leaving()
    assert opened(shifted(aligned(), 0.006))[0] == ["4"]
    assert opened(shifted(aligned(), 1)) == (["0"], "A grade was dropped: it was given to another alignment.")


def test_grades_that_the_first_release_left_in_the_browser_are_found(user, folder):
    user.goto(folder / "index.html")
    for name, digest in (("007", stamp_of(aligned(0)).split("-")[2]), ("c", "0123456789abcdef")):
        user.run(f"localStorage.setItem({json.dumps(f'itk-retina|{folder / name}/|{digest}')}, 4)")
    user.goto(folder / "index.html")
    assert (shown(user), user.text("#dropped")[-3:]) == ("4---", ": c")


def test_grades_that_the_browser_cannot_store_can_still_be_saved(user, folder):
    user.goto(folder / "index.html")
    user.run("void (Storage.prototype.setItem = () => { throw new DOMException('full'); })")
    user.click("#start")
    give(user, "5")
    assert "will not keep them" in user.text("#unsaved")
    assert grades_in(user.download("#save")) == {"007": "5"}


def test_the_page_compares_stamps_as_python_does(user, folder):
    user.goto(folder / "index.html")
    stamps = [stamp_of(shifted(aligned(), px)) for px in np.arange(-1, 1, 0.02)]
    stamps += [stamp_of(aligned(1)), stamps[50][:-1], ""]
    expected = [is_same_alignment(stamps[50], each) for each in stamps]
    assert 30 < sum(expected) < 60
    compare = f"{json.dumps(stamps)}.map((each, _, all) => isSameAlignment(all[50], each))"
    assert user.run(compare) == expected


def test_an_outline_and_landmarks_are_downloaded(user, tmp_path):
    result, _ = ring_result((700, 600), (400, 400), 0.9)
    write_report(result, tmp_path / "report.html")
    user.goto(tmp_path / "report.html")
    user.wait_for("[data-ready]")

    def click_on(panes):
        boxes = user.all("#stage canvas", "each.getBoundingClientRect().toJSON()")
        for dx, dy in ((-60, -50), (60, -50), (60, 50), (-60, 50)):
            for box in boxes[:panes]:
                user.click_at(box["x"] + box["width"] / 2 + dx, box["y"] + box["height"] / 2 + dy)

    user.click("#tools [value=outline]")
    click_on(panes=1)
    fixed, moving = read_landmarks(user.download("#save-outline"))
    assert np.abs(result.fixed_to_moving(fixed) - moving).max() < 0.02
    assert np.divide(*np.ptp(fixed, axis=0)) == pytest.approx(1.2, abs=0.02)
    user.click("#tools [value=landmarks]")
    click_on(panes=2)
    for points in read_landmarks(user.download("#save-landmarks")):
        assert (len(points), np.divide(*np.ptp(points, axis=0))) == (4, pytest.approx(1.2, abs=0.02))
