import csv
import glob
import hashlib
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
from clinic_files import retina, second_view

import itk_retina
from itk_retina import register_batch
from itk_retina.batch.job import PairJob
from itk_retina.batch.pairs import read_pairs
from itk_retina.batch.preview import PANEL_PX, write_preview
from itk_retina.cli import main
from itk_retina.errors import InputError
from itk_retina.io.images.read import as_image
from itk_retina.io.source import Source
from itk_retina.transforms import Map
from itk_retina.transforms.lattice import spread


def assert_same(outcomes, expected):
    """Maps may differ in their last digits: OpenCV rounds by where an array lies in memory."""
    by_id = {each.id: each for each in outcomes}
    assert len(by_id) == len(expected)
    for wanted in expected:
        found = by_id[wanted.id]
        assert (found.status, found.reason, found.model) == (wanted.status, wanted.reason, wanted.model)
        if wanted.folder:
            mapped = (
                itk_retina.load(each.folder).fixed_to_moving(spread((320, 320), 5))
                for each in (found, wanted)
            )
            np.testing.assert_allclose(*mapped, atol=1e-4)


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def copy(cohort, finished, tmp_path):
    """The finished cohort, moved to another place."""
    return shutil.copytree(cohort.parent, tmp_path / "copy")


def test_each_pair_gets_its_folder_and_its_row_and_a_bad_one_costs_only_that(cohort, finished):
    assert [each.status == "ok" for each in finished] == [True, True, False, False, True]
    assert pickle.loads(pickle.dumps(finished)) == finished
    rows = summary(cohort.parent / "out")
    assert [row["id"] for row in rows] == ["a", "'=1+1", "lost", "wrong", "é & #c"]
    assert [row["status"] for row in rows] == [each.status for each in finished]
    assert (rows[2]["status"], rows[2]["confidence"]) == ("error", "")
    assert [*rows[0]][6:10] == ["fixed", "moving", "typical_error_px", "worst_error_px"]
    assert rows[2]["worst_error_px"] == rows[2]["supported_fraction"] == ""
    assert "<b>.png: cannot be read" in rows[2]["reason"]
    truth = second_view(retina())[1]
    mapped = itk_retina.load(cohort.parent / "out/a").fixed_to_moving([100, 200])
    np.testing.assert_allclose(mapped, truth @ [100, 200, 1], atol=0.5)


def test_the_errors_reach_the_summary_and_the_index_also_when_resumed(cohort, tmp_path):
    pair = read_pairs(cohort)[:1]
    for resumed in (False, True):
        (outcome,) = register_batch(pair, tmp_path, method="intensity", report=False, workers=1)
        errors = outcome.error_summary
        assert outcome.resumed is resumed
        assert errors.worst_error_px == itk_retina.load(outcome.folder).error_summary.worst_error_px
        assert float(summary(tmp_path)[0]["typical_error_px"]) == errors.typical_error_px
        assert str(errors) in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_results_are_the_same_for_any_workers_and_order_and_on_dask(cohort, finished, cluster, tmp_path):
    backwards = read_pairs(cohort)[::-1]
    assert_same(register_batch(backwards, tmp_path / "three", workers=3, report=False), finished)
    assert_same(register_batch(cohort, tmp_path / "dask", scheduler=cluster, report=False), finished)


def test_a_second_run_does_nothing_again_even_after_a_move(copy, finished, capsys):
    times = {path: path.stat().st_mtime_ns for path in copy.glob("out/*/*")}
    assert main(["batch", copy / "pairs.csv", "-o", copy / "out", "-j", "1"]) == 3
    assert {path: path.stat().st_mtime_ns for path in copy.glob("out/*/*")} == times
    printed = capsys.readouterr()
    assert "1 error, 3 ok (4 from an earlier run)" in printed.out
    assert printed.err.startswith("itk-retina: lost: ")


CHANGES = {
    "input": lambda copy: PIL.Image.fromarray(second_view(retina(), turn=-3)[0]).save(copy / "0.png"),
    "cut-off output": lambda copy: (copy / "out/a/registered.png").write_bytes(b""),
    "cut-off result": lambda copy: (copy / "out/a/result.json").write_text('{"format": "itk-'),
    "lost output": lambda copy: (copy / "out/a/transform.h5").unlink(),
    "row": lambda copy: (copy / "pairs.csv").write_text("id,fixed,moving,scale\na,0.jpg,0.png,0.9"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_pair_that_changed_or_is_not_whole_is_done_again(copy, change):
    CHANGES[change](copy)
    job, pair = PairJob(copy / "out", {}), read_pairs(copy / "pairs.csv")[0]
    found = [(each.status, each.resumed) for each, _ in (job(pair), job(pair))]
    assert found == [("ok", False), ("ok", True)]


@pytest.mark.parametrize("name", ["batch.json", "preview.jpg"])
@pytest.mark.parametrize("left", [None, "", '{"finger'])
def test_a_lost_record_or_preview_is_made_again_from_the_result(copy, finished, name, left):
    path = copy / "out/a" / name
    path.unlink() if left is None else path.write_text(left)
    outcome, _ = PairJob(copy / "out", {})(read_pairs(copy / "pairs.csv")[0])
    assert outcome == replace(finished[0], resumed=True, folder=copy / "out/a")
    # A preview with other contents is the user's.
    assert (len(path.read_bytes()) > 1000) == (name == "batch.json" or not left)


def test_other_settings_are_done_again_but_the_same_in_other_words_are_not(copy):
    pair = read_pairs(copy / "pairs.csv")[0]
    assert PairJob(copy / "out", {"method": "AUTO", "rotation": None})(pair)[0].resumed
    outcome, _ = PairJob(copy / "out", {"transform": "similarity"})(pair)
    assert (outcome.resumed, outcome.model) == (False, "similarity")


@pytest.mark.parametrize("moment", ["*/.unfinished-*/*", "*/batch.json"])
def test_a_killed_batch_resumes(cohort, finished, tmp_path, moment):
    # Without the pair of different eyes, whose search takes longer than all the rest.
    table, out = shutil.copytree(cohort.parent, tmp_path / "in") / cohort.name, tmp_path / "out"
    table.write_bytes(re.sub(rb"wrong,.*\n", b"", table.read_bytes()))
    with subprocess.Popen([sys.executable, "-m", "itk_retina", "batch", table, "-o", out, "-j1"]) as batch:
        while batch.poll() is None and not glob.glob(f"{out}/{moment}"):  # noqa: PTH207 (Path's raises if a folder goes)
            time.sleep(0.002)
        batch.kill()
    done = {path.parent.name for path in out.glob("*/batch.json")}
    assert len(done) < 3
    outcomes = register_batch(table, out, workers=1)
    assert {each.id for each in outcomes if each.resumed} >= done
    assert_same(outcomes, [each for each in finished if each.id != "wrong"])
    assert not list(out.rglob(".unfinished-*"))


def test_patterns_on_the_command_line(cohort, tmp_path):
    sides = ["--fixed", cohort.parent / "*.jpg", "--moving", cohort.parent / "*.png"]
    assert main(["batch", *sides, "-o", tmp_path, "--no-report", "--transform", "affine"]) == 0
    assert [(row["id"], row["model"]) for row in summary(tmp_path)] == [(name, "affine") for name in "012"]
    assert not list(tmp_path.glob("*/report.html"))


def test_mistakes_are_refused_before_any_work(cohort, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/summary.csv").write_text("my own figures")
    mistakes = {
        "row 2: the id 'A' is also": ([("a", "1", "2"), ("A", "3", "4")], "out", {}),
        "unknown transform": (cohort, "out", {"transform": "wobbly"}),
        "either a table": (cohort, "out", {"fixed": "*.png"}),
        "would overwrite": (cohort, "mine", {}),
        "cannot be written": (cohort, "mine/summary.csv/out", {}),
    }
    for cause, (pairs, output, options) in mistakes.items():
        with pytest.raises(InputError, match=cause):
            register_batch(pairs, tmp_path / output, **options)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["mine", "summary.csv"]


def test_a_users_own_picture_is_not_overwritten(cohort, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/preview.jpg").write_text("mine")
    with pytest.raises(InputError, match="not from an earlier batch"):
        PairJob(tmp_path, {})(read_pairs(cohort)[0])


def test_a_previews_two_panels_show_the_same_place(finished):
    with PIL.Image.open(finished[0].folder / "preview.jpg") as picture:
        fixed, moving = (panel[100:-100, 100:-100].ravel() for panel in np.hsplit(np.asarray(picture), 2))
    assert np.corrcoef(fixed, moving)[0, 1] > 0.98


def test_a_volume_is_previewed_by_its_middle_slice(finished, tmp_path):
    volume = np.zeros((5, 40, 40), np.int16)
    volume[2] = np.arange(40) + 20
    source = Source.of(as_image(sitk.GetImageFromArray(volume)))
    result = replace(itk_retina.load(finished[0].folder), fixed=source, moving=source, map=Map.identity(3))
    write_preview(result, tmp_path / "a.png")
    across = itk_retina.read_image(tmp_path / "a.png").pixels[PANEL_PX // 2].reshape(2, -1)
    assert (across[:, 500] > across[:, 150] + 100).all()


def as_first_release(folder):
    """Its files as 0.1.0 wrote them, and newer than result.json, as after a plain copy."""
    (folder / "cohort.json").unlink()
    (folder / "summary.csv").write_text("id,status,confidence,reason,model,seconds,fixed,moving\n")
    for path in folder.glob("*/result.json"):
        stored = json.loads(path.read_text())
        kept = stored.keys() - {"made_from", "checksums", "seal", "batch_fingerprint"}
        path.write_text(json.dumps({key: stored[key] for key in kept} | {"format_version": 1}))
        os.utime(path, (0, 0))
        names = [*stored["files"], "result.json", "preview.jpg"]
        files = {name: hashlib.sha256(path.with_name(name).read_bytes()).hexdigest() for name in names}
        record = {"fingerprint": stored["batch_fingerprint"], "status": stored["status"], "files": files}
        path.with_name("batch.json").write_text(json.dumps(record))


def test_a_batch_of_the_first_release_resumes_and_takes_new_settings(copy, finished):
    as_first_release(copy / "out")
    outcomes = register_batch(copy / "pairs.csv", copy / "out", workers=1)
    assert [each.resumed for each in outcomes] == [each.status != "error" for each in finished]
    assert [each.stamp for each in outcomes] == [each.stamp for each in finished]
    outcome, _ = PairJob(copy / "out", {"transform": "affine"})(read_pairs(copy / "pairs.csv")[0])
    assert (outcome.model, outcome.by_hand) == ("affine", False)


def test_a_correction_in_a_first_release_cohort_is_listed_and_loses_its_grade(copy):
    as_first_release(copy / "out")
    rows = (
        f"{name},ok,,,,,{copy}/0.jpg,{copy}/{moving}\n"
        for name, moving in (("a", "0.png"), ("wrong", "2.png"))
    )
    with (copy / "out/summary.csv").open("a") as file:
        file.writelines([*rows, f"lost,error,,{copy}/x.png: cannot be read,,,{copy}/0.jpg,{copy}/x.png\n"])
    (copy / "out/grades.csv").write_text("id,grade\na,5\nwrong,1\n")
    assert main(["register", copy / "out/a", "--scale", "3"]) == 3
    found = {row["id"]: row for row in summary(copy / "out")}
    assert [(found[name]["by_hand"], found[name]["grade"]) for name in ("a", "wrong")] == [
        ("yes", ""),
        ("", "1"),
    ]
    assert (found["lost"]["reason"], found["lost"]["moving"]) == ("x.png: cannot be read", "x.png")
