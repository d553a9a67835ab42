"""The index page in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from itk_retina.io.tables import read_table


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, cohort, finished):
    with browser.new_context(offline=True) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.goto((cohort.parent / "out/index.html").as_uri())
        yield page
        assert not problems


def test_doubtful_pairs_come_first_with_their_pictures_and_users_text_stays_text(page):
    names = page.locator("article h2").all_text_contents()
    assert (names[:2], set(names[2:])) == (["wrong", "lost"], {"a", "=1+1", "é & #c"})
    assert "<b>.png" in page.locator(".error .reason").text_content()
    load = "images => Promise.all(images.map(each => each.decode().then(() => each.naturalWidth)))"
    widths = page.locator("main img").evaluate_all(load)
    assert widths == [1280] * 8
    assert page.get_by_role("link", name="é & #c").get_attribute("href") == "%C3%A9%20%26%20%23c/report.html"


def test_pairs_are_graded_by_keyboard_and_the_grades_outlive_the_page(page, tmp_path):
    first, second, third, fourth = page.locator("article:has(.view) h2").all_text_contents()
    page.get_by_text("Review and grade").click()
    for key in ("1", "5", "3", "ArrowLeft", "4", "2", "0", "v", "v"):
        page.keyboard.press(key)
    assert page.locator("#name").text_content() == fourth
    assert page.locator("#large img").last.is_hidden()
    page.reload()
    assert page.locator("#graded").text_content() == "3 of 4 graded"
    page.get_by_text("Review and grade").click()
    assert page.locator("#name").text_content() == fourth
    page.get_by_role("button", name="weak").click()
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.get_by_text("Download grades").click()
    download.value.save_as(tmp_path / "grades.csv")
    rows = read_table(tmp_path / "grades.csv", ["id", "grade"]).rows
    assert {row.text("id"): row.number("grade") for row in rows} == {first: 1, second: 5, third: 4, fourth: 2}
    assert "\n'=1+1," in (tmp_path / "grades.csv").read_text(encoding="utf-8")


def test_a_pairs_own_report_shows_the_grade_given_here(page):
    page.get_by_role("button", name="Review é & #c").click()
    page.keyboard.press("4")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="é & #c").click()
    expect(page.locator("button[value='4']")).to_have_attribute("aria-pressed", "true")
