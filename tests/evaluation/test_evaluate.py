import base64
import csv
import re
import sys
import time
import types
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
from clinic_files import retina, second_view

from itk_retina import InputError, evaluate, register
from itk_retina.batch.pairs import read_pairs
from itk_retina.cli import main
from itk_retina.evaluation import trials

POINTS = np.array([[100, 100], [220, 110], [110, 220], [210, 200], [160, 160]])
HOSTILE = "<script>$\\frac$"
ROWS = """id,fixed,moving,landmarks,true_transform,tolerance_px,same_eye
right,0.png,0_view.png,true.csv,,2,
off,0.png,0_view.png,off.csv,,2,yes
=earlier,0.png,0_view.png,,result,,
unknown,0.png,0_view.png,,,,
two eyes,0.png,1_view.png,,,,no
mislabelled,1.png,1_view.png,,,,no
lost,0.png,<b>.png,true.csv,,2,
"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    for seed in range(2):
        view, matrix = second_view(photo := retina(seed=seed))
        PIL.Image.fromarray(photo).save(folder / f"{seed}.png")
        PIL.Image.fromarray(view).save(folder / f"{seed}_view.png")
    for name, shift in (("true", (0, 0)), ("off", (4.5, 6))):
        rows = np.hstack([POINTS, POINTS @ matrix[:, :2].T + matrix[:, 2] + shift])
        np.savetxt(
            folder / f"{name}.csv", rows, "%f", ",", header="fixed_x,fixed_y,moving_x,moving_y", comments=""
        )
    register(folder / "0.png", folder / "0_view.png").save(folder / "result", report=False)
    (folder / "pairs.csv").write_text(ROWS)
    (folder / "one.csv").write_text("fixed,moving,landmarks\n0.png,0_view.png,true.csv\n")
    (folder / "bare.csv").write_text("fixed,moving\n0.png,0_view.png\n")
    return folder / "pairs.csv"


@pytest.fixture(scope="module")
def evaluation(table):
    methods = {"auto": {}, HOSTILE: {"method": "sift:features=500"}}
    return evaluate(table, table.parent / "out", methods=methods, workers=1)


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_each_kind_of_row_is_judged_by_its_own_truth(evaluation):
    own = {trial.id: trial for trial in evaluation.scores["auto"].trials}
    assert {name: (trial.solved, trial.false_ok) for name, trial in own.items()} == {
        "right": (True, False),
        "off": (False, True),
        "=earlier": (True, False),
        "unknown": (None, None),
        "two eyes": (None, False),
        "mislabelled": (None, True),
        "lost": (False, False),
    }
    assert own["off"].errors.landmark_error_px == pytest.approx(7.5, abs=0.3)
    assert own["off"].errors.translation_error_px == pytest.approx(7.5, abs=0.3)
    assert own["lost"].status == "error" and "<b>.png" in own["lost"].reason


def test_the_files_and_the_summary_agree(evaluation, table):
    auto, sift = rows_of(table.parent / "out" / "scores.csv")
    counts = [auto[name] for name in ("pairs", "measured", "solved", "ok", "false_ok", "not_run")]
    assert counts == ["7", "4", "2", "5", "2", "1"]
    assert float(auto["auc"]) == (25 + 18 + 25 + 0) / 100
    assert (sift["method"], sift["solved"]) == (HOSTILE, "2")
    assert str(evaluation).splitlines()[1].split()[:5] == ["auto", "2/4", "0.680", "5/7", "2"]
    rows = rows_of(table.parent / "out" / "errors.csv")[::2]
    assert [row["solved"] for row in rows] == ["1", "0", "1", "", "", "", "0"]
    assert rows[2]["id"] == "'=earlier"


def test_the_page_is_whole_offline_and_keeps_users_text_as_text(evaluation, table):
    page = (table.parent / "out" / "evaluation.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<b>.png" not in page and "://" not in page
    assert page.count('<td class="false"') == 4
    figures = [base64.b64decode(code) for code in re.findall(r'src="data:[^,]*,([^"]*)"', page)]
    assert len(figures) == page.count("<img") == 7
    assert HOSTILE in ElementTree.fromstring(figures[2]).itertext()


def test_metrics_go_with_each_of_our_methods_and_a_toolkit_gives_no_verdict(table):
    def closeness(a, b, mask):
        return np.corrcoef(a[mask], b[mask])[0, 1]

    settings = {"metrics": ["ncc", closeness], "scale": 0.9, "transform": "rigid", "workers": 1}
    scores = evaluate(table.with_name("one.csv"), methods=["thesis", "simpleitk"], **settings).scores
    first, second, toolkit = scores.values()
    assert (first.method, toolkit.method) == ("thesis with ncc", "simpleitk") and "closeness" in second.method
    assert first.median() == pytest.approx(second.median(), abs=0.05)
    assert (toolkit.solved, toolkit.ok, toolkit.false_ok) == (1, None, None)


def test_a_trial_that_hangs_is_stopped_at_the_time_limit(table):
    def endless(a, b, mask):
        time.sleep(600)

    settings = {"methods": "intensity", "metrics": endless, "time_limit": 0.5}
    (trial,) = evaluate(table.with_name("one.csv"), **settings).trials
    assert (trial.status, trial.solved) == ("error", False) and "time limit of 0.5 s" in trial.reason


def test_the_time_of_an_import_is_not_counted(table, monkeypatch):
    result = register(table.with_name("0.png"), table.with_name("0_view.png"))
    clock = [0]

    def importing(*images):
        clock[0] += 1 if "slow_library" in sys.modules else 100
        monkeypatch.setitem(sys.modules, "slow_library", types.ModuleType("slow_library"))
        return result

    monkeypatch.setattr(trials, "register", importing)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    seconds = [trials.Contender("m", {}).timed(read_pairs(table)[0], None, False).seconds for _ in range(2)]
    assert (seconds, clock) == ([1, 1], [102])


def test_the_command_needs_only_a_table_even_without_a_truth(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for options, false_ok in (([], "-"), (["--different-eyes"], "1")):
        assert main(["evaluate", table.with_name("bare.csv"), *options]) == 0
        printed = capsys.readouterr().out
        assert printed.splitlines()[1].split()[:5] == ["auto", "-", "-", "1/1", false_ok]
        assert ("add a column landmarks" in printed) == (not options)
    assert "none with a truth" in Path("evaluation/evaluation.html").read_text(encoding="utf-8")


def test_the_command_says_when_no_trial_could_run(tmp_path, capsys):
    (tmp_path / "pairs.csv").write_text("fixed,moving,landmarks\ngone.png,b.png,c.csv\n")
    assert (
        main(["evaluate", tmp_path / "pairs.csv", "-o", tmp_path, "--method", "auto", "sift", "-j", 1]) == 2
    )
    assert capsys.readouterr().err.count("gone.png") == 1


@pytest.mark.parametrize("name", ["errors.csv", "scores.csv", "evaluation.html"])
def test_a_file_of_the_users_own_is_not_overwritten(evaluation, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="would overwrite"):
        evaluation.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": "surf"}, "choose from auto.*sift"),
        ({"methods": []}, "at least one"),
        ({"methods": ["auto", "AUTO"]}, "listed twice"),
        ({"methods": {"mine": "auto"}}, "expected keywords"),
        ({"method": "auto"}, "methods="),
        ({"metrics": "nmii"}, "unknown metric"),
        ({"methods": "sift", "metrics": "mi"}, "keeps its own metric"),
        ({"methods": "simpleitk", "transform": "tps"}, "has no transform"),
        ({"tolerance_px": -1}, "tolerance_px"),
        ({"time_limit": 0}, "time_limit"),
        ({"different_eyes": True}, "row 2: has a truth"),
    ],
)
def test_bad_settings_are_refused_before_any_work(table, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        evaluate(table, tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()
