import sys

import numpy as np
import pytest
from clinic_files import PRIVATE, bscans_of, retina, write_e2e, write_vol

from itk_retina.errors import InputError
from itk_retina.io.images.read import read_image

SLO = retina(120)[..., 1].copy()
# A raster over columns 20 to 99, from the bottom up as the device scans.
ROWS = np.arange(90, 29, -2)
BSCANS = bscans_of((SLO[ROWS, 20:100] / 255) ** 4)
CORNERS = np.array([(20, row + 0.5, 100, row + 0.5) for row in ROWS])


def write_raster(path, bscans=BSCANS):
    if path.suffix == ".vol":
        write_vol(path, SLO, bscans, CORNERS / 100, eye=b"OS")
    else:
        write_e2e(path, (b"L", SLO, bscans, CORNERS / 4 - 15))
    return path


@pytest.mark.parametrize("name", ["a.vol", "a.e2e"])
def test_a_scan_gives_its_localiser_with_every_ascans_place(tmp_path, name):
    image = read_image(write_raster(tmp_path / name))
    np.testing.assert_array_equal(image.pixels, SLO)
    assert image.eye == "left"
    assert image.geometry.calibrated == (name == "a.vol")
    np.testing.assert_allclose(image.bscan_lines, np.dstack(np.meshgrid(np.arange(20, 100), ROWS)), atol=1e-4)
    np.testing.assert_array_equal(read_image(tmp_path / name, "localizer").pixels, SLO)


@pytest.mark.parametrize("name", ["a.vol", "a.e2e"])
def test_the_projection_is_the_same_way_up_as_the_localiser(tmp_path, name):
    image = read_image(write_raster(tmp_path / name), "enface")
    assert np.corrcoef(image.pixels.ravel(), SLO[30:91, 20:100].ravel())[0, 1] > 0.9
    np.testing.assert_allclose(image.bscan_lines[0, [0, -1]], [[0, 60], [79, 60]], atol=1e-4)


def test_samples_that_were_not_measured_do_not_count(tmp_path):
    marked = BSCANS.copy()
    marked[5, :3] = marked[:, :, 0] = np.finfo(np.float32).max
    clean, image = (read_image(write_raster(tmp_path / "a.vol", each), "enface") for each in (BSCANS, marked))
    np.testing.assert_allclose(image.pixels[:, 1:], clean.pixels[:, 1:], atol=2)
    assert not image.pixels[:, 0].any()


@pytest.mark.parametrize(("eye", "temporal"), [(b"OD", 0.305), (b"OS", 0.905)])
def test_a_circle_runs_from_temporal_over_the_top(tmp_path, eye, temporal):
    write_vol(tmp_path / "a.vol", SLO, BSCANS[:1], [(temporal, 0.505, 0.605, 0.505)], eye=eye, pattern=2)
    start = 100 * temporal - 0.5
    quarters = [[start, 50], [60, 20], [120 - start, 50], [60, 80]]
    np.testing.assert_allclose(read_image(tmp_path / "a.vol").bscan_lines[0, ::20], quarters)
    with pytest.raises(InputError, match="needs a raster"):
        read_image(tmp_path / "a.vol#enface")


def test_a_star_has_lines_but_no_projection(tmp_path):
    spokes = 0.4 * np.exp(1j * np.pi * np.arange(6) / 6)
    lines = 0.6 + np.c_[spokes.real, spokes.imag, -spokes.real, -spokes.imag]
    write_vol(tmp_path / "a.vol", SLO, BSCANS[:6], lines, pattern=5)
    np.testing.assert_allclose(read_image(tmp_path / "a.vol").bscan_lines.mean(axis=1), 59.5)
    with pytest.raises(InputError, match="needs a raster"):
        read_image(tmp_path / "a.vol#enface")


def test_a_file_of_both_eyes_says_how_to_choose(tmp_path):
    path = tmp_path / "a.e2e"
    write_e2e(path, (b"R", SLO, BSCANS, CORNERS / 4 - 15), (b"L", SLO[::-1], [], []))
    with pytest.raises(
        InputError, match=r"#1 \(right eye, 31 B-scans\), #1-enface .*, #2 \(left eye"
    ) as error:
        read_image(path)
    assert not any(word in str(error.value) for word in PRIVATE)
    second = read_image(path, 2)
    np.testing.assert_array_equal(second.pixels, SLO[::-1])
    assert (second.eye, second.bscan_lines) == ("left", None)
    assert read_image(path, "1-enface").geometry.size == (80, 61)


def test_without_eyepy_the_message_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "eyepy", None)
    with pytest.raises(InputError, match=r"itk-retina\[heidelberg\]"):
        read_image(write_raster(tmp_path / "a.vol"))
