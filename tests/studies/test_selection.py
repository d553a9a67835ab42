import json
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from itk_retina import InputError, load, read_settings, register, register_batch, select_features, simulate
from itk_retina.cli import main
from itk_retina.evaluation.errors import measure_errors
from itk_retina.evaluation.truth import Truth
from itk_retina.features import Feature
from itk_retina.studies.selection import CANDIDATES, forward_search

# "a" is best alone, but "b" and "c" are best together.
TRAP = {"a": 5, "b": 6, "c": 7, "ab": 4, "ac": 4.5, "abc": 3, "bc": 1}


def search(errors, most=4, floating=False):
    steps = forward_search(
        tuple("abcd"), lambda sets: [errors.get("".join(s), 9) for s in sets], most, floating
    )
    return ["".join(step.features) for step in steps]


def test_only_the_floating_search_drops_an_early_choice():
    assert search(TRAP) == ["a", "ab", "abc", "abcd"]
    assert search(TRAP, floating=True) == ["a", "ab", "abc", "bc", "abc"]
    assert search(TRAP, most=2) == ["a", "ab"]
    assert search({"d": 1}) == ["d", "ad"]


def test_the_candidates_are_all_derivatives_to_the_fourth_order():
    assert len({Feature.parse(name) for name in CANDIDATES}) == (1 + 3 + 4 + 5) * 4


@pytest.fixture(scope="module")
def cohort(photograph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    small = cv2.resize(photograph, (500, 500), interpolation=cv2.INTER_AREA)
    view = simulate.simulate_slo(small, centre=(0.45, 0.5), size=210, degrees=1, curve=0)
    Image.fromarray(small).save(folder / "fundus.png")
    Image.fromarray(view.pixels).save(folder / "slo.png")
    header = "fixed_x,fixed_y,moving_x,moving_y"
    np.savetxt(folder / "points.csv", np.hstack(view.landmarks()), "%f", ",", header=header, comments="")
    (folder / "pairs.csv").write_text("id,fixed,moving,landmarks\na,fundus.png,slo.png,points.csv\n")
    return folder, view


def test_the_saved_settings_give_the_error_that_was_reported(cohort, tmp_path):
    (folder, view), path = cohort, tmp_path / "settings.json"
    candidates = ["Lw:2", "Lwvvv:1"]
    found = select_features(folder / "pairs.csv", path, candidates=candidates, most=1, scale=1, workers=1)
    assert found.error_px == min(found.tried[name,] for name in candidates) < 2
    assert found.default_error_px == found.tried["Lw:2", "Lw:4"]
    result = register(folder / "fundus.png", folder / "slo.png", settings=path)
    assert result.settings == found.settings.to_dict()
    assert result.settings["metric"] == f"fnmi:features={found.features[0]}"
    truth = Truth.of_landmarks(view.landmarks(), result.fixed.geometry, result.moving.geometry)
    assert measure_errors(result.fixed_to_moving, truth).corner_error_px == pytest.approx(
        found.error_px, abs=0.01
    )


def test_the_commands_write_and_read_a_settings_file(cohort, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(cohort[0])
    path = tmp_path / "settings.json"
    select = [
        "select-features",
        "pairs.csv",
        "--candidates",
        "Lw:1",
        "--scale",
        1,
        "--floating",
        "-j",
        1,
        "-o",
    ]
    assert main([*select, "points.csv"]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert main([*select, path]) == 0
    assert "Chose Lw:1" in capsys.readouterr().out
    how = ["--settings", path, "--method", "thesis:rotations=5"]
    assert main(["register", "fundus.png", "slo.png", "-o", tmp_path / "one", *how]) == 0
    assert main(["batch", "pairs.csv", "-j", 1, "--no-report", "-o", tmp_path / "all", *how]) == 0
    expected = read_settings(path) | {"method": "thesis:rotations=5", "rotation": None}
    assert load(tmp_path / "one").settings == load(tmp_path / "all/a").settings == expected


def test_explicit_defaults_win_and_a_changed_file_is_not_resumed(cohort, tmp_path):
    folder, path = cohort[0], tmp_path / "settings.json"
    path.write_text('{"method": "thesis", "rotation": "full", "transform": "rigid"}', encoding="utf-8-sig")
    used = register(
        folder / "fundus.png", folder / "slo.png", settings=path, method="auto", rotation=15
    ).settings
    assert (used["method"], used["rotation"], used["transform"]) == ("auto", 15, "rigid")
    for model in ("rigid", "affine"):
        path.write_text(json.dumps({"transform": model}))
        (outcome,) = register_batch(folder / "pairs.csv", tmp_path / "out", settings=path, report=False)
        assert (outcome.model, outcome.resumed) == (model, False)


@pytest.mark.parametrize(
    "metric",
    [
        "function:call=own_measure.f",
        " FUNCTION :call=own_measure.f",
        "weighted:metrics=mi+[function:call=own_measure.f]",
    ],
)
def test_a_settings_file_imports_nothing(metric, tmp_path, monkeypatch):
    (tmp_path / "own_measure.py").write_text("def f(a, b):\n    return 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "s.json").write_text(json.dumps({"metric": metric}))
    with pytest.raises(InputError, match="may not run code"):
        register(np.eye(32), np.eye(32), settings=tmp_path / "s.json", metric="mi")
    assert "own_measure" not in sys.modules


@pytest.mark.parametrize(
    "text",
    [
        *("", "[]", "{", '{"metrik": "mi"}', '{"metric": ["mi"]}', '{"scale": true}', '{"scale": NaN}'),
        *(
            '{"scale": 1, "scale": 2}',
            '{"method": "magic"}',
            '{"format": "other"}',
            f'{{"scale": {10**400}}}',
        ),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_settings_file_is_named(text, tmp_path):
    (tmp_path / "mine.json").write_text(text)
    with pytest.raises(InputError, match=r"mine\.json"):
        read_settings(tmp_path / "mine.json")


def test_what_cannot_be_searched_is_refused(cohort, tmp_path):
    pairs = cohort[0] / "pairs.csv"
    for bad in (
        {"metric": "mi"},
        {"candidates": []},
        {"candidates": ["Lx:2"]},
        {"most": 0},
        {"criterion": "x"},
    ):
        with pytest.raises(InputError):
            select_features(pairs, **bad)
    for cell, message in (("", "no landmarks"), ("p.csv", r"row 2: .*a\.png")):
        (tmp_path / "pairs.csv").write_text(f"fixed,moving,landmarks\na.png,b.png,{cell}\n")
        with pytest.raises(InputError, match=message):
            select_features(tmp_path / "pairs.csv")
