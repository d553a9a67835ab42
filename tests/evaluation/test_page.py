"""evaluation.html and errors.csv, of made-up trials and of ones that cannot run."""

import html
import re
from pathlib import Path

import matplotlib.colors
import numpy as np
import pytest
from browsers import launched_chromium
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from itk_retina.batch.pairs import read_pairs
from itk_retina.cli import main
from itk_retina.evaluation.baselines import Ants
from itk_retina.evaluation.errors import LOST, Errors
from itk_retina.evaluation.evaluate import Evaluation
from itk_retina.evaluation.figures import COLOURS, draw_boxes, draw_curves
from itk_retina.evaluation.trials import Score, Trial


def score_of(method, errors_px, *more):
    trials = [Trial(f"p{error}", method, "ok", "", Errors(*[error] * 4), 3, seconds=1) for error in errors_px]
    return Score(method, [*trials, *more])


def test_a_box_holds_the_errors_that_were_measured_and_no_others():
    absent = Trial("a", "m", "error", "", LOST), Trial("b", "m", "failed", "", LOST, 3, seconds=1)
    ax = Figure().add_subplot()
    draw_boxes(ax, [score_of("m", [0.5, 2, 3e4], *absent), score_of("n", [], absent[0])], "corner_error_px")
    assert [line.get_xdata().tolist() for line in ax.lines] == [[0.5, 2, 3e4]]
    assert [text.get_text() for text in ax.texts] == ["1 not run, 1 infinite", "1 not run"]


@pytest.mark.parametrize("count", [2, len(COLOURS)])
def test_each_of_several_curves_shows_where_all_coincide(count):
    canvas = FigureCanvasAgg(Figure())
    ax = canvas.figure.add_subplot()
    draw_curves(ax, [score_of(str(index), [index + 1, 8]) for index in range(count)], relative=False)
    canvas.draw()
    (left, height), (right, _) = ax.transData.transform([[9, 100], [25, 100]]).round().astype(int)
    shared = np.asarray(canvas.buffer_rgba())[-height - 1, left:right, :3] / 255
    for colour in COLOURS[:count]:
        assert (np.abs(shared - matplotlib.colors.to_rgb(colour)) < 0.02).all(axis=1).mean() > 0.5 / count


def test_a_verdict_stands_under_its_methods_heading(tmp_path):
    trials = [Trial("a", method, "failed", "", None, same_eye=False, seconds=1) for method in ("one", "two")]
    Evaluation(trials).save(tmp_path)
    ends = """(selector) => [...document.querySelectorAll(selector)].map((cell) => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getBoundingClientRect().right;
    })"""
    with launched_chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "evaluation.html").as_uri())
        headings, verdicts = (page.evaluate(ends, f"#pairs {each}") for each in ("thead th + th", "td small"))
    assert len(verdicts) == 2 and verdicts == pytest.approx(headings, abs=2)


def test_the_page_says_what_helped_and_what_was_left_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Ants, "installed", lambda: False)
    Path("pairs.csv").write_text(
        "id,fixed,moving,start_landmarks\nalone,a.png,b.png,\nhelped,a.png,b.png,c.csv"
    )
    assert main(["evaluate", "pairs.csv", "--baselines", "--transform", "quadratic", "-j", 1]) == 2
    page = html.unescape(Path("evaluation/evaluation.html").read_text(encoding="utf-8"))
    for text in (page, capsys.readouterr().out):
        assert "1 of 2 pairs had starting landmarks" in text
        assert "ants was left out: it is not installed" in text
        assert "simpleitk was left out: it has no quadratic transform" in text
        assert "sift was left out" not in text
    assert re.findall(r"<th>(\w+) <small>(.*?)</small>", page) == [
        ("alone", ""),
        ("helped", "starting landmarks"),
    ]


def test_no_folder_reaches_the_page_and_no_untyped_one_the_tables(tmp_path, monkeypatch):
    home = tmp_path / "Doe, Jane"
    (home / "Roe result").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)
    Path("pairs.csv").write_text(
        "fixed,moving,true_transform\nRoe Ann/a.png,Roe Ann/b.png,\n~/Poe/a.png,Poe\\slo\\b.png,Roe result"
    )
    first, second = read_pairs("pairs.csv")
    reasons = [
        (
            first,
            f"{first.fixed} and {first.moving}: 3/4 differ",
            "Roe Ann/a.png and Roe Ann/b.png: 3/4 differ",
        ),
        (second, f"{second.fixed}: is empty", "~/Poe/a.png: is empty"),
        (first, f"{first.row.error('is bad')}", "pairs.csv, row 2: is bad"),
        (second, f"{home}/Roe result/result.json: in '/srv/Doe/x.h5'", "Roe result/result.json: in 'x.h5'"),
    ]
    methods = [f"elastix:maps=[{home}/own.txt]"] * 2 + ["elastix:maps=Roe Ann/own.txt"] * 2
    trials = [
        Trial.of_error(pair, method, said) for (pair, said, _), method in zip(reasons, methods, strict=True)
    ]
    Evaluation(trials).save("out")
    page = Path("out/evaluation.html").read_text(encoding="utf-8")
    assert not re.search("Doe|Jane|Roe|Ann|Poe|pytest", re.sub(r'src="data:[^"]*"', "", page))
    assert "a.png and b.png: 3/4 differ" in page and "b.png (row 3)" in page and "maps=own.txt" in page
    Evaluation([Trial.of_error(pair, "auto", said) for pair, said, _ in reasons]).save("out")
    table = Path("out/errors.csv").read_text(encoding="utf-8-sig")
    assert "Doe" not in table and all(typed in table for _, _, typed in reasons)
