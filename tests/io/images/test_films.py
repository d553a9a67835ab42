from contextlib import suppress

import imagecodecs
import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile
from clinic_files import write_dicom
from pydicom import uid
from pydicom.encaps import encapsulate
from series_cases import frame, frames, gazes, rms, write_video

from itk_retina import InputError, read_image
from itk_retina.io.images.dicom import film
from itk_retina.io.images.read import read_request
from itk_retina.io.images.reel import reel_of
from itk_retina.io.images.request import Request

TRUTH = gazes(6, 160)
CLIP = np.array(frames(TRUTH))
CLIP[3] //= 20


def dicom(path, pixels, syntax=None, fragments=1, **attributes):
    made = write_dicom(path, pixels, FrameTime=40, **attributes)
    if syntax == uid.RLELossless:
        made.compress(syntax)
    elif syntax == uid.JPEGLSLossless:
        streams = [bytes(imagecodecs.jpegls_encode(each)) for each in pixels]
        made.PixelData = encapsulate(streams, fragments, has_bot=fragments > 1)
        made["PixelData"].VR = "OB"
    made.file_meta.TransferSyntaxUID = syntax or uid.ExplicitVRLittleEndian
    pydicom.dcmwrite(path, made, enforce_file_format=True)


def animation(path, pixels):
    first, *rest = map(PIL.Image.fromarray, pixels)
    first.save(path, save_all=True, append_images=rest)


WRITERS = {
    "plain.tif": lambda path, pixels: tifffile.imwrite(path, pixels, compression="zlib"),
    "fiji.tif": lambda path, pixels: tifffile.imwrite(
        path, pixels, imagej=True, truncate=True, metadata={"axes": "TYX", "fps": 25}
    ),
    "a.ome.tif": lambda path, pixels: tifffile.imwrite(
        path, pixels, metadata={"axes": "TYX", "TimeIncrement": 40, "TimeIncrementUnit": "ms"}
    ),
    "plain.dcm": dicom,
    "implicit.dcm": lambda path, pixels: dicom(path, pixels, uid.ImplicitVRLittleEndian),
    "rle.dcm": lambda path, pixels: dicom(path, pixels, uid.RLELossless),
    "jpeg.dcm": lambda path, pixels: dicom(path, pixels, uid.JPEGLSLossless),
    "pieces.dcm": lambda path, pixels: dicom(path, pixels, uid.JPEGLSLossless, 3),
    "deflated.dcm": lambda path, pixels: dicom(path, pixels, uid.DeflatedExplicitVRLittleEndian),
    "a.avi": write_video,
    "a.mkv": write_video,
    "plain.png": animation,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_frame_is_read_alone_in_any_order(tmp_path, name, monkeypatch):
    WRITERS[name](path := tmp_path / name, CLIP)
    if name != "deflated.dcm":
        monkeypatch.delattr(film.Film, "_whole")
    reel = reel_of(path)
    times = [shot.time_s for shot in reel.shots(path)]
    assert times == ([None] * 6 if name in ("plain.tif", "plain.png") else pytest.approx(np.arange(6) / 25))
    for index in (0, 1, 4, 2, 5, 5, 0):
        alone, whole = reel.read(str(index + 1)), read_image(path, index + 1)
        np.testing.assert_array_equal([alone.pixels, whole.pixels], [CLIP[index]] * 2)
        assert alone.geometry == whole.geometry


def test_a_frame_of_a_film_is_turned_and_described_as_in_the_whole(tmp_path):
    colour = np.random.default_rng(0).integers(0, 255, (3, 21, 33, 3), np.uint8)
    attributes = {"PatientOrientation": ["F", "L"], "PixelSpacing": [0.01, 0.02], "ImageLaterality": "L"}
    dicom(path := tmp_path / "a.dcm", colour, **attributes)
    alone, whole = reel_of(path).read("2"), read_image(path, 2)
    np.testing.assert_array_equal(alone.pixels, colour[1].swapaxes(0, 1))
    assert (alone.geometry, alone.eye) == (whole.geometry, "left")


@pytest.mark.parametrize("name", ["plain.tif", "plain.dcm", "a.avi", "plain.png"])
def test_the_mean_is_of_aligned_frames_without_blinks(tmp_path, name):
    WRITERS[name](path := tmp_path / name, CLIP)
    clean, mean = frame(TRUTH[0], noise=0, flicker=0), read_image(path, "mean").pixels
    assert rms(mean, clean) < 3 and abs(mean.mean() / clean.mean() - 1) < 0.08
    plain = CLIP.mean(axis=0).round()
    np.testing.assert_array_equal(read_image(path, "unaligned").pixels, plain)
    np.testing.assert_array_equal(read_request(Request(path, "mean", first_release=True)).pixels, plain)


def test_one_channel_of_a_hyperstack_is_aligned_too(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.stack([0 * CLIP, CLIP], 1), imagej=True, metadata={"axes": "TCYX"}
    )
    assert rms(read_image(tmp_path / "a.tif#c2-mean").pixels, frame(TRUTH[0], noise=0)) < 3


def test_frames_that_do_not_match_have_no_mean(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).integers(0, 255, (5, 96, 96), np.uint8))
    with pytest.raises(InputError, match="do not match each other"):
        read_image(tmp_path / "a.tif#mean")


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mp4v"), ("a.avi", "MJPG"), ("a.mpg", "PIM1")])
def test_a_compressed_video_keeps_its_colours_and_its_order(tmp_path, name, codec):
    colours = np.zeros((90, 32, 48, 3), np.uint8)
    colours[..., 0] = 40 + 2 * np.arange(90)[:, None, None]
    reel = reel_of(write_video(tmp_path / name, colours, codec))
    forward = [reel.read(str(index + 1)).pixels for index in range(90)]
    assert np.abs(np.array(forward, int) - colours).max() < 12
    for index in (80, 13, 60, 59, 0):
        np.testing.assert_array_equal(reel.read(str(index + 1)).pixels, forward[index])


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mp4v"), ("a.avi", "MJPG"), ("a.mkv", "FFV1")])
def test_a_damaged_video_is_refused_or_read_in_silence(tmp_path, capfd, name, codec):
    whole = write_video(path := tmp_path / name, CLIP[:, :32, :32], codec).read_bytes()
    capfd.readouterr()
    path.write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(InputError, match="cut off"):
        read_image(path, 1)
    random = np.random.default_rng(0)
    for _ in range(40):
        spoilt = np.frombuffer(whole, np.uint8).copy()
        spoilt[random.integers(len(whole), size=30)] = random.integers(256, size=30)
        path.write_bytes(spoilt.tobytes())
        with suppress(InputError):
            assert read_image(path, 2).geometry.ndim == 2
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "text", ["ffconcat version 1.0\nfile a.avi\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.avi\n"]
)
def test_a_playlist_is_not_followed(tmp_path, text):
    write_video(tmp_path / "a.avi", CLIP)
    (tmp_path / "list.avi").write_text(text)
    with pytest.raises(InputError, match="not an image of a known kind"):
        read_image(tmp_path / "list.avi#1")


def test_a_videos_name_is_no_pattern(tmp_path):
    write_video(tmp_path / "a.avi", CLIP).rename(path := tmp_path / "concat:é%d.png")
    np.testing.assert_array_equal(read_image(path, 2).pixels, CLIP[1])
