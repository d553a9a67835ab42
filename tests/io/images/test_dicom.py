import imagecodecs
import numpy as np
import pytest
import SimpleITK as sitk
from clinic_files import PRIVATE, bscans_of, dataset, retina, write_dicom
from pydicom import uid

from itk_retina.errors import InputError
from itk_retina.io.images.read import read_image

RGB = retina(96)[:64].copy()
VOLUME = np.random.default_rng(0).integers(0, 3000, (5, 12, 16), dtype=np.uint16)
# Oblique slices: along their rows, down their columns, and from one to the next.
ACROSS, DOWN, NORMAL = np.array([[0.8, 0.6, 0], [0, 0, -1], [-0.6, 0.8, 0]])


def position(index):
    return (np.array([10, -20, 30]) + 2.5 * index * NORMAL).round(4).tolist()


def write_series(folder, indices=(3, 0, 4, 1, 2), number=1):
    """Neither the names nor the instance numbers follow the slices' order."""
    folder.mkdir(exist_ok=True)
    for count, index in enumerate(indices):
        write_dicom(
            folder / f"S{number}I{count}",
            VOLUME[index] + number - 1,
            SOPClassUID=uid.CTImageStorage,
            Modality="CT",
            SeriesInstanceUID=f"1.2.3.{number}",
            SeriesNumber=number,
            InstanceNumber=count,
            PixelSpacing=[0.5, 0.75],
            ImagePositionPatient=position(index),
            ImageOrientationPatient=[*ACROSS, *DOWN],
            RescaleSlope=1,
            RescaleIntercept=-1024,
        )


def write_oct(path, front, lines=None, localiser=None):
    """`lines` are each B-scan's start row, start column, end row and end column on the localiser."""
    measures = dataset(PixelSpacing=[0.004, 0.02], SliceThickness=0.04)
    shared = dataset(PixelMeasuresSequence=[measures], FrameAnatomySequence=[dataset(FrameLaterality="L")])
    places = [
        dataset(
            OphthalmicFrameLocationSequence=[
                dataset(ReferenceCoordinates=line, ReferencedSOPInstanceUID=localiser)
            ]
        )
        for line in lines or []
    ]
    write_dicom(
        path,
        bscans_of(front),
        SOPClassUID=uid.OphthalmicTomographyImageStorage,
        Modality="OPT",
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=places,
    )


def likeness(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def test_a_photograph_has_its_spacing_and_eye(tmp_path):
    write_dicom(tmp_path / "a.dcm", RGB, PixelSpacing=[0.01, 0.02], ImageLaterality="L")
    image = read_image(tmp_path / "a.dcm")
    assert (image.geometry.spacing, image.geometry.calibrated, image.eye) == ((0.02, 0.01), True, "left")


@pytest.mark.parametrize("spacing", [None, [0, 0], [-1, 1], [0.01]])
def test_a_spacing_that_is_no_length_is_ignored(tmp_path, spacing):
    write_dicom(tmp_path / "a.dcm", RGB, PixelSpacing=spacing, ImageLaterality="B")
    image = read_image(tmp_path / "a.dcm")
    assert (image.geometry.spacing, image.geometry.calibrated, image.eye) == ((1, 1), False, None)


def test_an_rt_image_lies_about_the_beam_axis(tmp_path):
    placed = {"ImagePlanePixelSpacing": [0.5, 0.25], "RTImagePosition": [-1.875, 2.75]}
    write_dicom(tmp_path / "a.dcm", VOLUME[0], SOPClassUID=uid.RTImageStorage, Modality="RTIMAGE", **placed)
    image = read_image(tmp_path / "a.dcm")
    np.testing.assert_array_equal(image.pixels, VOLUME[0])
    np.testing.assert_allclose(image.geometry.to_pixels([[0, 0]]), [[7.5, 5.5]])


def test_a_series_is_what_simpleitk_reads(tmp_path):
    write_series(tmp_path)
    (tmp_path / "notes.txt").write_text("not an image")
    truth = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path)))
    image = read_image(tmp_path)
    np.testing.assert_array_equal(image.pixels, VOLUME.astype(int) - 1024)
    np.testing.assert_array_equal(image.pixels, sitk.GetArrayFromImage(truth))
    for voxel in ((0, 0, 0), (15, 3, 4)):
        place = truth.TransformIndexToPhysicalPoint(voxel)
        np.testing.assert_allclose(image.geometry.to_physical([voxel])[0], place, atol=1e-4)


def test_one_oblique_slice_is_a_2d_image_that_remembers_its_place(tmp_path):
    write_series(tmp_path, [2])
    geometry = read_image(tmp_path / "S1I0").geometry
    assert (geometry.size, geometry.spacing, geometry.direction) == ((16, 12), (0.75, 0.5), (1, 0, 0, 1))
    assert geometry.volume.origin == tuple(position(2))


def test_an_enhanced_file_is_the_same_volume_as_a_series(tmp_path):
    write_series(tmp_path / "series")
    shared = dataset(
        PixelMeasuresSequence=[dataset(PixelSpacing=[0.5, 0.75])],
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=[*ACROSS, *DOWN])],
        PixelValueTransformationSequence=[dataset(RescaleSlope=1, RescaleIntercept=-1024)],
    )
    frames = [
        dataset(PlanePositionSequence=[dataset(ImagePositionPatient=position(4 - i))]) for i in range(5)
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    write_dicom(tmp_path / "a.dcm", VOLUME[::-1].copy(), Modality="CT", **groups)
    one, many = read_image(tmp_path / "a.dcm"), read_image(tmp_path / "series")
    assert one.geometry == many.geometry
    np.testing.assert_array_equal(one.pixels, many.pixels)


@pytest.mark.parametrize("indices", [(0, 1, 3, 4), (0, 1, 1, 2)])
def test_a_series_with_a_gap_or_a_repeat_is_refused(tmp_path, indices):
    write_series(tmp_path, indices)
    with pytest.raises(InputError, match="missing or repeated"):
        read_image(tmp_path)


def test_a_folder_of_two_series_offers_them_without_their_descriptions(tmp_path):
    write_series(tmp_path / "study", number=2)
    write_series(tmp_path / "study", number=1)
    with pytest.raises(InputError, match=r"#1 \(CT, 16 x 12 x 5\), #2") as error:
        read_image(tmp_path / "study")
    assert PRIVATE[0] not in str(error.value)
    np.testing.assert_array_equal(read_image(tmp_path / "study#2").pixels, VOLUME.astype(int) - 1023)


def test_signed_lossless_jpeg_keeps_its_sign(tmp_path):
    pixels = VOLUME[0].astype(np.int16) - 1500

    def encode(signed):
        return imagecodecs.jpeg8_encode(signed.view(np.uint16), lossless=True, predictor=1, bitspersample=16)

    write_dicom(tmp_path / "a.dcm", pixels, syntax=uid.JPEGLosslessSV1, encode=encode)
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").pixels, pixels)


def test_a_video_and_a_report_are_refused_with_their_cause(tmp_path):
    made = write_dicom(tmp_path / "video.dcm", RGB, syntax=uid.MPEG4HP41, encode=lambda _: b"frames")
    with pytest.raises(InputError, match=r"cannot decode its compression \(MPEG-4"):
        read_image(tmp_path / "video.dcm")
    del made.Rows, made.PixelData
    made.save_as(tmp_path / "report.dcm", enforce_file_format=True)
    with pytest.raises(InputError, match="holds no image"):
        read_image(tmp_path / "report.dcm")


def test_an_oct_cube_gives_its_projection_with_square_pixels(tmp_path):
    write_oct(tmp_path / "a.dcm", RGB[::2, :, 1])
    image = read_image(tmp_path / "a.dcm")
    assert (image.geometry.size, image.eye) == ((96, 63), "left")
    np.testing.assert_allclose(image.geometry.spacing, 0.02)
    np.testing.assert_allclose(image.bscan_lines[3, 10], (10, 6), atol=1e-6)
    assert likeness(image.pixels, RGB[:63, :, 1]) > 0.97
    assert likeness(read_image(tmp_path / "a.dcm#enface-reversed").pixels[::-1], image.pixels) > 0.999
    volume = read_image(tmp_path / "a.dcm#volume")
    assert (volume.geometry.size, volume.geometry.spacing) == ((96, 8, 32), (0.02, 0.004, 0.04))


def test_an_oct_cube_beside_its_localiser_gives_that_with_the_lines_on_it(tmp_path):
    """The B-scans are upright and run from right to left, so only their coordinates orient the projection."""
    localiser = write_dicom(tmp_path / "slo.dcm", RGB[..., 1].copy(), ImageLaterality="L").SOPInstanceUID
    columns = range(80, 19, -1)
    lines = [[10.5, column + 0.5, 49.5, column + 0.5] for column in columns]
    write_oct(tmp_path / "oct.dcm", RGB[10:50, columns, 1].T.copy(), lines, localiser)
    image = read_image(tmp_path)
    np.testing.assert_array_equal(image.pixels, RGB[..., 1])
    np.testing.assert_allclose(image.bscan_lines[[0, -1], [0, -1]], [[80, 10], [20, 49]])
    assert likeness(read_image(tmp_path, "enface").pixels, RGB[10:50, 20:81, 1]) > 0.999
