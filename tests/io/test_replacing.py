"""We replace only what we wrote, for the same inputs, and nobody has changed since."""

import hashlib
import json
import os
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from clinic_files import write_dicom
from study_files import contents, write_pair

import itk_retina
from itk_retina import InputError
from itk_retina.cli import main
from itk_retina.transforms import Map

CIRCLE = 160 + 20 * np.c_[np.cos(np.arange(12) * np.pi / 6), np.sin(np.arange(12) * np.pi / 6)]
SAVERS = {
    "result": lambda result, folder, **more: result.save(folder, **more),
    "export": lambda result, folder, **more: result.export(folder, to="elastix", **more),
    "disc": lambda result, folder, **more: disc_of(result).save(folder, **more),
}


@cache
def disc_of(result):
    return itk_retina.measure_disc(result, CIRCLE, on="fixed", eye="left")


def shifted(result, by_px):
    return replace(result, map=Map(np.array([[1, 0, by_px], [0, 1, 0], [0, 0, 1]])).then(result.map))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Of two patients."""
    return [itk_retina.register(*write_pair(tmp_path_factory.mktemp("images"), seed)) for seed in (0, 1)]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", SAVERS)
def test_another_patient_replaces_the_first_only_when_told_to(results, kind):
    save = SAVERS[kind]
    save(results[0], "out")
    save(shifted(results[0], 2), "out")
    before = contents("out")
    with pytest.raises(InputError, match=r"out: holds .* other inputs.*--overwrite"):
        save(results[1], "out")
    assert contents("out") == before
    save(results[1], "out", overwrite=True)
    save(results[1], "fresh")
    assert contents("out").keys() - {"drawn_outline.csv"} == contents("fresh").keys()
    assert contents("out") != before


@pytest.mark.parametrize("kind", SAVERS)
def test_each_file_is_kept_once_it_is_edited(results, kind):
    for path in SAVERS[kind](results[0], "out"):
        written = path.read_bytes()
        is_manifest = b'"seal"' in written
        path.write_bytes(written.replace(b"{", b'{"note": "seen",', 1) if is_manifest else written + b" ")
        before = contents("out")
        with pytest.raises(InputError, match=f"{path.name}: was changed"):
            SAVERS[kind](results[0], "out")
        assert contents("out") == before
        path.write_bytes(written)


def test_a_users_file_is_kept_unless_told_and_an_input_always(results):
    Path("out").mkdir()
    mine = shutil.copy(results[0].moving.path, "out/registered.png")
    with pytest.raises(InputError, match="not from an earlier result"):
        results[0].save("out")
    with pytest.raises(InputError, match="one of the inputs"):
        itk_retina.register(results[0].fixed.path, mine).save("out", overwrite=True)
    Path("out/notes.txt").write_text("mine")
    results[0].save("out", overwrite=True)
    assert Path("out/notes.txt").read_text() == "mine"


def test_the_same_pixels_are_the_same_inputs_however_they_came(results):
    arrays = results[0].fixed.image.pixels, results[0].moving.image.pixels
    for result in (results[0], itk_retina.register(*arrays), results[0].inverse(), results[0]):
        result.save("out", report=False)
    assert sorted(contents("out")) == ["registered.png", "result.json", "transform.h5"]


def follow(result):
    disc_of(result).save("out/disc")
    result.export("out/for_slicer", to="slicer")
    Path("points.csv").write_text("x,y\n100,100\n")
    assert main(["apply", "out", "points.csv", "-o", "out/carried.csv"]) == 0


def test_what_a_map_made_stays_with_that_map_and_goes_with_it(results, capsys):
    own = [path.name for path in results[0].save("out", report=False)]
    follow(results[0])
    Path("out/disc/notes.txt").write_text("mine")
    disc_of(results[1]).save("out/another_patients_disc")
    before = contents("out")
    shifted(results[0], 0.006).save("out", report=False)
    assert contents("out").keys() == before.keys()
    shifted(results[0], 1).save("out", report=False)
    assert "removed the carried file and the disc measurement and the export" in capsys.readouterr().err
    others = {name for name in before if name.startswith("another")}
    assert contents("out").keys() == {
        ".carried.json",
        *own,
        *others,
        "disc/notes.txt",
        "drawn_outline.csv",
    }
    assert contents("out")["drawn_outline.csv"] == before["disc/outline.csv"]


def test_nothing_of_the_first_patient_stays_beside_the_second(results):
    own = [path.name for path in results[0].save("out", report=False)]
    follow(results[0])
    results[1].save("out", report=False, overwrite=True)
    assert sorted(os.listdir("out")) == sorted(own)  # noqa: PTH208


def test_a_disc_may_be_saved_before_its_result_and_an_edited_one_is_kept(results):
    disc_of(results[0]).save("out/disc")
    results[0].save("out", report=False)
    Path("out/disc/radii.csv").write_text("my own")
    with pytest.raises(InputError, match=r"radii\.csv: was changed"):
        shifted(results[0], 3).save("out", report=False)


def test_a_first_release_result_is_replaced_unless_a_file_is_newer_than_it(results):
    results[0].save("out", report=False)
    stored = json.loads(Path("out/result.json").read_text())
    old = {key: stored[key] for key in stored.keys() - {"made_from", "checksums", "seal"}}
    Path("out/result.json").write_text(json.dumps(old | {"format_version": 1}))
    shutil.copytree("out", "edited")
    os.utime("edited/registered.png", (2**32, 2**32))
    for result, folder, cause in ((results[1], "out", "other inputs"), (results[0], "edited", "was changed")):
        with pytest.raises(InputError, match=cause):
            result.save(folder, report=False)
    results[0].save("out", report=False)


@pytest.mark.parametrize("change", ["replaced", "deleted", "touched"])
def test_an_input_that_changes_before_saving_is_not_vouched_for(change):
    fixed, moving = write_pair("images")
    result = itk_retina.register(fixed, moving)
    {"replaced": lambda: write_pair("images", 1), "deleted": moving.unlink, "touched": moving.touch}[change]()
    names = [path.name for path in result.save("out", report=False)]
    assert ("moving.png" in names) == (change != "touched")
    np.testing.assert_array_equal(itk_retina.load("out").warp(), result.warp())


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_a_headers_data_file_is_part_of_the_image(results, suffix):
    sitk.WriteImage(results[0].moving.image.to_sitk(), f"slo{suffix}")
    itk_retina.register(results[0].fixed.path, f"slo{suffix}").save("out", report=False)
    Path("slo.raw").write_bytes(Path("slo.raw").read_bytes()[::-1])
    with pytest.raises(InputError, match="has changed"):
        itk_retina.load("out").warp()


def test_apply_replaces_no_data_file_of_an_input_or_of_the_users(results, capsys):
    results[0].save("out", report=False)
    sitk.WriteImage(results[0].moving.image.to_sitk(), "thick.mhd")
    for name in ("scan.raw", "mine.png"):
        Path(name).write_text("mine")
    before = contents(".")
    refusals = {
        "thick.nhdr --overwrite": "thick.raw: is one of the inputs",
        "scan.mhd": "scan.raw: exists",
        "mine.png": "mine.png: exists",
        "out/registered.png --overwrite": "belongs to the result",
    }
    for words, cause in refusals.items():
        assert main(["apply", "out", "thick.mhd", "-o", *words.split()]) == 2
        assert cause in capsys.readouterr().err
    assert contents(".") == before
    for words in ("scan.mhd --overwrite", "scan.mhd", "a.nii.gz", "a.nii.gz", "out/a.mhd", "out/a.mhd"):
        assert main(["apply", "out", "thick.mhd", "-o", *words.split()]) == 0


def test_apply_replaces_its_own_file_for_the_same_images_only(results):
    for name, result in zip(("first", "second"), results, strict=True):
        result.save(name, report=False)
    Path("points.csv").write_text("x,y\n100,100\n")

    def apply(folder, *options):
        return main(["apply", folder, "points.csv", "-o", "carried.csv", *options])

    assert [apply("first"), apply("first", "--to", "moving"), apply("second")] == [0, 0, 2]
    shifted(results[0], 3).save("first", report=False)
    assert apply("first") == 0
    assert (
        main(["apply", "first", "points.csv", "--to", "moving", "-o", shutil.copy("carried.csv", "copy.csv")])
        == 2
    )
    Path("carried.csv").write_text(Path("carried.csv").read_text() + "my,notes\n")
    assert apply("first") == 2


def test_a_result_is_registered_again_from_anywhere_with_its_settings_and_masks(monkeypatch, capsys):
    fixed, moving = write_pair("study/images")
    sitk.WriteImage(sitk.Image([256, 256], sitk.sitkUInt8) + 1, "study/mask.png")
    monkeypatch.chdir("study")
    pair = (path.relative_to("study") for path in (fixed, moving))
    assert main(["register", *pair, "--moving-mask", "mask.png", "--transform", "affine", "-o", "out"]) == 0
    first = itk_retina.load("out")
    monkeypatch.chdir("..")
    points = np.hstack([CIRCLE[::4], first.fixed_to_moving(CIRCLE[::4])])
    typed = ";".join(",".join(f"{value:.1f}" for value in row) for row in points)
    for _ in range(2):
        assert main(["register", "study/out", f"--landmarks={typed}"]) == 0
    again = itk_retina.load("study/out")
    assert again.settings == first.settings | {"landmarks": "given in memory"}
    assert (again.model, again.fixed.given) == ("affine", "images/photo.png")
    for words, cause in ((["study"], "no result's folder"), ([fixed, moving], "give -o")):
        assert main(["register", *words]) == 2
        assert cause in capsys.readouterr().err


def test_a_stored_result_cannot_make_the_command_import_code(results, capsys):
    replace(results[0], settings={"metric": "function:os.getcwd"}).save("out", report=False)
    assert main(["register", "out"]) == 2
    assert "may not run code" in capsys.readouterr().err


def test_a_drawn_outline_outlives_the_next_measurement(results):
    for _ in range(2):
        disc_of(results[0]).save("disc")
    drawn = Path("disc/outline.csv").read_bytes()
    itk_retina.measure_disc(results[0], eye="left").save("disc")
    assert {path.name: path.read_bytes() for path in Path("disc").glob("*drawn*")} == {
        "drawn_outline.csv": drawn
    }


def test_a_carried_file_stays_if_the_new_result_is_made_with_it(results):
    results[0].save("out", report=False)
    sitk.WriteImage(sitk.Image([256, 256], sitk.sitkUInt8) + 1, "mask.png")
    assert main(["apply", "out", "mask.png", "-o", "out/mask.png"]) == 0
    through_file = ["out/transform.h5", "mask.png", "--reference", results[0].fixed.path]
    assert main(["apply", *through_file, "-o", "out/other.png"]) == 0
    assert main(["register", "out", "--fixed-mask", "out/mask.png", "--transform", "similarity"]) == 0
    assert [Path("out", name).exists() for name in ("mask.png", "other.png")] == [True, False]


def test_pixels_that_the_caller_changes_are_not_taken_for_what_was_registered(results):
    image, pixels = itk_retina.read_image(results[0].fixed.path), results[0].moving.image.pixels.copy()
    image = replace(image, pixels=image.pixels // 2)
    result = itk_retina.register(image, pixels)
    pixels[:] = 0
    result.save("out", report=False)
    np.testing.assert_array_equal(itk_retina.load("out").fixed.image.pixels, image.pixels)
    np.testing.assert_array_equal(itk_retina.load("out").moving.image.pixels, results[0].moving.image.pixels)


def test_a_stray_file_in_a_dicom_folder_changes_no_image(results):
    Path("series").mkdir()
    write_dicom(Path("series/1.dcm"), results[0].moving.image.pixels)
    itk_retina.register(results[0].fixed.path, "series").save("out", report=False)
    Path("series/.DS_Store").write_text("icons")
    assert main(["register", "out"]) == 0


@pytest.mark.parametrize("upright", [True, False])
def test_a_first_release_result_is_read_as_then_and_registered_again_as_now(results, upright, capsys):
    stored = results[0].moving.image.pixels[:, :: 1 if upright else -1]
    write_dicom(Path("slo.dcm"), stored, PatientOrientation=["L" if upright else "R", "F"])
    results[0].save("out", report=False)
    plain = json.loads(Path("out/result.json").read_text())
    old = {key: plain[key] for key in plain.keys() - {"made_from", "checksums", "seal"}} | {
        "format_version": 1
    }
    for side in ("fixed", "moving"):
        del old[side]["identity"], old[side]["absolute_path"]
    checksum = hashlib.sha256(Path("slo.dcm").read_bytes()).hexdigest()
    old["moving"] |= {"path": "/Smith/slo.dcm", "relative_path": "../slo.dcm", "checksum": checksum}
    Path("out/result.json").write_text(json.dumps(old))
    itk_retina.load("out").save("copy", report=False)
    for folder in ("out", "copy"):
        np.testing.assert_array_equal(itk_retina.load(folder).moving.image.pixels, stored)
    assert "Smith" not in Path("copy/result.json").read_text()
    assert main(["register", "out", "--landmarks", "100,100,70,70"]) == (0 if upright else 2)
    assert ("another way up" in capsys.readouterr().err) != upright
    assert main(["register", "out"]) == 0
    np.testing.assert_array_equal(itk_retina.load("out").moving.image.pixels, results[0].moving.image.pixels)


def test_a_path_that_the_system_refuses_gives_one_line(results, capsys):
    results[0].save("out", report=False)
    Path("loop").symlink_to("loop")
    for words in (
        ["disc", "x" * 300],
        ["register", "out", "-o", "loop/a"],
        ["export", "out", "--to", "slicer", "-o", "x" * 300],
    ):
        assert main(words) == 2
        assert len(capsys.readouterr().err.splitlines()) == 1
