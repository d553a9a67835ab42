"""An eye's folder, from Python and by the command."""

import csv
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from eye_cases import fields, true_matches

import itk_retina
from itk_retina import InputError
from itk_retina.cli import main


@pytest.fixture
def files(tmp_path, monkeypatch):
    (home := tmp_path / "Jane Doe").mkdir()
    monkeypatch.chdir(home)
    for index, field in enumerate(fields(256)[:4]):
        cv2.imwrite(f"{index}.png", field.pixels[..., ::-1])
    return [f"{index}.png" for index in range(4)]


def test_a_saved_eye_is_the_same_eye_wherever_it_goes(files, tmp_path):
    eye = itk_retina.align([*files[:2], fields(256)[2].pixels, np.zeros((64, 64))])
    names = [path.name for path in eye.save("out")]
    assert {"eye.json", "images.csv", "montage.png", "report.html", "image_002.png"} <= {*names}
    assert not [name for name in names if b"Jane" in (tmp_path / "Jane Doe/out" / name).read_bytes()]
    shutil.move("out", tmp_path / "moved")
    loaded, (points, _) = itk_retina.load(tmp_path / "moved"), true_matches(*fields(256)[1:3])
    assert (loaded.statuses, loaded.reasons) == (["ok"] * 3 + ["failed"], eye.reasons)
    own, again = eye.between(1, 2), loaded.between(1, 2)
    assert np.array_equal(own.fixed_to_moving(points), again.fixed_to_moving(points))
    assert again.error_px(points) == pytest.approx(own.error_px(points), rel=0.02)
    assert np.array_equal(loaded.montage(), eye.montage())


def test_a_result_of_an_eye_does_all_that_a_pairs_does(files):
    result, (points, places) = itk_retina.align(files[:3]).between(1, 2), true_matches(*fields(256)[1:3])
    result.save("pair")
    loaded = itk_retina.load("pair")
    assert np.abs(loaded.moving_to_fixed(places) - points).max() < 0.5
    assert np.abs([loaded.transform.TransformPoint(each) for each in points] - places).max() < 0.5
    fixed, moving, valid = loaded.pair(size=128)
    assert np.corrcoef(fixed[valid][:, 1], moving[valid][:, 1])[0, 1] > 0.5


def test_the_command_aligns_adds_and_says_what_failed(files, capsys):
    assert main(["align", *files[:3], "-o", "out", "--reference", "1.png", "--montage", "tif"]) == 0
    assert capsys.readouterr().out.startswith("OK: 3 images: 3 ok")
    with tifffile.TiffFile("out/montage.tif") as file:
        assert file.pages[0].is_tiled
    before = itk_retina.load("out")
    cv2.imwrite("blink.png", np.zeros((256, 256), np.uint8))
    assert main(["align", *files[2:], "blink.png", "-o", "out", "--add", "--json"]) == 3
    said, after = json.loads(capsys.readouterr().out), itk_retina.load("out")
    assert [each["status"] for each in said["images"]] == ["ok"] * 4 + ["failed"]
    assert (
        after.reference == 1
        and after.placements[0].to_canvas.to_dict() == before.placements[0].to_canvas.to_dict()
    )
    assert "out/montage.tif" in said["files"]
    with open("out/images.csv", encoding="utf-8-sig") as table:  # noqa: PTH123
        rows = [(row["name"], row["status"], row["reference"]) for row in csv.DictReader(table)]
    assert rows[1] == ("1.png", "ok", "yes") and rows[4] == ("blink.png", "failed", "")


def test_an_eye_beside_its_images_does_not_take_its_montage_for_one(files):
    for _ in range(2):
        assert main(["align", ".", "-o", "."]) == 0
        assert len(itk_retina.load(".")) == 4


def test_not_even_overwrite_replaces_an_input(files):
    itk_retina.align(files[:2]).save("out", report=False)
    with pytest.raises(InputError, match="is one of the inputs"):
        itk_retina.align(["out/montage.png", files[0]]).save("out", report=False, overwrite=True)


def test_another_eye_needs_overwrite_and_takes_what_was_said_of_the_first(files, tmp_path):
    first, second = itk_retina.align(files[:2]), itk_retina.align(files[2:])
    first.save("out", report=False)
    first.export("out/scene")
    with pytest.raises(InputError, match="holds the eye of other inputs"):
        second.save("out", report=False)
    second.save("out", report=False, overwrite=True)
    assert not (tmp_path / "Jane Doe/out/scene").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["0.png"], "is one image"),
        ([], "two or more"),
        (["0.png", "none.png"], "none.png"),
        (["0.png", "1.png", "--reference", "2.png"], "none of the images"),
        (["0.png", "1.png", "--reference", "2"], "from 0 to 1"),
        (["0.png", "--add"], "`align` wrote"),
        (["0.png", "1.png", "--masks", "-", "-", "-"], "3 entries"),
    ],
)
def test_bad_input_gets_one_line(files, capsys, words, cause):
    assert main(["align", *words, "-o", "out"]) == 2
    assert cause in (line := capsys.readouterr().err) and line.count("\n") == 1


def test_a_newer_format_and_a_wrong_index_are_refused(files, tmp_path):
    eye = itk_retina.align(files[:2])
    with pytest.raises(InputError, match="from 0 to 1"):
        eye.between(0, 2)
    eye.save("out", report=False)
    path = tmp_path / "Jane Doe/out/eye.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="newer itk-retina"):
        itk_retina.load("out")


def test_the_pairs_commands_say_that_a_folder_is_an_eye(files, capsys):
    itk_retina.align(files[:2]).save("out", report=False)
    assert main(["disc", "out"]) == 2
    assert "whole eye" in capsys.readouterr().err


def test_outputs_that_hold_indices_go_with_the_order_and_are_said_to_lack_new_images(files, capsys):
    first = itk_retina.align(files[:2])
    first.save("out", report=False)
    first.export("out/scene")
    first.between(1, 0).export("out/pair", to="slicer")
    first.add(files[2:3]).save("out", report=False)
    assert "the new images are missing from its export" in capsys.readouterr().err
    assert Path("out/scene/scene.mrml").exists()
    itk_retina.align(files[2::-1]).save("out", report=False)
    assert "removed the export" in capsys.readouterr().err
    assert not Path("out/scene").exists() and Path("out/pair/scene.mrml").exists()
