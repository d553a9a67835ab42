import itertools
import os
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from clinic_files import write_dicom
from series_cases import write_video

import itk_retina
from itk_retina import InputError
from itk_retina.eye import align, given
from itk_retina.eye.given import expanded
from itk_retina.io.images import reel

FRAMES = np.random.default_rng(0).integers(0, 255, (15, 32, 40), np.uint8)


def pixels_of(images):
    return np.array([each.source.read().pixels for each in expanded(images, None, None)])


def reused():
    buffer = np.empty_like(FRAMES[0])
    for each in FRAMES:
        buffer[:] = each
        yield buffer


@pytest.mark.parametrize(
    "form",
    [lambda: FRAMES, reused, lambda: FRAMES[..., None], lambda: [FRAMES[0], FRAMES[1:9], [*FRAMES[9:]]]],
)
def test_arrays_in_any_form_are_their_frames(form):
    np.testing.assert_array_equal(pixels_of(form()), FRAMES)


def test_a_folder_is_its_images_in_natural_order(tmp_path):
    for index, each in enumerate(FRAMES[:11]):
        cv2.imwrite(tmp_path / f"{'Ff'[index % 2]}rame{index}.png", each)
    write_dicom(tmp_path / "frame11_Jones.dcm", FRAMES[11])
    write_video(tmp_path / "frame12.avi", FRAMES[12:])
    for name in ("._frame1.png", "notes.txt", "Thumbs.db"):
        (tmp_path / name).write_text("no image")
    (tmp_path / "out").mkdir()
    os.mkfifo(tmp_path / "pipe.png")
    np.testing.assert_array_equal(pixels_of(tmp_path), FRAMES)
    assert not any("Jones" in f"{each.source.given}{each.called}" for each in expanded(tmp_path, None, None))
    (tmp_path / "frame3.png").write_text("cut")
    with pytest.raises(InputError, match=r"frame3\.png: is not an image"):
        pixels_of(tmp_path)


def test_a_hyperstack_gives_the_frames_of_one_channel(tmp_path):
    both = FRAMES[:14].reshape(7, 2, 32, 40)
    tifffile.imwrite(tmp_path / "a.tif", both, imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(InputError, match=r"#c1 \(its frames\), #c2"):
        pixels_of(tmp_path / "a.tif")
    np.testing.assert_array_equal(pixels_of(tmp_path / "a.tif#c2"), both[:, 1])
    np.testing.assert_array_equal(pixels_of([tmp_path / "a.tif#3", tmp_path / "a.tif#1"]), FRAMES[[2, 0]])


def test_a_file_is_parsed_and_hashed_once(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", FRAMES)
    spies = {name: Mock(wraps=getattr(reel, name)) for name in ("shots_of", "checksum_of")}
    for name, spy in spies.items():
        monkeypatch.setattr(reel, name, spy)
    images = expanded(tmp_path / "a.tif", None, None)
    for each in images:
        each.release()
    np.testing.assert_array_equal([each.source.read().pixels for each in images], FRAMES)
    assert [spy.call_count for spy in spies.values()] == [1, 1]


def test_masks_go_with_entries_or_with_frames():
    half, nothing = np.arange(40) < np.full((32, 1), 20), np.zeros((32, 40))
    images = expanded([FRAMES[0], FRAMES[1:3]], [None, half], [nothing, None, ~half])
    assert [[None if mask is None else mask.sum() for mask in each.masks()] for each in images] == [
        [None, 0],
        [640, None],
        [640, 640],
    ]


TWO = [FRAMES[0], FRAMES[1]]


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ([], {}, "images: expected two or more"),
        (FRAMES[0], {}, "images: is one image"),
        (None, {}, "images: expected real numbers"),
        ("missing.avi", {}, "missing.avi: cannot be read"),
        (".", {}, r"\.: is a folder with no images"),
        ([FRAMES[0], FRAMES[:, :8]], {}, r"images\[1\]\[0\]: is 40 x 8 pixels"),
        ([FRAMES[0], sitk.GetImageFromArray(FRAMES)], {}, r"images\[1\]: is a volume"),
        (FRAMES, {"reference": 15}, "reference: .* from 0 to 14"),
        (TWO, {"masks": [None]}, "masks: has 1 entries; .* each of the 2"),
        (TWO, {"masks": [None, np.ones((9, 9))]}, r"masks\[1\]: is 9 x 9 pixels, but images\[1\] is 40 x 32"),
        (TWO, {"masks": [np.zeros((32, 40)), None]}, r"masks\[0\]: is zero everywhere"),
        (TWO, {"exclude": [None, np.ones((32, 40))]}, r"exclude: leaves nothing of images\[1\]"),
        (itertools.repeat(FRAMES[0]), {}, "past the limit of 20,000"),
        ([FRAMES[0]] * (align.MAX_IMAGES + 1), {}, "301 are no frames of a series"),
    ],
)
def test_bad_input_gets_one_line(images, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert given.MAX_FRAMES == 20_000
    with pytest.raises(InputError, match=message) as caught:
        itk_retina.align(images, **options)
    assert "\n" not in str(caught.value)
