"""No name that the user did not type reaches an output, and the images are found all the same."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from study_files import contents, summary, write_pair

import itk_retina
from itk_retina.cli import main
from itk_retina.io.place import _hint

NAME = "Smith_1961"


def leaks(folder, *words):
    return [name for name, data in contents(folder).items() if any(word.encode() in data for word in words)]


@pytest.fixture
def patient(tmp_path, monkeypatch):
    """The working folder has the patient's name, and so have the targets of the links in it."""
    targets = write_pair(tmp_path / f"archive_{NAME}", names=(f"{NAME}.png", f"{NAME}_ir.png"))
    (tmp_path / NAME).mkdir()
    monkeypatch.chdir(tmp_path / NAME)
    for name, target in zip(("a.png", "b.png"), targets, strict=True):
        Path(name).symlink_to(target)
    return tmp_path / NAME


def test_neither_a_links_target_nor_the_working_folder_is_written(patient, tmp_path, monkeypatch, capfd):
    out = tmp_path / "results/out"
    assert main(["register", "a.png", "b.png", "--fixed-mask", "a.png", "-o", out, "--json"]) == 0
    expected = itk_retina.load(out).warp()
    monkeypatch.chdir(tmp_path)
    assert main(["register", out]) == 0
    assert main(["export", out, "--to", "slicer", "-o", out / "slicer"]) == 0
    loaded = itk_retina.load(out)
    itk_retina.register(loaded.fixed.image, loaded.moving.image).save(tmp_path / "results/anew")
    itk_retina.load(out).inverse().save(tmp_path / "results/back")
    assert not leaks(tmp_path / "results", NAME)
    assert NAME not in "".join(capfd.readouterr())
    assert json.loads((out / "result.json").read_text())["fixed"]["path"] == "a.png"
    alone = shutil.move(out, tmp_path / "moved")
    np.testing.assert_allclose(itk_retina.load(alone).warp(), expected, atol=1)


def test_a_neighbour_with_the_same_hint_and_file_name_is_not_taken_for_the_image(
    patient, tmp_path, monkeypatch
):
    itk_retina.register("a.png", "b.png").save(tmp_path / "out", report=False)
    twin = next(name for name in map("A{}".format, range(10_000)) if _hint(name) == _hint(NAME))
    write_pair(tmp_path / twin, 1, ("a.png", "b.png"))
    monkeypatch.chdir(tmp_path / twin)
    assert itk_retina.load(tmp_path / "out").moving.path == patient / "b.png"


@pytest.mark.parametrize("given", ["pairs.csv", "--fixed a*.png --moving b*.png"])
def test_a_batch_keeps_its_paths_as_given(patient, tmp_path, given):
    rows = "b,a.png,b.png,,\nmasked,a.png,b.png,a.png,\nlost,a.png,gone/c.png,,\nbad,a.png,b.png,,x\n"
    rows += "here,a.png,.,,\n"
    Path("pairs.csv").write_text("id,fixed,moving,fixed_mask,scale\n" + rows)
    Path("a2.png").symlink_to("a.png")
    assert main(["batch", *given.split(), "-o", "../out", "-j", "1"]) == 3
    assert not leaks(tmp_path / "out", NAME, str(tmp_path.parent))
    found = summary("../out")
    assert (found["b"]["fixed"], found["b"]["moving"]) == ("a.png", "b.png")
    if given == "pairs.csv":
        assert found["lost"]["reason"].startswith("c.png: cannot be read")
        assert found["bad"]["reason"].startswith("pairs.csv, row 5: scale")
    else:
        assert found["a2"]["reason"] == "a2.png: has no partner among the moving files"


def test_pages_hold_no_folder_even_if_it_was_typed(patient, tmp_path):
    pairs = [("p", patient / "a.png", patient / "b.png"), ("q", patient / "a.png", patient / "c.png")]
    itk_retina.register_batch(pairs, tmp_path / "out", workers=1)
    assert sorted(leaks(tmp_path / "out", NAME)) == ["cohort.json", "p/result.json", "summary.csv"]
