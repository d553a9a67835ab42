"""Files that hold more than one plain image, or hold one in a rare way."""

import bz2
import gzip
import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile
from clinic_files import retina

from itk_retina.errors import InputError
from itk_retina.io.images.read import read_image

RGB = retina(48)[:32].copy()
GREY = RGB[..., 1].copy()
# As time, depth, channel, y, x.
HYPER = np.random.default_rng(0).integers(0, 999, (2, 5, 3, 20, 24), dtype=np.uint16)


def pixels(path, part=None, **options):
    return read_image(path, part, **options).pixels


def refused(path, cause):
    with pytest.raises(InputError, match=cause):
        read_image(path)


def imagej(path, **options):
    metadata = {"axes": "TZCYX", "unit": "um", "spacing": 30}
    tifffile.imwrite(path, HYPER, imagej=True, resolution=(0.1, 0.05), metadata=metadata, **options)


def ome(path):
    sizes = {"PhysicalSizeX": 10, "PhysicalSizeY": 20, "PhysicalSizeZ": 30}
    tifffile.imwrite(path, HYPER.swapaxes(1, 2), ome=True, metadata={"axes": "TCZYX", **sizes})


@pytest.mark.parametrize("write", [imagej, ome, lambda path: imagej(path, truncate=True, byteorder=">")])
def test_a_hyperstack_gives_one_channel_at_one_time(tmp_path, write):
    write(path := tmp_path / "a.tif")
    refused(path, r"holds several images; .* #1 \(t1 .1 .1\), .* #t2c3-volume$")
    with pytest.raises(InputError, match="has no part 'volume'"):
        read_image(path, "volume")
    volume = read_image(path, "t2c3-volume")
    np.testing.assert_array_equal(volume.pixels, HYPER[1, :, 2])
    np.testing.assert_allclose(volume.geometry.spacing, (0.01, 0.02, 0.03))
    np.testing.assert_array_equal(pixels(path, "t1c2-mean"), HYPER[0, :, 1].mean(axis=0).round())
    np.testing.assert_array_equal(pixels(path, 30), HYPER[-1, -1, -1])
    assert read_image(path, 30).geometry.calibrated


def test_time_is_no_depth(tmp_path):
    metadata = {"axes": "TYX", "unit": "um"}
    tifffile.imwrite(
        tmp_path / "a.tif", HYPER[0, :, 0], imagej=True, resolution=(0.1, 0.1), metadata=metadata
    )
    assert [read_image(tmp_path / "a.tif", part).geometry.calibrated for part in ("mean", "volume")] == [
        True,
        False,
    ]


def test_each_image_of_an_ome_file_has_its_own_scale(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for size in (10, 30):
            file.write(GREY, metadata={"PhysicalSizeX": size, "PhysicalSizeY": size})
    assert [read_image(tmp_path / "a.ome.tif", part).geometry.spacing[0] for part in (1, 2)] == [0.01, 0.03]


@pytest.mark.parametrize(
    "options",
    [{"truncate": True}, {"volumetric": True, "tile": (16, 16)}, {"planarconfig": "separate"}],
    ids=["one header", "one page", "samples"],
)
@pytest.mark.parametrize("count", [2, 5])
def test_planes_under_one_header_are_a_choice(tmp_path, options, count):
    planes = HYPER[0, :count, 0]
    tifffile.imwrite(path := tmp_path / "a.tif", planes, photometric="minisblack", **options)
    refused(path, "holds several images")
    np.testing.assert_array_equal(pixels(path, 2), planes[1])
    np.testing.assert_array_equal(pixels(path, "volume"), planes)


def test_an_array_of_four_axes_is_not_one_volume(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", HYPER[:, :, 0], photometric="minisblack")
    refused(tmp_path / "a.tif", "#b5-volume$")
    np.testing.assert_array_equal(pixels(tmp_path / "a.tif", "b2-volume"), HYPER[:, 1, 0])


def test_only_a_channel_that_is_called_alpha_is(tmp_path):
    for meaning, channels in (("unspecified", 3), ("unassalpha", 4)):
        tifffile.imwrite(
            tmp_path / "a.tif", np.dstack([RGB, GREY]), photometric="rgb", extrasamples=[meaning]
        )
        assert read_image(tmp_path / "a.tif").channels == channels


def test_the_picture_is_found_among_thumbnails_levels_and_masks(tmp_path):
    with tifffile.TiffWriter(tmp_path / "camera.tif") as file:
        file.write(RGB[::4, ::4], subfiletype=1, subifds=1)
        file.write(RGB)
    with tifffile.TiffWriter(tmp_path / "pyramid.ome.tif") as file:
        file.write(RGB, subifds=1, tile=(16, 16))
        file.write(RGB[::2, ::2], subfiletype=1, tile=(16, 16))
    with tifffile.TiffWriter(tmp_path / "masked.tif") as file:
        file.write(RGB)
        file.write(GREY > 99, subfiletype=4, photometric="mask")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(pixels(path), RGB)


def test_whole_tiffs_are_read_or_refused_for_their_real_cause(tmp_path):
    PIL.Image.fromarray(RGB).convert("YCbCr").save(path := tmp_path / "a.tif")
    np.testing.assert_allclose(pixels(path), RGB, atol=3)
    for tag, value, cause in (
        ("StripByteCounts", 60000, None),
        ("Compression", 32809, r"compression \(THUNDERSCAN\)"),
        ("Compression", 12345, r"compression \(12345\)"),
        ("PhotometricInterpretation", 32803, "colour model CFA"),
    ):
        tifffile.imwrite(path, GREY)
        with tifffile.TiffFile(path, mode="r+") as file:
            file.pages[0].tags[tag].overwrite(value)
        refused(path, cause) if cause else np.testing.assert_array_equal(pixels(path), GREY)


def test_a_stereo_jpeg_is_a_choice_and_a_preview_is_not(tmp_path):
    first, path = PIL.Image.fromarray(RGB), tmp_path / "a.jpg"
    first.save(path, "MPO", save_all=True, append_images=[PIL.Image.fromarray(RGB[::-1])], quality=98)
    refused(path, "#1, #2")
    assert np.abs(pixels(path, 2) - RGB[::-1].astype(int)).mean() < 3
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.rindex(b"\xff\xd8\xff")])  # as an editor leaves it
    assert pixels(path).shape == RGB.shape
    first.save(path, "MPO", save_all=True, append_images=[first.reduce(2)])
    assert pixels(path).shape == RGB.shape


@pytest.mark.parametrize(
    "encode",
    [imagecodecs.jpegls_encode, lambda wide: imagecodecs.jpeg8_encode(wide, level=100, bitspersample=12)],
)
def test_rare_jpegs_are_read_if_whole(tmp_path, encode, capfd):
    data, path = bytes(encode(GREY * np.uint16(16))), tmp_path / "a.jpg"
    path.write_bytes(data)
    np.testing.assert_allclose(pixels(path), GREY * np.uint16(16), atol=2)
    path.write_bytes(data[: len(data) * 3 // 4])
    refused(path, "cut off")
    assert capfd.readouterr() == ("", "")


def test_a_pngs_text_does_not_stop_it(tmp_path):
    png, text = bytes(imagecodecs.png_encode(RGB)), b"zTXtXML\0\0" + zlib.compress(bytes(2**21))
    for checksum in (zlib.crc32(text), 0):
        chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", checksum)
        (tmp_path / "a.png").write_bytes(png[:33] + chunk + png[33:])
        np.testing.assert_array_equal(pixels(tmp_path / "a.png"), RGB)


@pytest.mark.parametrize("picture", [GREY, RGB, GREY // 64, GREY * np.uint16(4), RGB * np.uint16(257)])
@pytest.mark.parametrize("text", [False, True])
def test_pgm_and_ppm_keep_their_values(tmp_path, picture, text):
    kind = (2 if text else 5) + (picture.ndim == 3)
    head = f"P{kind}\n# a comment\n48 32 # another\n{picture.max()}\n".encode()
    stored = picture.astype(picture.dtype.newbyteorder(">"))
    data = head + (" ".join(map(str, picture.ravel())).encode() if text else stored.tobytes())
    for name, pack in (("a", bytes), ("a.ppm.gz", gzip.compress), ("a.PPM.bz2", bz2.compress)):
        (tmp_path / name).write_bytes(pack(data))
        np.testing.assert_array_equal(pixels(tmp_path / name), picture, strict=True)
        (tmp_path / name).write_bytes(pack(data)[:-20])
        refused(tmp_path / name, "cut off")


def test_pillows_ppm_is_read_and_several_in_a_file_are_a_choice(tmp_path):
    PIL.Image.fromarray(RGB).save(path := tmp_path / "a.ppm")
    path.write_bytes(path.read_bytes() * 2)
    refused(path, "#1, #2")
    np.testing.assert_array_equal(pixels(path, 2), RGB)


def nrrd(path, sizes, lines, data=RGB):
    head = f"NRRD0004\ntype: uchar\ndimension: {len(sizes.split())}\nsizes: {sizes}\n{lines}\n"
    path.write_bytes((head + "encoding: raw\n" * ("encoding" not in lines) + "\n").encode() + bytes(data))
    return path


def test_an_nrrd_list_or_time_axis_is_a_choice_and_colours_are_not(tmp_path):
    planes = np.moveaxis(RGB, 2, 0).tobytes()
    for path in (
        nrrd(tmp_path / "a.seq.nrrd", "3 48 32 1", "kinds: list domain domain domain"),
        nrrd(tmp_path / "b.nrrd", "48 32 3", "kinds: domain domain list", planes),
        nrrd(tmp_path / "c.nrrd", "48 32 3", "kinds: space space time", planes),
    ):
        refused(path, "#1, #2, #3, #all")
        np.testing.assert_array_equal(pixels(path, 2), GREY)
        assert pixels(path, "all").size == RGB.size
    for kind in ("RGB-color", "vector"):
        np.testing.assert_array_equal(
            pixels(nrrd(tmp_path / "d.nrrd", "3 48 32", f"kinds: {kind} domain domain")), RGB
        )


def nifti(path, sizes, data, *, kind=(2, 8), sform=None):
    head = bytearray(struct.pack("<i", 348).ljust(344, b"\0") + b"n+1\0" + bytes(4))
    struct.pack_into("<8h", head, 40, len(sizes), *sizes, *[1] * (7 - len(sizes)))
    struct.pack_into("<3h9f", head, 70, *kind, 0, *[1] * 8, 352)
    if sform:
        struct.pack_into("<h24x12f", head, 254, 1, *sform)
    path.write_bytes(head + data.tobytes())
    return path


def test_niftis_of_colours_of_five_axes_and_under_the_wrong_suffix_are_read(tmp_path):
    np.testing.assert_array_equal(pixels(nifti(tmp_path / "a.nii.gz", (48, 32), RGB, kind=(128, 24))), RGB)
    path = nifti(tmp_path / "a.nii", (48, 32, 1, 1, 3), np.moveaxis(RGB, 2, 0))
    path.write_bytes(gzip.compress(path.read_bytes()))
    refused(path, "#1, #2, #3")
    np.testing.assert_array_equal(pixels(path, 2), GREY)


def test_whole_files_that_itk_cannot_read_are_refused_for_their_real_cause(tmp_path, capfd):
    (tmp_path / "two.nii").write_bytes(struct.pack("<i4s", 540, b"n+2") + bytes(2000))
    sitk.WriteImage(sitk.GetImageFromArray(GREY.astype(np.complex64)), tmp_path / "complex.nrrd")
    causes = {
        nrrd(tmp_path / "a.nrrd", "48 32", "encoding: bzip2", bz2.compress(GREY)): "bzip2",
        nrrd(
            tmp_path / "b.nrrd", "48 32", "space: LPS\nspace directions: (1,0,0) (0,1,0)"
        ): "differ in number",
        nrrd(tmp_path / "c.nrrd", "48 32", "spacings: 0 0"): "spacing of 0",
        nifti(
            tmp_path / "a.nii", (48, 32, 3), RGB, sform=(1, 0.6, 0, 0, 0, 0.8, 0, 0, 0, 0, 1, 0)
        ): "sheared",
        tmp_path / "two.nii": "NIfTI-2",
        tmp_path / "complex.nrrd": "real numbers",
    }
    for path, cause in causes.items():
        refused(path, cause)
    assert capfd.readouterr() == ("", "")
