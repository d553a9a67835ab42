import io

import imagecodecs
import numpy as np
import PIL.Image
import pydicom
import pytest
from clinic_files import PRIVATE, dataset, retina, rewrite_dicom, write_dicom
from pydicom import uid
from pydicom.data import get_testdata_file

from itk_retina.errors import InputError
from itk_retina.io.images.read import read_image

RGB = retina(96)[:64].copy()
GREY = RGB[..., 1].copy()
YBR = pydicom.pixels.convert_color_space(RGB, "RGB", "YBR_FULL")
VOLUME = np.random.default_rng(0).integers(0, 3000, (5, 12, 16), dtype=np.uint16)


def test_signed_lossless_jpeg_keeps_its_sign(tmp_path):
    pixels = VOLUME[0].astype(np.int16) - 1500

    def encode(signed):
        return imagecodecs.jpeg8_encode(signed.view(np.uint16), lossless=True, predictor=1, bitspersample=16)

    write_dicom(tmp_path / "a.dcm", pixels, syntax=uid.JPEGLosslessSV1, encode=encode)
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").pixels, pixels)


@pytest.mark.parametrize(
    "name",
    [
        "693_J2KI",
        "ExplVR_BigEnd",
        "image_dfl",
        "J2K_pixelrep_mismatch",
        "liver_1frame",
        "MR_small_bigendian",
        "MR_small_padded",
        "MR_small_RLE",
        "SC_jpeg_no_color_transform",
        "SC_rgb_dcmtk_+eb+cr",
        "SC_rgb_jpeg",
        "SC_rgb_dcmtk_+eb+cy+s2",
        "SC_rgb_jpeg_lossy_gdcm",
        "SC_ybr_full_422_uncompressed",
        "examples_jpeg2k",
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_other_toolkits_files_give_what_pydicom_decodes(name):
    path = get_testdata_file(f"{name}.dcm", download=False)
    truth = pydicom.dcmread(path)
    expected = pydicom.pixels.apply_modality_lut(truth.pixel_array, truth)
    np.testing.assert_array_equal(read_image(path).pixels, expected)


@pytest.mark.parametrize(
    ("pixels", "stated"),
    [
        (RGB, {"SamplesPerPixel": 1, "PlanarConfiguration": None}),
        (RGB.astype(np.uint16), {"SamplesPerPixel": 1}),
        (RGB, {"PhotometricInterpretation": "YBR_FULL_422"}),
        (RGB, {"PhotometricInterpretation": "YBR_FULL"}),
        (RGB, {"PlanarConfiguration": None, "PixelRepresentation": None, "BitsStored": None}),
        (GREY, {"PhotometricInterpretation": None, "SamplesPerPixel": None, "NumberOfFrames": 0}),
        (GREY, {"PhotometricInterpretation": "RGB", "SamplesPerPixel": 3}),
        (GREY, {"BitsStored": 16}),
        (GREY, {"PixelData": GREY.tobytes() + bytes(1024)}),
        (GREY.astype(np.uint16) << 8, {"BitsStored": 8, "HighBit": 15}),
    ],
)
def test_whole_pixels_under_a_wrong_header_are_read(tmp_path, pixels, stated):
    write_dicom(tmp_path / "a.dcm", pixels)
    rewrite_dicom(tmp_path / "a.dcm", **stated)
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").pixels, pixels)


def test_true_ycbcr_that_is_no_longer_subsampled_is_converted(tmp_path):
    write_dicom(tmp_path / "a.dcm", YBR, "YBR_FULL_422")
    np.testing.assert_allclose(read_image(tmp_path / "a.dcm").pixels, RGB, atol=1)


@pytest.mark.parametrize(
    ("model", "shape", "is_negative"),
    [("MONOCHROME2", "INVERSE", True), ("MONOCHROME1", "INVERSE", True), ("MONOCHROME2", "IDENTITY", False)],
)
def test_a_negative_is_inverted_once(tmp_path, model, shape, is_negative):
    write_dicom(tmp_path / "a.dcm", 255 - GREY if is_negative else GREY, model, PresentationLUTShape=shape)
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").pixels, GREY)


def test_a_modality_table_is_applied(tmp_path):
    table = dataset()
    table.add_new("LUTDescriptor", "US", [256, 0, 16])
    table.add_new("LUTData", "US", [level**2 for level in range(256)])
    write_dicom(tmp_path / "a.dcm", GREY, ModalityLUTSequence=[table])
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").pixels, GREY.astype(int) ** 2)


def jpeg(rgb, **options):
    buffer = io.BytesIO()
    PIL.Image.fromarray(rgb).save(buffer, "JPEG", quality=98, **options)
    return buffer.getvalue()


def jpeg_2000(pixels):
    return imagecodecs.jpeg2k_encode(pixels, codecformat="jp2", reversible=True)


@pytest.mark.parametrize(
    ("model", "syntax", "encode"),
    [
        ("RGB", uid.JPEGBaseline8Bit, jpeg),
        ("RGB", uid.JPEGBaseline8Bit, lambda rgb: b"\xff\xd8" + jpeg(rgb)[20:]),  # no JFIF marker
        ("RGB", uid.JPEGBaseline8Bit, lambda rgb: jpeg(rgb, progressive=True)),
        ("YBR_FULL_422", uid.JPEGBaseline8Bit, lambda rgb: jpeg(rgb, keep_rgb=True)),
        ("RGB", uid.JPEGLosslessSV1, jpeg),
        ("RGB", uid.JPEGBaseline8Bit, jpeg_2000),
        ("YBR_FULL", uid.JPEG2000Lossless, jpeg_2000),
        ("YBR_FULL", uid.JPEGLSLossless, lambda _: imagecodecs.jpegls_encode(YBR)),
        ("RGB", uid.HTJ2KLossless, lambda rgb: imagecodecs.htj2k_encode(rgb, reversible=True)),
    ],
)
def test_a_stream_has_its_true_colours_whatever_the_header_calls_it(tmp_path, model, syntax, encode):
    write_dicom(tmp_path / "a.dcm", RGB, model, syntax=syntax, encode=encode)
    assert np.abs(read_image(tmp_path / "a.dcm").pixels - RGB.astype(int)).mean() < 3


def test_16_bit_colour_in_jpeg_2000_keeps_its_bits(tmp_path):
    wide = RGB.astype(np.uint16) * 251
    write_dicom(tmp_path / "a.dcm", wide, syntax=uid.JPEG2000Lossless, encode=jpeg_2000)
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").pixels, wide)


def test_plain_pixels_under_a_compressed_syntax_are_read(tmp_path):
    path = tmp_path / "a.dcm"
    write_dicom(path, GREY)
    path.write_bytes(path.read_bytes().replace(b"1.2.840.10008.1.2.1\0", b"1.2.840.10008.1.2.5\0"))
    np.testing.assert_array_equal(read_image(path).pixels, GREY)


SCRAMBLED = {"syntax": uid.JPEG2000, "encode": lambda grey: jpeg_2000(grey)[::-1]}
BROKEN = {"syntax": uid.JPEG2000, "encode": lambda grey: jpeg_2000(grey)[:900]}
SHORT = {"syntax": uid.JPEGBaseline8Bit, "encode": lambda grey: jpeg(grey)[:900]}


@pytest.mark.parametrize(
    ("written", "stated", "cause"),
    [
        (SCRAMBLED, {}, r"compression \(JPEG 2000.*scrambled"),
        (BROKEN, {}, "the stream is broken"),
        (SHORT, {}, "the stream is broken"),
        ({"syntax": uid.RLELossless, "encode": bytes}, {}, r"compression \(RLE"),
        (
            {"syntax": uid.JPEGBaseline8Bit, "encode": jpeg},
            {"Rows": 96, "Columns": 64},
            "96 x 64 x 1, but .* 64 x 96",
        ),
        ({}, {"Rows": 128}, "holds 6,144 bytes .* make 12,288"),
        ({}, {"Rows": 32}, "holds 6,144 bytes .* make 3,072"),
        ({}, {"PixelData": None}, "a header but no pixels"),
        ({}, {"PhotometricInterpretation": "PALETTE COLOR"}, "palette"),
        ({}, {"PhotometricInterpretation": PRIVATE[1]}, "does not describe its pixels"),
    ],
)
def test_a_whole_file_that_cannot_be_read_is_refused_with_its_cause(tmp_path, capfd, written, stated, cause):
    write_dicom(tmp_path / "a.dcm", GREY, **written)
    rewrite_dicom(tmp_path / "a.dcm", **stated)
    with pytest.raises(InputError, match=cause) as error:
        read_image(tmp_path / "a.dcm")
    assert not any(word in str(error.value) for word in ("cut off", *PRIVATE))
    assert capfd.readouterr() == ("", "")


def test_a_colour_file_cut_to_the_length_of_a_grey_one_is_cut_off(tmp_path):
    path = tmp_path / "a.dcm"
    write_dicom(path, RGB)
    path.write_bytes(path.read_bytes()[: -2 * GREY.size])
    with pytest.raises(InputError, match="cut off"):
        read_image(path)
