"""The index page's contents and layout, in a real browser. test_grading.py has what it does with grades."""

from dataclasses import replace

import numpy as np
import pytest
from browsers import chromium
from grading_cases import aligned, outcomes_of, run_batch

from itk_retina.batch.grades import CohortGrades
from itk_retina.batch.index import tally, write_index
from itk_retina.batch.outcome import Outcome


@pytest.fixture(scope="module")
def visit():
    with chromium(None) as visit:
        yield visit


def test_doubtful_pairs_come_first_with_their_pictures_and_users_text_stays_text(visit, cohort, finished):
    with visit(None) as user:
        user.goto(cohort.parent / "out/index.html")
        names = user.all("article h2")
        assert (names[:2], set(names[2:])) == (["wrong", "lost"], {"a", "=1+1", "é & #c"})
        assert "<b>.png" in user.text(".error .reason")
        load = "images => Promise.all(images.map(each => each.decode().then(() => each.naturalWidth)))"
        assert user.page.locator("main img").evaluate_all(load) == [1280] * 8
        link = user.page.get_by_role("link", name="é & #c")
        assert link.get_attribute("href") == "%C3%A9%20%26%20%23c/report.html"


def test_corrected_pending_and_volume_pairs_are_shown_as_such(visit, tmp_path):
    results = {"flat": aligned(), "volume": aligned(0, (20, 20, 20))}
    run_batch(tmp_path, results)
    flat, volume = outcomes_of(tmp_path, results)
    outcomes = [replace(flat, by_hand=True), replace(volume, volume=True), Outcome("later", "pending", "")]
    write_index(outcomes, tmp_path / "index.html", grades=CohortGrades())
    assert tally(outcomes) == "3 pairs: 1 pending, 2 ok"
    assert str(tmp_path) not in (tmp_path / "index.html").read_text(encoding="utf-8")
    with visit(None) as user:
        user.goto(tmp_path / "index.html")
        assert user.all("article h2") == ["later", "flat", "volume"]
        assert user.text("[data-id=flat] .by-hand") == "corrected by hand"
        user.click("#start")
        for expected in (True, False):
            said = user.page.inner_text("dialog")
            assert [words in said for words in ("corrected by hand", "disc", "vessels")] == [expected] * 3
            assert "average" in said
            assert "report" not in said
            user.press("ArrowRight")


@pytest.mark.parametrize(("width", "height", "least"), [(1024, 768, 720), (768, 1024, 680), (1366, 660, 640)])
def test_the_dialog_shows_all_of_a_large_picture_and_works_by_touch(
    visit, cohort, finished, width, height, least
):
    with visit(None, viewport={"width": width, "height": height}, has_touch=True) as user:
        user.goto(cohort.parent / "out/index.html")
        user.page.tap("#start")
        user.wait_for(".grades [value='2'][aria-disabled=false]")
        is_whole = """(box => [box.left + 3, box.right - 3].every(x => [box.top + 3, box.bottom - 3].every(
            y => each.contains(document.elementFromPoint(x, y)))))(each.getBoundingClientRect())"""
        assert all(user.all("#large, aside button, #report", is_whole))
        assert np.subtract(*user.all("#about, #reason", "each.getBoundingClientRect().bottom")) >= 0
        picture = user.page.locator("#large").bounding_box()
        assert picture["width"] == picture["height"] >= least
        assert user.text("#reason") == next(each.reason for each in finished if each.id == "wrong")
        assert user.all("#report", "each.getAttribute('href')") == ["wrong/report.html"]
        user.page.tap("#large")
        assert user.text("#shown") == "other squares"
        places = user.all(".grades button", "each.getBoundingClientRect().toJSON()")
        assert min(place["height"] for place in places) >= 44
        user.page.tap(".grades [value='2']")
        assert user.text("[data-id=wrong] .grade") == "graded 2: weak, not saved"
        assert user.all(".grades button", "each.getBoundingClientRect().toJSON()") == places
