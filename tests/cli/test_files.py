"""From files to a result and back to files, as users go."""

import csv
import pickle
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile
from clinic_files import FORMS, LOSSLESS, PRIVATE, bscans_of, retina, second_view, write_dicom, write_vol

import itk_retina
from itk_retina.cli import main
from itk_retina.interop.points import read_points, write_points
from itk_retina.io.images.read import read_image
from itk_retina.methods.settings import Settings

PHOTO = retina()
SLO, TRUTH = second_view(PHOTO)
POINTS = np.random.default_rng(0).uniform(70, 250, (40, 2))
ON_SLO = POINTS @ TRUTH[:, :2].T + TRUTH[:, 2]


def distance(a, b):
    return np.linalg.norm(a - b, axis=-1).max()


def save(path, pixels, **options):
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The grey image is fixed and the colour one moving, and "out" holds their curved result."""
    made = tmp_path_factory.mktemp("pair")
    pair = save(made / "slo.png", SLO), save(made / "photo.png", PHOTO)
    assert main(["register", *pair, "-o", made / "out", "--transform", "bspline"]) == 0
    return made


@pytest.fixture(scope="module")
def plain():
    result = itk_retina.register(PHOTO, SLO)
    assert distance(result.fixed_to_moving(POINTS), ON_SLO) < 0.5
    return result


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_one_picture_gives_the_same_map(tmp_path, plain, name):
    FORMS[name](tmp_path / name, PHOTO)
    result = itk_retina.register(tmp_path / name, SLO)
    assert result.status == "ok"
    assert distance(result.fixed_to_moving(POINTS), plain.fixed_to_moving(POINTS)) < (
        0.1 if name in LOSSLESS else 1
    )


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_one_image_at_72_and_300_dpi_registers_as_the_identity(tmp_path, suffix):
    result = itk_retina.register(
        *(save(tmp_path / f"{dpi}{suffix}", PHOTO, dpi=(dpi, dpi)) for dpi in (72, 300))
    )
    assert result.status == "ok"
    assert distance(result.fixed_to_moving(POINTS), POINTS) < 0.1
    inch = result.transform.TransformPoint((25.4, 25.4))  # ITK takes the resolution for spacing
    np.testing.assert_allclose(inch, 25.4 * 72 / 300, atol=0.01)


@pytest.mark.parametrize("wrong_by", [1.5, 1 / 1.5])
def test_a_scale_in_the_metadata_that_is_wrong_by_half_does_no_harm(tmp_path, wrong_by):
    write_dicom(tmp_path / "a.dcm", PHOTO, PixelSpacing=[0.009, 0.009])
    write_dicom(tmp_path / "b.dcm", SLO, PixelSpacing=[round(0.01 * wrong_by, 6)] * 2)
    result = itk_retina.register(tmp_path / "a.dcm", tmp_path / "b.dcm")
    assert result.status == "ok"
    assert distance(result.fixed_to_moving(POINTS), ON_SLO) < 0.5


def test_non_finite_pixels_are_masked(tmp_path):
    holed = SLO.astype(np.float32)
    holed[:40], holed[100:120, 90:130], holed[200, 200] = np.nan, np.inf, -np.inf
    tifffile.imwrite(tmp_path / "a.tif", holed)
    result = itk_retina.register(PHOTO, tmp_path / "a.tif")
    assert result.status == "ok"
    assert distance(result.fixed_to_moving(POINTS), ON_SLO) < 0.5
    result.save(tmp_path / "out")


@pytest.mark.parametrize("value", [0, 200, np.nan])
def test_a_blank_image_fails(tmp_path, value):
    tifffile.imwrite(tmp_path / "a.tif", np.full((64, 64), value, np.float32))
    assert main(["register", save(tmp_path / "b.png", SLO), tmp_path / "a.tif", "-o", tmp_path / "out"]) == 3
    assert itk_retina.load(tmp_path / "out").status == "failed"


def test_a_colour_image_is_one_image_and_comes_out_in_colour(folder):
    with PIL.Image.open(folder / "out/registered.png") as picture:
        assert (picture.mode, picture.size) == ("RGB", SLO.shape)
        middle = np.asarray(picture)[30:-30, 30:-30].astype(int)
    np.testing.assert_allclose(middle.mean(axis=(0, 1)), PHOTO[50:-50, 50:-50].mean(axis=(0, 1)), atol=3)
    assert np.abs(middle[..., 1] - SLO[30:-30, 30:-30]).mean() < 1


def test_wide_pixels_to_png_are_kept_or_refused(folder, tmp_path, capsys):
    tifffile.imwrite(tmp_path / "wide.tif", PHOTO.astype(np.uint16) * 257)
    tifffile.imwrite(tmp_path / "float.tif", PHOTO[..., 1] / 255)
    assert main(["apply", folder / "out", tmp_path / "wide.tif", "-o", tmp_path / "wide.png"]) == 0
    narrow = read_image(folder / "out/registered.png").pixels
    np.testing.assert_allclose(read_image(tmp_path / "wide.png").pixels / 257, narrow, atol=0.51)
    assert main(["apply", folder / "out", tmp_path / "float.tif", "-o", tmp_path / "float.png"]) == 2
    assert "write .nrrd" in capsys.readouterr().err
    assert not (tmp_path / "float.png").exists()


@pytest.mark.parametrize(("to", "picture"), [("fixed", PHOTO[..., 1]), ("moving", SLO)])
def test_a_mask_stays_binary_and_a_label_map_keeps_its_labels(folder, tmp_path, to, picture):
    labels = np.array([0, 3, 200], np.uint8)[np.digitize(picture, [100, 130])]
    coloured = PIL.Image.fromarray(labels)
    coloured.putpalette(np.random.default_rng(0).bytes(768))
    coloured.save(tmp_path / "palette.png")
    cases = [
        (save(tmp_path / "mask.png", picture < 120), [], {0, 255}),
        (save(tmp_path / "wide.png", labels * np.uint16(300)), ["--labels"], {0, 900, 60000}),
        (tmp_path / "palette.png", ["--labels"], {0, 3, 200}),
    ]
    for path, options, values in cases:
        assert main(["apply", folder / "out", path, "-o", tmp_path / "moved.png", "--to", to, *options]) == 0
        assert set(np.unique(read_image(tmp_path / "moved.png").pixels)) == values


@pytest.mark.parametrize("suffix", [".csv", ".mrk.json", ".fcsv", ".txt"])
def test_points_map_both_ways_and_return(folder, tmp_path, suffix):
    start, there, back = (tmp_path / f"{name}{suffix}" for name in ("start", "there", "back"))
    write_points(start, POINTS)
    assert main(["apply", folder / "out", start, "-o", there]) == 0
    assert main(["apply", folder / "out", there, "-o", back, "--to", "moving"]) == 0
    assert distance(read_points(there).points, ON_SLO) < 0.5
    assert distance(read_points(back).points, POINTS) < 0.01


def test_a_saved_transform_reproduces_the_registered_image_in_another_process(folder, tmp_path):
    by_itk = (
        "import sys, SimpleITK as sitk; fixed, moving = map(sitk.ReadImage, ['slo.png', 'photo.png']); "
        "sitk.WriteImage(sitk.Resample(moving, fixed, sitk.ReadTransform('out/transform.h5')), sys.argv[1])"
    )
    by_us = ["-m", "itk_retina", "apply", "out", "photo.png", "-o"]
    registered = read_image(folder / "out/registered.png").pixels.astype(int)
    # ITK rounds down where we round to the nearest level.
    for command, tolerance in ((by_us, 0), (["-c", by_itk], 1)):
        subprocess.run([sys.executable, *command, tmp_path / "again.png"], cwd=folder, check=True)
        assert np.abs(read_image(tmp_path / "again.png").pixels - registered).max() <= tolerance


def test_settings_and_results_pickle(folder, plain):
    settings = Settings.of("auto", "rmi:radius=2", "affine", 0.5, "full")
    assert pickle.loads(pickle.dumps(settings)) == settings
    for result in (plain, itk_retina.load(folder / "out")):
        copy = pickle.loads(pickle.dumps(result))
        assert copy.verdict == result.verdict
        np.testing.assert_array_equal(copy.warp(), result.warp())


@pytest.mark.parametrize("part", ["", "#enface"])
def test_bscan_lines_land_on_the_photograph(folder, tmp_path, part):
    rows, scan = np.arange(226, 29, -2), tmp_path / "scan.vol"
    lines = [(0.2, (row + 0.5) / 100, 2.4, (row + 0.5) / 100) for row in rows]
    write_vol(scan, SLO, bscans_of((SLO[rows, 20:240] / 255) ** 4), lines)
    assert main(["register", folder / "photo.png", f"{scan}{part}", "-o", tmp_path / "out"]) == 0
    for name in ("lines.csv", "lines.png"):
        assert main(["apply", tmp_path / "out", scan, "--bscans", "-o", tmp_path / name]) == 0
    with (tmp_path / "lines.csv").open() as file:
        bscan, ascan, *xy = np.array([*csv.reader(file)][1:], dtype=float).T
    truth = np.c_[ascan + 19, rows[bscan.astype(int) - 1]]
    assert len(truth) == len(rows) * 220
    assert distance(np.transpose(xy) @ TRUTH[:, :2].T + TRUTH[:, 2], truth) < 1
    drawn = read_image(tmp_path / "lines.png").pixels
    assert drawn[tuple(np.round(xy[::-1]).astype(int))][:, 1].mean() > 200
    np.testing.assert_array_equal(drawn[:10], PHOTO[:10])
    assert (
        main(["apply", tmp_path / "out", scan, "--bscans", "--to", "moving", "-o", tmp_path / "a.csv"]) == 2
    )


@pytest.mark.parametrize("name", ["turned.jpg", "rgb.dcm", "scan.vol", "scan.E2E"])
def test_no_identifier_reaches_any_output(tmp_path, name, capfd):
    FORMS[name](tmp_path / name, PHOTO)
    assert PRIVATE[0].encode() in (tmp_path / name).read_bytes()
    assert main(["register", tmp_path / name, tmp_path / name, "-o", tmp_path / "out", "--json"]) == 0
    outputs = [path.read_bytes() for path in (tmp_path / "out").iterdir()]
    outputs += ["".join(capfd.readouterr()).encode(), pickle.dumps(read_image(tmp_path / name))]
    assert not any(word.encode() in output for word in PRIVATE for output in outputs)


def test_bad_input_exits_with_one_line_and_leaves_the_earlier_result(folder, tmp_path, capfd):
    out, slo, photo = folder / "out", folder / "slo.png", folder / "photo.png"
    (tmp_path / "empty.png").touch()
    (tmp_path / "cut.png").write_bytes(photo.read_bytes()[:9000])
    (tmp_path / "text.png").write_text("no image")
    sitk.WriteImage(sitk.GetImageFromArray(np.stack([SLO] * 20)), str(tmp_path / "volume.nrrd"))
    save(tmp_path / "tiny.png", SLO[:4, :4])
    cases = {
        name: [tmp_path / name, "-o", out] for name in ("missing.png", *(p.name for p in tmp_path.iterdir()))
    }
    cases["tiny.png: is 4 x 4 pixels, but"] = [photo, "--moving-mask", tmp_path / "tiny.png", "-o", out]
    cases["cannot be written"] = [photo, "-o", tmp_path / "empty.png/out"]
    before = {path: path.read_bytes() for path in out.iterdir()}
    for named, arguments in cases.items():
        assert main(["register", slo, *arguments]) == 2
        (line,) = capfd.readouterr().err.splitlines()
        assert named in line
    assert {path: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.parametrize("room", [0, 3000])
def test_a_full_disk_exits_with_one_line_and_leaves_the_earlier_result(folder, room):
    code = (
        "import resource, sys; from itk_retina.cli import main; "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room})); "
        "sys.exit(main(['register', 'slo.png', 'photo.png', '-o', 'out']))"
    )
    before = {path: path.read_bytes() for path in (folder / "out").iterdir()}
    done = subprocess.run([sys.executable, "-B", "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    (line,) = done.stderr.splitlines()
    assert "cannot be written" in line
    assert {path: path.read_bytes() for path in (folder / "out").iterdir()} == before
