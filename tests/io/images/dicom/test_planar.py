import numpy as np
import pytest
import SimpleITK as sitk
from clinic_files import dataset, macros, retina, write_dicom
from pydicom import uid

from itk_retina.errors import InputError
from itk_retina.io.images.mask import as_mask
from itk_retina.io.images.read import read_image

RGB = retina(96)[:64].copy()
GREY = RGB[..., 1].copy()
VOLUME = np.random.default_rng(0).integers(0, 3000, (5, 12, 16), dtype=np.uint16)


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


def test_an_rt_image_that_states_its_orientation_is_mirrored_by_it(tmp_path):
    placed = {"ImagePlanePixelSpacing": [1, 1], "RTImagePosition": [7, 5], "Modality": "RTIMAGE"}
    write_dicom(tmp_path / "a.dcm", VOLUME[0], RTImageOrientation=[-1, 0, 0, 0, -1, 0], **placed)
    np.testing.assert_allclose(read_image(tmp_path / "a.dcm").geometry.to_pixels([[0, 0]]), [[7, 5]])


WIDE_FIELD = uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage
ANGLES = {"XCoordinatesCenterPixelViewAngle": 0.0625, "YCoordinatesCenterPixelViewAngle": 0.125}


@pytest.mark.parametrize(
    ("stated", "spacing", "calibrated"),
    [
        ({"PixelSpacing": [1, 1]}, (1, 1), False),
        ({"PixelAspectRatio": [8, 5]}, (1, 1.6), False),
        ({"PixelSpacing": [1, 1], "PixelAspectRatio": [1, 2]}, (2, 1), False),
        ({"PixelSpacing": [0.01, 0.01], "PixelAspectRatio": [8, 5]}, (0.01, 0.01), True),
        ({"ImagerPixelSpacing": [0.008, 0.004]}, (1, 2), False),
        ({"ImagerPixelSpacing": [0.008, 0.008], "PixelSpacing": [0.008, 0.008]}, (1, 1), False),
        ({"ImagerPixelSpacing": [0.008, 0.008], "PixelSpacing": [0.005, 0.005]}, (0.005, 0.005), True),
        ({"ImagerPixelSpacing": [0.2, 0.1], "PixelSpacing": [0, 0], "Modality": "DX"}, (0.1, 0.2), True),
        ({"NominalScannedPixelSpacing": [0.04, 0.02], "Modality": "OT"}, (1, 2), False),
        (
            {"NominalScannedPixelSpacing": [0.1, 0.1], "PixelSpacing": [0.1, 0.1], "Modality": "CR"},
            (1, 1),
            False,
        ),
        ({"SOPClassUID": WIDE_FIELD, "PixelSpacing": [0.01, 0.01], **ANGLES}, (1, 2), False),
    ],
)
def test_only_a_scale_in_the_patient_calibrates_and_any_other_gives_its_ratio(
    tmp_path, stated, spacing, calibrated
):
    write_dicom(tmp_path / "a.dcm", GREY, **stated)
    geometry = read_image(tmp_path / "a.dcm").geometry
    assert (geometry.spacing, geometry.calibrated) == (spacing, calibrated)


@pytest.mark.parametrize(
    ("text", "spacing"),
    [
        (rb"0,011\0,022", (0.022, 0.011)),
        (b"0.011,0.022", (0.022, 0.011)),
        (b"not stated!", (1, 1)),
        (rb"NaN  \0.022", (1, 1)),
    ],
)
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_spacing_in_malformed_text_spoils_nothing(tmp_path, text, spacing, syntax):
    path = tmp_path / "a.dcm"
    write_dicom(path, GREY, syntax=syntax, PixelSpacing=["0.011", "0.022"])
    path.write_bytes(path.read_bytes().replace(rb"0.011\0.022", text))
    assert read_image(path).geometry.spacing == spacing


@pytest.mark.parametrize(
    ("stored", "stated"),
    [
        (GREY, {"PatientOrientation": ["L", "F"]}),
        (GREY[:, ::-1], {"PatientOrientation": ["R", "F"]}),
        (GREY[::-1], {"PatientOrientation": ["LA", "HP"]}),
        (np.rot90(GREY), {"PatientOrientation": ["F", "R"]}),
        (
            GREY[::-1, ::-1],
            {"ImageOrientationPatient": [-1, 0, 0, 0, 0, 1], "ImagePositionPatient": [0, 0, 0]},
        ),
        (GREY, {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}),
        (GREY, {"PatientOrientation": ["R", "F"], "Modality": "DX"}),
    ],
)
def test_a_fundus_is_turned_as_the_examiner_sees_it(tmp_path, stored, stated):
    spacing = [0.01, 0.02] if stored.shape == GREY.shape else [0.02, 0.01]
    write_dicom(tmp_path / "a.dcm", stored.copy(), PixelSpacing=spacing, **stated)
    image = read_image(tmp_path / "a.dcm")
    np.testing.assert_array_equal(image.pixels, GREY)
    assert image.geometry.spacing == (0.02, 0.01)


@pytest.mark.parametrize("letters", ["LF", "RF", "RH", "LH", "FL", "FR", "HR", "HL"])
@pytest.mark.parametrize("stated", [{}, {"PixelSpacing": [0.009, 0.009]}, {"PixelSpacing": [0.01, 0.02]}])
def test_a_mask_made_on_itks_reading_lies_on_the_same_pixels(tmp_path, letters, stated):
    stored = np.random.default_rng(0).integers(0, 200, (40, 60), np.uint8)
    stored[5:15, 20:45] = 255
    write_dicom(tmp_path / "a.dcm", stored, PatientOrientation=[*letters], **stated)
    image, mask = read_image(tmp_path / "a.dcm"), sitk.ReadImage(str(tmp_path / "a.dcm")) == 255
    for given in (mask, mask[18:50, 3:20]):
        np.testing.assert_array_equal(as_mask(given, image.geometry, "fixed"), image.pixels == 255)


LEFT = dataset(AnatomicRegionModifierSequence=[dataset(CodeValue="7771000")])


@pytest.mark.parametrize(
    ("stated", "eye"),
    [
        ({"Laterality": "OD"}, "right"),
        ({"Laterality": "R", "ImageLaterality": "L"}, "left"),
        ({"Laterality": "R", "ImageLaterality": "U"}, "right"),
        ({"Laterality": "R", "ImageLaterality": "B"}, None),
        ({"ImageLaterality": "", "AnatomicRegionSequence": [LEFT]}, "left"),
    ],
)
def test_the_most_specific_laterality_counts(tmp_path, stated, eye):
    write_dicom(tmp_path / "a.dcm", GREY, **stated)
    assert read_image(tmp_path / "a.dcm").eye == eye


def test_each_frame_has_its_own_eye_and_spacing_and_two_eyes_have_no_mean(tmp_path):
    frames = [
        macros(FrameAnatomy={"FrameLaterality": eye}, PixelMeasures={"PixelSpacing": [step, step]})
        for eye, step in (("R", 0.01), ("L", 0.02))
    ]
    path = tmp_path / "a.dcm"
    write_dicom(path, np.stack([GREY, GREY]), ImageLaterality="B", PerFrameFunctionalGroupsSequence=frames)
    images = read_image(path, 1), read_image(path, 2)
    assert [(image.eye, image.geometry.spacing[0]) for image in images] == [("right", 0.01), ("left", 0.02)]
    with pytest.raises(InputError, match="both eyes"):
        read_image(path, "mean")


def test_photographs_of_one_series_are_no_slices_whatever_places_they_state(tmp_path):
    common = {
        "SeriesInstanceUID": "1.2",
        "PixelSpacing": [0.01, 0.01],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    }
    for index, eye in enumerate("RRL"):
        write_dicom(
            tmp_path / str(index), GREY, ImageLaterality=eye, ImagePositionPatient=[0, 0, index], **common
        )
    with pytest.raises(InputError, match=r"#2 \(OP, 96 x 64, right eye\), #3 \(OP, 96 x 64, left eye\)"):
        read_image(tmp_path)


@pytest.mark.parametrize(
    "stated",
    [
        {"SOPClassUID": uid.OphthalmicOpticalCoherenceTomographyEnFaceImageStorage, "Modality": "OPT"},
        {"SOPClassUID": uid.OphthalmicPhotography8BitImageStorage, "Modality": "OPT"},
        {"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "OPT"},
        {"SOPClassUID": uid.OphthalmicTomographyImageStorage, "Modality": "OP"},
    ],
)
def test_a_frontal_image_from_an_oct_scanner_is_no_bscan(tmp_path, stated):
    write_dicom(tmp_path / "a.dcm", GREY, **stated)
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").pixels, GREY)


def test_a_thickness_map_is_in_its_real_units(tmp_path):
    mapping = dataset(RealWorldValueSlope=0.5, RealWorldValueIntercept=100.0)
    write_dicom(tmp_path / "a.dcm", GREY, Modality="OPM", RealWorldValueMappingSequence=[mapping])
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").pixels, GREY / 2 + 100)
