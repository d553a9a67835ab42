"""Slips that users make with a result: each gives the right answer or says what is wrong."""

import io
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from itk_retina import InputError
from itk_retina.batch.pairs import read_pairs
from itk_retina.cli import main
from itk_retina.io.images.read import as_image
from itk_retina.io.source import Source
from itk_retina.result import Result
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict

PIXELS = np.random.default_rng(0).integers(1, 255, (40, 50), np.uint8)
SHIFTED = np.pad(PIXELS[:, 3:], ((0, 0), (0, 3)))


def shift(fixed, moving, status="ok"):
    """A result in which each fixed pixel shows the moving one three to its right."""
    matrix = np.array([[1.0, 0, 3], [0, 1, 0], [0, 0, 1]])
    sides = (Source.of(as_image(each)) for each in (fixed, moving))
    return Result(*sides, Map(matrix), "affine", Verdict(status, 0.5, "As given."), {})


def placed(spacing=1.0, origin=0.0):
    image = sitk.GetImageFromArray(PIXELS)
    image.SetSpacing((spacing, spacing))
    image.SetOrigin((origin, 0.0))
    return image


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(SHIFTED).save("fixed.png")
    Image.fromarray(PIXELS).save("moving.png")
    (tmp_path / "points.csv").write_text("x,y\n10,20\n300,5\n")
    shift("fixed.png", "moving.png").save("out", report=False)
    return tmp_path


@pytest.mark.parametrize(("given", "name"), [("moving.png", "registered.png"), ("points.csv", "result.json")])
def test_apply_leaves_the_results_own_files(here, given, name):
    before = (here / "out" / name).read_bytes()
    assert main(["apply", "out", given, "-o", f"out/{name}"]) == 2
    assert (here / "out" / name).read_bytes() == before
    assert main(["apply", "out", given, "-o", f"out/my_{name}"]) == 0


def test_the_wrong_direction_is_refused_though_the_sizes_agree(here, capsys):
    assert main(["apply", "out", "fixed.png", "-o", "new.png"]) == 2
    assert main(["apply", "out", "moving.png", "--to", "moving", "-o", "new.png"]) == 2
    assert capsys.readouterr().err.count("check the direction") == 2
    assert not (here / "new.png").exists()
    result = shift(placed(0.5), placed(0.25))
    with pytest.raises(InputError, match="check the direction"):
        result.warp(placed(0.5))
    assert np.array_equal(sitk.GetArrayFromImage(result.warp(placed(0.25))), SHIFTED)


def test_points_off_their_image_are_carried_and_counted(here, capsys):
    assert main(["apply", "out", "points.csv", "-o", "new.csv"]) == 0
    assert "1 of 2 points lie outside the moving image" in capsys.readouterr().err
    assert np.loadtxt("new.csv", delimiter=",", skiprows=1, usecols=(0, 1)).tolist() == [[7, 20], [297, 5]]


def test_a_failed_results_transform_file_is_still_doubtful(here):
    shift("fixed.png", "moving.png", "failed").save("out", report=False)
    assert main(["apply", "out/transform.h5", "moving.png", "--reference", "fixed.png", "-o", "new.png"]) == 3


def test_a_copy_of_a_picture_with_a_spacing_lies_on_it_pixel_for_pixel():
    warped = shift(SHIFTED, PIXELS).warp(placed(25.4 / 72))
    assert np.array_equal(sitk.GetArrayFromImage(warped), SHIFTED)


def test_labels_in_a_palette_image_stay_indices(tmp_path):
    picture = Image.fromarray(PIXELS % 3).convert("P")
    picture.putpalette([9, 9, 9, 255, 0, 0, 0, 255, 0])
    picture.save(tmp_path / "labels.png")
    for given in (picture, tmp_path / "labels.png"):
        assert np.array_equal(shift(SHIFTED, PIXELS).warp(given, labels=True), SHIFTED % 3)


def test_an_image_from_elsewhere_in_space_is_refused():
    with pytest.raises(InputError, match="wholly outside"):
        shift(SHIFTED, placed(0.5)).warp(placed(0.5, origin=100.0))


def test_a_name_that_the_terminal_cannot_show_is_escaped(here, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert main(["apply", "out", "moving.png", "-o", "\u773c.png"]) == 0
    assert sys.stdout.buffer.getvalue().strip() == rb"Wrote \u773c.png"
    assert (here / "\u773c.png").exists()


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("id,fixed,moving\na,f.png,m.png\nTotal,,\n", ["a"]),
        ("id,fixed,moving\na,f.png,m.png\n,Grand Total,1\n", ["a"]),
        ("fixed,moving\nf.png,m.png\nTOTAL:,1\n", ["m"]),
        ("id,fixed,moving\ntotal,f.png,m.png\n", ["total"]),
    ],
)
def test_a_total_row_is_no_pair(tmp_path, text, ids):
    (tmp_path / "pairs.csv").write_text(text)
    assert [pair.id for pair in read_pairs(tmp_path / "pairs.csv")] == ids
