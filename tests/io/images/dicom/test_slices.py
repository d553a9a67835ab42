import numpy as np
import pytest
import SimpleITK as sitk
from clinic_files import PRIVATE, dataset, macros, rewrite_dicom, write_dicom
from pydicom import uid
from pydicom.data import get_testdata_file

from itk_retina.errors import InputError
from itk_retina.io.images.read import read_image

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


def write_enhanced(path, pixels, frames, **attributes):
    shared = macros(
        PixelMeasures={"PixelSpacing": [1, 1], "SpacingBetweenSlices": 2.5},
        PlaneOrientation={"ImageOrientationPatient": [*ACROSS, *DOWN]},
    )
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    write_dicom(path, pixels, **groups | attributes)


def slice_at(index, **others):
    return macros(PlanePosition={"ImagePositionPatient": position(index)}, **others)


@pytest.mark.parametrize("stated", ["TemporalPositionIndex", "FrameAcquisitionNumber"])
def test_the_volumes_of_a_time_series_are_a_choice(tmp_path, stated):
    frames = [slice_at(index, FrameContent={stated: time}) for index in range(5) for time in (1, 2)]
    pixels = np.stack([VOLUME, VOLUME + 1], axis=1).reshape(10, 12, 16)
    write_enhanced(tmp_path / "a.dcm", pixels, frames, Modality="MR")
    with pytest.raises(InputError, match=r"#1 \(MR, 16 x 12 x 5\), #2"):
        read_image(tmp_path / "a.dcm")
    second = read_image(tmp_path / "a.dcm#2")
    np.testing.assert_array_equal(second.pixels, VOLUME + 1)
    assert second.geometry.calibrated


def test_segments_stay_apart_and_get_their_empty_slices_back(tmp_path):
    stated = [(1, 0), (1, 4), (2, 1), (2, 2)]
    frames = [
        slice_at(index, SegmentIdentification={"ReferencedSegmentNumber": each}) for each, index in stated
    ]
    masks = (VOLUME > 1500).astype(np.uint8)
    write_enhanced(tmp_path / "a.dcm", masks[[0, 4, 1, 2]], frames, Modality="SEG")
    with pytest.raises(InputError, match=r"segment 1\), #2 \(SEG, 16 x 12 x 2, segment 2"):
        read_image(tmp_path / "a.dcm")
    first = read_image(tmp_path / "a.dcm#1")
    np.testing.assert_array_equal(first.pixels, masks * np.reshape([1, 0, 0, 0, 1], (5, 1, 1)))
    np.testing.assert_allclose(first.geometry.to_physical([(0, 0, 3)]), [position(3)], atol=1e-4)


def test_an_rt_dose_is_simpleitks_volume_in_gray():
    path = get_testdata_file("rtdose.dcm", download=False)
    image, truth = read_image(path), sitk.ReadImage(path)
    gray = sitk.GetArrayFromImage(truth) * float(truth.GetMetaData("3004|000e"))
    np.testing.assert_allclose(image.pixels, gray, rtol=1e-6)
    np.testing.assert_allclose(
        image.geometry.to_physical([(3, 4, 9)]), [truth.TransformIndexToPhysicalPoint((3, 4, 9))]
    )


def test_a_mosaic_is_not_taken_for_a_slice(tmp_path):
    write_series(tmp_path, [0])
    rewrite_dicom(tmp_path / "S1I0", ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"])
    with pytest.raises(InputError, match="mosaic"):
        read_image(tmp_path)
