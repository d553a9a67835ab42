import os
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import SimpleITK as sitk
import tifffile
from clinic_files import FORMS, LOSSLESS, PRIVATE, retina, write_dicom

from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.io.images.read import as_image, read_image

RGB = retina(96)[:64].copy()


def written(folder, name):
    FORMS[name](folder / name, RGB)
    return folder / name


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_picture_in_silence(tmp_path, name, capfd):
    image = read_image(written(tmp_path, name))
    assert image.geometry.size == (96, 64)
    pixels = (
        np.atleast_3d(image.pixels)
        * {"uint8": 1.0, "uint16": 1 / 257, "float32": 255}[image.pixels.dtype.name]
    )
    error = np.abs(pixels[..., :3] - RGB if image.channels > 2 else pixels[..., 0] - RGB[..., 1])
    assert error.max() < 1e-3 if name in LOSSLESS else error.mean() < 3
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", FORMS)
def test_a_cut_off_file_is_refused_by_name_in_silence(tmp_path, name, capfd):
    path = written(tmp_path, name)
    cut = path.with_suffix(".raw") if name.endswith(".mhd") else path
    whole = cut.read_bytes()
    for kept in (0.8, 0.5, 0.1, 0.002):
        cut.write_bytes(whole[: int(kept * len(whole))])
        with pytest.raises(InputError) as error:
            read_image(path)
        assert str(error.value).startswith(f"{path}: ")
        assert kept < 0.5 or "cut off" in str(error.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", FORMS)
def test_a_file_with_changed_bytes_gives_an_image_or_one_line(tmp_path, name):
    path, random = written(tmp_path, name), np.random.default_rng(1)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for _ in range(12):
        changed = whole.copy()
        changed[random.integers(0, min(len(whole), 700), 2)] = random.integers(0, 256, 2)
        path.write_bytes(changed.tobytes())
        try:
            image = read_image(path)
        except InputError as error:
            assert "\n" not in str(error)
            assert not any(word in str(error) for word in PRIVATE)
        else:
            assert image.pixels.shape[: image.geometry.ndim] == image.geometry.shape


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_exif_orientation_is_applied_as_pillow_does(tmp_path, orientation, suffix):
    exif, path = PIL.Image.Exif(), tmp_path / f"a{suffix}"
    exif[274] = orientation
    PIL.Image.fromarray(RGB).save(path, exif=exif)
    with PIL.Image.open(path) as picture:
        np.testing.assert_allclose(read_image(path).pixels, PIL.ImageOps.exif_transpose(picture), atol=1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp"])
def test_print_resolution_is_not_spacing(tmp_path, suffix):
    PIL.Image.fromarray(RGB).save(tmp_path / f"a{suffix}", dpi=(72, 300))
    assert read_image(tmp_path / f"a{suffix}").geometry == Geometry.of_pixels((96, 64))


def test_sixteen_bit_colour_keeps_its_low_bits(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 2**16, (9, 12, 3), dtype=np.uint16)
    for name in ("a.png", "a.tif"):
        cv2.imwrite(str(tmp_path / name), pixels[..., ::-1])
        np.testing.assert_array_equal(read_image(tmp_path / name).pixels, pixels)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
def test_palettes_give_colours_or_labels_and_one_bit_gives_a_mask(tmp_path, name):
    labels = np.arange(48, dtype=np.uint8).reshape(6, 8) % 3
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 128, 255]], np.uint8)
    picture = PIL.Image.fromarray(labels)
    picture.putpalette(colours.tobytes())
    picture.save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name).pixels, colours[labels])
    np.testing.assert_array_equal(as_image(picture).pixels, colours[labels])
    np.testing.assert_array_equal(read_image(tmp_path / name, labels=True).pixels, labels)
    PIL.Image.fromarray(labels > 0).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name).pixels, 255 * (labels > 0))


def test_harmless_quirks_are_read_in_silence(tmp_path, capfd):
    jpeg, png = (written(tmp_path, name).read_bytes() for name in ("colour.JPG", "colour.png"))
    broken_exif = b"\xff\xe1\x00\x14Exif\0\0II*\0\x08\0\0\0\x09\0ab"
    quirks = [
        jpeg[:-2] + b"padding before the end" + jpeg[-2:],
        jpeg + b"a vendor's trailer",
        jpeg[:2] + broken_exif + jpeg[2:],
        png[:33] + png_chunk(b"iCCP", b"x\0\0" + zlib.compress(b"no profile")) + png[33:],
    ]
    for data in quirks:
        (tmp_path / "a").write_bytes(data)
        assert np.abs(read_image(tmp_path / "a").pixels - RGB.astype(int)).mean() < 3
    assert capfd.readouterr() == ("", "")


def test_a_jpeg_that_ends_early_but_properly_is_refused(tmp_path):
    path = written(tmp_path, "colour.JPG")
    path.write_bytes(path.read_bytes()[:1500] + b"\xff\xd9")
    with pytest.raises(InputError, match="cut off"):
        read_image(path)


@pytest.mark.parametrize("name", ["pages.tif", "pages.png", "pages.dcm"])
def test_a_file_of_several_images_says_how_to_choose(tmp_path, name):
    pages, path = np.stack([RGB[..., 0], RGB[..., 1], RGB[..., 2]]), tmp_path / name
    if name.endswith(".dcm"):
        write_dicom(path, pages)
    else:
        first, *rest = map(PIL.Image.fromarray, pages)
        first.save(path, save_all=True, append_images=rest)
    with pytest.raises(InputError, match=r"holds several images; .* #1, #2, #3, #mean"):
        read_image(path)
    with pytest.raises(InputError, match="has no part '4'"):
        read_image(path, 4)
    second = read_image(f"{path}#2")
    assert (second.source, second.part) == (path, "2")
    np.testing.assert_array_equal(second.pixels, pages[1])
    np.testing.assert_array_equal(read_image(path, "volume").pixels, pages)
    np.testing.assert_array_equal(read_image(path, "Mean").pixels, pages.mean(axis=0).round())


def test_a_tiff_thumbnail_is_no_second_image(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(RGB[::4, ::4], subfiletype=1)
        file.write(RGB)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").pixels, RGB)


def test_what_is_no_image_is_refused_with_its_cause(tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "text.jpg").write_text("BMI,age\n" * 20)
    os.mkfifo(tmp_path / "pipe.png")
    written(tmp_path, "grey.png")
    causes = {
        "missing.png": "No such file",
        "x" * 300: "too long",
        "empty.png": "is empty",
        "text.jpg": "not an image",
        "pipe.png": "not an ordinary file",
        "grey.png#2": "no part '2'",
        "": "folder with no DICOM",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_image(tmp_path / name)


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    png = written(tmp_path, "grey.png").read_bytes()
    jpeg = written(tmp_path, "colour.JPG").read_bytes()
    vol = written(tmp_path, "scan.vol").read_bytes()
    frame = jpeg.index(b"\xff\xc0") + 5
    headers = {
        "a.png": png[:8] + png_chunk(b"IHDR", struct.pack(">2I", 20000, 20000) + png[24:29]) + png[33:],
        "a.jpg": jpeg[:frame] + struct.pack(">2H", 20000, 20000) + jpeg[frame + 4 :],
        "a.vol": vol[:48] + struct.pack("<2I", 20000, 20000) + vol[56:],
        "a.nrrd": b"NRRD0004\ntype: uchar\ndimension: 2\nsizes: 20000 20000\nencoding: raw\n\n0",
    }
    for name, data in headers.items():
        (tmp_path / name).write_bytes(data)
    with tifffile.TiffFile(written(tmp_path, "white.tif"), mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(20000)
    photograph = write_dicom(tmp_path / "a.dcm", RGB)
    photograph.Rows = photograph.Columns = 20000
    photograph.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    for name in (*headers, "white.tif", "a.dcm"):
        with pytest.raises(InputError, match="20000 x 20000 is past the limit of 250 megapixels"):
            read_image(tmp_path / name)


def test_pillows_own_lower_limit_does_not_apply(tmp_path, monkeypatch):
    paths = [
        written(tmp_path, name) for name in FORMS if name[-4:].lower() in (".png", ".jpg", ".bmp", ".tif")
    ]
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    assert {read_image(path).geometry.size for path in paths} == {(96, 64)}


@pytest.mark.parametrize("name", ["a.nrrd", "a.NHDR", "a.nii", "Глаз 1.Nii.Gz", "a.MHA"])
def test_medical_formats_keep_their_geometry(tmp_path, name):
    volume = sitk.GetImageFromArray(np.arange(120, dtype=np.int16).reshape(4, 5, 6))
    volume.SetSpacing((0.5, 0.25, 2))
    volume.SetOrigin((3, -4, 5))
    volume.SetDirection((0, 1, 0, -1, 0, 0, 0, 0, 1))
    sitk.WriteImage(volume, str(tmp_path / name.lower()))
    image = read_image((tmp_path / name.lower()).rename(tmp_path / name))
    np.testing.assert_array_equal(image.pixels, sitk.GetArrayFromImage(volume))
    np.testing.assert_allclose(
        image.geometry.to_physical([[1, 2, 3]])[0], volume.TransformIndexToPhysicalPoint((1, 2, 3))
    )


def test_a_time_series_of_volumes_is_a_choice(tmp_path):
    volumes = np.arange(240, dtype=np.int16).reshape(2, 4, 5, 6)
    sitk.WriteImage(sitk.GetImageFromArray(volumes, isVector=False), str(tmp_path / "a.nii"))
    with pytest.raises(InputError, match="#1, #2"):
        read_image(tmp_path / "a.nii")
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii", 2).pixels, volumes[1])


def test_threads_read_what_one_reads(tmp_path):
    paths = [written(tmp_path, name) for name in FORMS] * 3
    with ThreadPoolExecutor(4) as pool:
        for path, image in zip(paths, pool.map(read_image, paths), strict=True):
            np.testing.assert_array_equal(image.pixels, read_image(path).pixels)


def test_jpeg_and_png_load_no_heavy_library(tmp_path):
    code = (
        "import sys; from itk_retina import read_image; [*map(read_image, sys.argv[1:])]; "
        "print({'SimpleITK', 'itk', 'pydicom', 'eyepy', 'scipy', 'tifffile'} & set(sys.modules))"
    )
    paths = [written(tmp_path, name) for name in ("colour.JPG", "colour.png")]
    done = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("set()\n", "")


def test_a_stack_cut_off_after_its_first_page_is_not_taken_for_one_image(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([RGB[..., 0]] * 6))
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[: RGB.size])
    with pytest.raises(InputError, match="cut off"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("packed", [False, True])
def test_a_metaimage_header_finds_its_data_or_says_in_silence_that_it_is_missing(tmp_path, packed, capfd):
    sitk.WriteImage(sitk.GetImageFromArray(RGB.astype(np.int16), isVector=True), tmp_path / "a.mhd", packed)
    (tmp_path / "a.mhd").write_text((tmp_path / "a.mhd").read_text(), newline="\r\n")
    np.testing.assert_array_equal(read_image(tmp_path / "a.mhd").pixels, RGB)
    next(tmp_path.glob("a.*raw")).unlink()
    with pytest.raises(InputError, match="data file that this header names is missing"):
        read_image(tmp_path / "a.mhd")
    assert capfd.readouterr() == ("", "")
