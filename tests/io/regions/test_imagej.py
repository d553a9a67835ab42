import base64
import zipfile
import zlib

import numpy as np
import pytest
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from itk_retina import InputError
from itk_retina.io.regions.imagej import read_rois

# The count and the centroid of the pixels that ImageJ 1.53t fills, and the file that it saves, deflated.
SAVED = {
    "rect": (5000, (69.50, 54.50), "eNrzzC8tYXjCyMAgxyDCEMBQwUAacGCgEAAAvJ4DwQ=="),
    "round": (28624, (119.50, 104.50), "eNrzzC8tYXjCyMAgxyDCsIXhDgNxIABKOzBQCAAsjQTZ"),
    "oval": (18956, (120.00, 89.50), "eNrzzC8tYXjCxMAgxyDCMI3hLgNpwIGBQgAACS4EbQ=="),
    "polygon": (
        49435,
        (177.48, 168.46),
        "eNrzzC8tYXjCwMAgx2DE6MVoxsDKQAoIAeJpjCwM+xg0gCYwMPQw6jDcYaAQAADj3Abl",
    ),
    "freehand": (
        49456,
        (177.83, 168.39),
        "eNrzzC8tYXjCzsAgx2DE6MVozsDKQAg0ILFrgHgaIwvDPgYNoAkMDD2MOgx3nDyNjZ09Nhs7z5ac5Vwwc5bTljNnnQoYGBw/"
        "MDA4awHxUiCuYqAYAACKexPy",
    ),
    "star": (
        16417,
        (176.71, 167.66),
        "eNrzzC8tYXjCwMAgx2DE6MVoxsDKQAg0ILFrGBgYWRg0GKYx7AOa0MNwB8jXcfJgYHCezcDgtAVIg9gFQDYQO2sBcRUDg+MH"
        "IL2UgWIAAM50Dx4=",
    ),
    "traced": (4700, (44.71, 48.33), "eNrzzC8tYXjCwcDABYQBDFEMbAykgAggNgLCACCEADkgdANCCgEAjNkFdg=="),
    "spline": (
        64628,
        (177.27, 168.95),
        "eNrzzC8tYXjCwMAgwqDC6M9ozsDKQAg0IrFrGHgZFjMKMpxmMGXQYOBimMZoxvDMyYOBwRmEZwNxAQOD0xYgBtKOH4B8LSBe"
        "CsRVDBQDAPZuD4A=",
    ),
    "rotrect": (
        16320,
        (189.50, 169.50),
        "eNrzzC8tYXjCzsDgyGDHKMRox8DqtICBwWkLA4PzNCCuYkAHrAwNTgVwXg2DCiMDwx0gS4WBkWEhw0UGQwZGp8Negc7zLk1x"
        "7tXNcarMjgPxnZorLzgn7nnh3KnY4/SkzQDEZ6AQAACwRR17",
    ),
    "holed": (
        28600,
        (126.04, 110.55),
        "eNrzzC8tYXjCyMAgxyDC6MDoxYAdqOMQvwMinICkUwEDg30DlH0Cyi5AYwOxQwNEo+MCIP4AkQOxnU0gbOcYVDZIDUyP8zQI"
        "BsuB2Aug7KVo7GkIPZQAAMDYIaE=",
    ),
    "curved": (
        15712,
        (139.50, 99.50),
        "eNrzzC8tYXjCyMBgxKDBMI3hAwN2oIBD/ACIcC5gYHA6wcDg4ABl/7eqdXYGYjEgnweIxSByTiu72UBsJwWIGjAN1QdmTzja"
        "DFLj5AHRB6LBZgLNAosVQNTA7WtgoBgAAAJNH/Q=",
    ),
}


def saved(name):
    return zlib.decompress(base64.b64decode(SAVED[name][2]))


def read(path, contents):
    if isinstance(contents, bytes):
        path.write_bytes(contents)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            for name, each in contents.items():
                archive.writestr(name, each)
    return read_rois(path)


@pytest.mark.parametrize("name", SAVED)
def test_a_selection_is_what_imagej_fills(tmp_path, name):
    (region,) = read(tmp_path / "a.roi", saved(name))
    assert region.area == pytest.approx(SAVED[name][0], rel=1e-3)
    assert region.centroid.coords[0] == pytest.approx(SAVED[name][1], abs=0.06)


def test_an_oval_between_pixels(tmp_path):
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, version=228, options=ROI_OPTIONS.SUB_PIXEL_RESOLUTION)
    oval.xd, oval.yd, oval.widthd, oval.heightd = 2.5, 3.25, 20.5, 10.5
    (region,) = read(tmp_path / "a.roi", oval.tobytes())
    assert region.area == pytest.approx(np.pi * 20.5 * 10.5 / 4, rel=1e-4)
    assert region.bounds == pytest.approx((2, 2.75, 22.5, 13.25))


def test_a_set(tmp_path):
    files = {"a.roi": saved("rect"), "b.ROI": saved("holed"), "__MACOSX/._a.roi": b"x"}
    assert [each.area for each in read(tmp_path / "RoiSet.zip", files)] == [5000, 28600]


def on_slice(position):
    return ImagejRoi(roitype=ROI_TYPE.RECT, right=5, bottom=5, position=position).tobytes()


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.roi", ImagejRoi(roitype=ROI_TYPE.LINE, x2=5).tobytes(), "encloses nothing"),
        ("a.roi", saved("polygon")[:70], "cut off or damaged"),
        ("a.zip", b"PK", "cut off or damaged"),
        ("a.zip", {"a.png": b""}, "no .roi file"),
        ("a.zip", {"a.roi": on_slice(1), "b.roi": on_slice(2)}, "several slices"),
    ],
    ids=["line", "cut", "no archive", "no selection", "slices"],
)
def test_bad_files(tmp_path, name, contents, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name, contents)


@pytest.mark.parametrize("name", ["spline", "curved", "round", "freehand"])
def test_damage_gives_a_region_or_one_line(tmp_path, name):
    random, refused = np.random.default_rng(0), 0
    for _ in range(100):
        damaged = np.frombuffer(saved(name), np.uint8).copy()
        damaged[random.integers(len(damaged), size=4)] = random.integers(256, size=4)
        try:
            assert all(each.is_valid for each in read(tmp_path / "a.roi", damaged.tobytes()))
        except InputError:
            refused += 1
    assert 0 < refused < 100
