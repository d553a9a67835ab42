import resource
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile

from itk_retina._util.atomic import HEADROOM_BYTES, replacing
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.io.images.read import read_image
from itk_retina.io.images.write import default_suffix, write_image

TYPES = [
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "uint32",
    "int64",
    "float16",
    "float32",
    "float64",
    ">u2",
]


def noise(kind, channels=1, side=24):
    pixels = np.random.default_rng(0).uniform(-1, 1, (side, side + 8, channels))
    if np.dtype(kind).kind in "iu":
        pixels = (pixels if np.dtype(kind).kind == "i" else np.abs(pixels)) * np.iinfo(kind).max
    return Image.from_array(pixels.astype(kind))


@contextmanager
def full_disk(room):
    """No file of this process may grow past `room` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp", ".webp", ".nrrd", ".nii.gz", ".MHA", ".mhd"])
def test_values_are_written_exactly_or_refused(tmp_path, suffix, capfd):
    for kind in TYPES:
        for channels in (1, 2, 3, 4):
            image, path = noise(kind, channels), tmp_path / f"{kind[-2:]}{kind[0] == 'u'}{channels}{suffix}"
            path.unlink(missing_ok=True)
            try:
                write_image(image, path)
            except InputError as error:
                assert "write .nrrd" in str(error)
                assert suffix != default_suffix(image)
                assert not path.exists()
                continue
            back = read_image(path).pixels
            if suffix == ".webp" and channels == 1:  # it has no grey
                back = back[..., 0]
            np.testing.assert_array_equal(back, image.pixels, err_msg=f"{kind}, {channels} channels")
    assert capfd.readouterr() == ("", "")


def test_other_programs_see_the_same_colours(tmp_path):
    image = noise("uint8", 3)
    for name in ("a.png", "a.tif", "a.bmp", "a.webp"):
        write_image(image, tmp_path / name)
        with PIL.Image.open(tmp_path / name) as picture:
            np.testing.assert_array_equal(picture, image.pixels)
    write_image(noise("float32", 3), tmp_path / "a.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), noise("float32", 3).pixels)


def test_png_takes_sixteen_bits_and_whole_floats_and_refuses_fractions(tmp_path):
    wide, path = noise("uint16").pixels, tmp_path / "a.png"
    for pixels in (wide, wide.astype(np.float32), wide.astype(np.int32)):
        write_image(Image.from_array(pixels), path)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(str(path))), wide)
    with pytest.raises(InputError, match="cannot hold these float32 pixels"):
        write_image(noise("float32"), path)
    np.testing.assert_array_equal(read_image(path).pixels, wide)


def test_a_mask_is_visible_in_a_picture_and_one_in_a_medical_format(tmp_path):
    mask = noise("float32").pixels > 0
    for name, high in (("a.png", 255), ("a.nrrd", 1)):
        write_image(Image.from_array(mask), tmp_path / name)
        np.testing.assert_array_equal(read_image(tmp_path / name).pixels, mask * high)


def test_geometry_chooses_nrrd_and_survives_in_it(tmp_path):
    geometry = Geometry.of_grid((32, 24, 1), (0.5, 0.25, 2), (1, 2, 3), (0, 1, 0, -1, 0, 0, 0, 0, 1))
    image = replace(noise("uint8"), geometry=geometry)
    assert default_suffix(image) == ".nrrd"
    write_image(image, tmp_path / "a.nrrd")
    assert read_image(tmp_path / "a.nrrd").geometry == geometry


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".nrrd", ".nii", ".nii.gz", ".mha", ".mhd"])
def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path, suffix, capfd):
    path = tmp_path / f"a{suffix}"
    write_image(noise("uint8"), path)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    with pytest.raises(InputError, match=f"a{suffix}: cannot be written"), full_disk(HEADROOM_BYTES + 1):
        write_image(noise("uint8", side=1200), path)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before
    assert capfd.readouterr() == ("", "")


def test_bad_places_and_suffixes_are_refused_with_their_cause(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder.png").mkdir()
    causes = {"file/a.png": "a file stands where", "folder.png": "Is a directory", "a.doc": "use one of .png"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            write_image(noise("uint8"), tmp_path / name)
    with pytest.raises(InputError, match="cannot hold a volume"):
        write_image(Image.from_array(np.zeros((5, 6, 7))), tmp_path / "a.tif")


def test_an_interrupted_block_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a.txt") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_file_written_inside_anothers_block_is_named_by_its_final_place(tmp_path):
    with pytest.raises(InputError) as error, replacing(tmp_path / "a.txt") as temporary, full_disk(0):
        write_image(noise("uint8"), temporary.with_name("b.png"))
    assert str(error.value).startswith(f"{tmp_path / 'b.png'}: cannot be written")
