import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from montage_cases import at, crop, eye_of, placed
from PIL import Image

import itk_retina
from itk_retina.errors import InputError
from itk_retina.eye import folder as eye_folder
from itk_retina.eye.montage import write
from itk_retina.eye.montage.compose import montage_of
from itk_retina.eye.montage.write import write_montage
from itk_retina.io.source import Source

KINDS = {
    "colour": lambda pixels: pixels,
    "grey": lambda pixels: pixels[..., 1],
    "16-bit colour": lambda pixels: pixels * np.uint16(257),
    "16-bit grey": lambda pixels: pixels[..., 1] * np.uint16(200),
    "float": lambda pixels: pixels[..., 1] / 255,
}


def two(kind="colour", **more):
    return eye_of(*(placed(KINDS[kind](crop(x, y)), at(x, y), **more) for x, y in ((120, 200), (300, 250))))


@pytest.mark.parametrize(
    ("kind", "suffix"),
    [(kind, suffix) for kind in KINDS for suffix in (".png", ".tif") if (kind, suffix) != ("float", ".png")],
)
def test_the_files_hold_the_montage_and_its_sources(kind, suffix, tmp_path):
    eye = two(kind)
    path, sources = write_montage(eye, tmp_path / f"eye{suffix}")
    montage, image = montage_of(eye), itk_retina.read_image(path)
    assert sorted(tmp_path.iterdir()) == [path, tmp_path / "eye_sources.tif"]
    assert image.pixels.dtype == montage.pixels.dtype
    assert np.array_equal(image.pixels, montage.pixels)
    assert np.array_equal(tifffile.imread(sources), montage.sources)
    assert not image.geometry.calibrated
    with tifffile.TiffFile(path if suffix == ".tif" else sources) as file:
        assert file.pages.first.is_tiled


def test_the_files_state_the_scale(tmp_path):
    eye = two(spacing_mm=(0.012, 0.012))
    for path in write_montage(eye, tmp_path / "a.tif", scale=0.5):
        geometry = itk_retina.read_image(path).geometry
        assert geometry.calibrated
        assert geometry.spacing == pytest.approx((0.024, 0.024))
    with Image.open(write_montage(eye, tmp_path / "b.png")[0]) as picture:
        assert picture.info["dpi"] == pytest.approx((25.4 / 0.012,) * 2, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "name", "words"), [("float", "a.png", "write .tif"), ("grey", "a.jpg", "use .png")]
)
def test_a_format_that_cannot_hold_it_is_refused(kind, name, words, tmp_path):
    with pytest.raises(InputError, match=words) as refusal:
        write_montage(two(kind), tmp_path / name)
    assert str(refusal.value).startswith(str(tmp_path / name))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.png", "a_sources.tif"])
def test_only_its_own_unchanged_files_are_replaced(name, tmp_path):
    for _ in range(2):
        write_montage(two(), tmp_path / "a.png")
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="overwrite"):
        write_montage(two(), tmp_path / "a.png")
    assert (tmp_path / name).read_text() == "mine"
    write_montage(two(), tmp_path / "a.png", overwrite=True)
    assert itk_retina.read_image(tmp_path / name).geometry.size == (500, 370)


def test_an_input_is_never_replaced(tmp_path):
    Image.fromarray(crop(120)).save(path := tmp_path / "field.png")
    first, second = two().placements
    eye = eye_of(replace(first, source=Source.of(itk_retina.read_image(path))), second)
    with pytest.raises(InputError, match="one of the inputs"):
        write_montage(eye, path, overwrite=True)


@pytest.mark.parametrize(("kind", "name"), [("colour", "montage.png"), ("float", "montage.tif")])
def test_a_folder_gets_both_files_from_one_painting(kind, name, tmp_path, monkeypatch):
    eye, paintings, paint = two(kind), [], write.paint
    monkeypatch.setattr(write, "paint", lambda *given: paintings.append(paint(*given)))
    files = eye_folder.save(eye, tmp_path, report=False)
    assert {name, "montage_sources.tif"} <= {path.name for path in files}
    assert len(paintings) == 1


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_memory_does_not_grow_with_the_fields(suffix, tmp_path):
    period, peaks = 256, []
    tile = np.tile(crop(200, 200, period), (2, 2, 1))[:320, :320]
    first = placed(tile, at(0), mask=np.ones((320, 320), bool))
    for count in (2, 4):
        eye = eye_of(
            *(replace(first, to_canvas=at(*(period * np.array(place)))) for place in np.ndindex(count, count))
        )
        tracemalloc.start()
        write_montage(eye, tmp_path / f"{count}{suffix}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.25 * (16 - 4) * tile.nbytes


def test_the_demo_makes_a_montage_of_seven_fields(demo_run):
    folder, summary = demo_run
    montage = itk_retina.read_image(summary["montage"])
    assert itk_retina.load(folder / "eye").statuses == ["ok"] * 7
    assert np.unique(tifffile.imread(folder / "eye" / "montage_sources.tif")).tolist() == list(range(-1, 7))
    assert min(montage.geometry.size) > 700
