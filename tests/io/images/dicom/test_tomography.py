import numpy as np
import pytest
from clinic_files import bscans_of, dataset, likeness, macros, retina, write_dicom
from pydicom import uid

from itk_retina.errors import InputError
from itk_retina.io.images.read import read_image

RGB = retina(96)[:64].copy()
GREY = RGB[..., 1].copy()
OPT = {"SOPClassUID": uid.OphthalmicTomographyImageStorage, "Modality": "OPT"}
FLOW = {
    "SOPClassUID": uid.OphthalmicOpticalCoherenceTomographyBscanVolumeAnalysisStorage,
    "Modality": "OPTBSV",
}
MEASURES = {"PixelSpacing": [0.004, 0.02], "SliceThickness": 0.02}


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


def write_scan(path, front, frames=(), measures=MEASURES, **attributes):
    shared = {"SharedFunctionalGroupsSequence": [macros(PixelMeasures=measures)]}
    groups = shared | {"PerFrameFunctionalGroupsSequence": list(frames)}
    write_dicom(path, bscans_of(front).squeeze(), **OPT | groups | attributes)


def in_patient(position, along=(1, 0, 0), **others):
    return macros(
        PlanePosition={"ImagePositionPatient": np.round(position, 4).tolist()},
        PlaneOrientation={"ImageOrientationPatient": [*along, 0, 1, 0]},
        **others,
    )


def location(on, coordinates, kind="LINEAR"):
    return dataset(
        ReferencedSOPInstanceUID=on, ReferenceCoordinates=coordinates, OphthalmicImageOrientation=kind
    )


def on_row(on, row, first=0.5, last=95.5):
    return dataset(OphthalmicFrameLocationSequence=[location(on, [row + 0.5, first, row + 0.5, last])])


@pytest.mark.parametrize(
    "rows", [range(64), range(63, -1, -1), np.random.default_rng(0).permutation(64), np.repeat(range(64), 2)]
)
@pytest.mark.parametrize("kind", [OPT, FLOW])
def test_places_in_the_patient_put_the_head_on_top_in_any_order(tmp_path, rows, kind):
    write_scan(tmp_path / "a.dcm", GREY[rows], [in_patient((0, 0, -0.02 * row)) for row in rows], **kind)
    image = read_image(tmp_path / "a.dcm")
    assert likeness(image.pixels, GREY) > 0.999
    np.testing.assert_allclose(image.geometry.spacing, 0.02)
    np.testing.assert_allclose(image.bscan_lines[:, 0, 1], rows, atol=1e-6)


@pytest.mark.parametrize("step", [0.02, -0.02])
def test_the_user_can_overrule_the_stated_order(tmp_path, step):
    write_scan(tmp_path / "a.dcm", GREY, [in_patient((0, 0, step * row)) for row in range(64)])
    assert likeness(read_image(tmp_path / "a.dcm#enface-forward").pixels, GREY) > 0.999
    assert likeness(read_image(tmp_path / "a.dcm#enface-reversed").pixels, GREY[::-1]) > 0.999


def test_upright_bscans_and_those_that_run_to_the_right_are_not_mirrored(tmp_path):
    write_scan(
        tmp_path / "up.dcm", GREY.T[:, ::-1], [in_patient((0.02 * x, 0, 0), (0, 0, 1)) for x in range(96)]
    )
    write_scan(
        tmp_path / "back.dcm", GREY[:, ::-1], [in_patient((0, 0, -0.02 * y), (-1, 0, 0)) for y in range(64)]
    )
    for name in ("up.dcm", "back.dcm"):
        assert likeness(read_image(tmp_path / name).pixels, GREY) > 0.999


def test_shuffled_frames_follow_their_numbers_in_the_stack(tmp_path):
    rows = np.random.default_rng(0).permutation(64).tolist()
    write_scan(
        tmp_path / "a.dcm", GREY[rows], [macros(FrameContent={"InStackPositionNumber": y + 1}) for y in rows]
    )
    assert likeness(read_image(tmp_path / "a.dcm").pixels, GREY) > 0.999
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm#volume").pixels[:, 0], GREY)


def test_dropped_bscans_leave_the_rest_in_place_and_the_volume_without_a_scale(tmp_path):
    rows = np.delete(np.arange(64), [20, 21, 22, 40])
    write_scan(tmp_path / "a.dcm", GREY[rows], [in_patient((0, 0, -0.02 * row)) for row in rows])
    assert likeness(read_image(tmp_path / "a.dcm").pixels[rows], GREY[rows]) > 0.999
    assert not read_image(tmp_path / "a.dcm#volume").geometry.calibrated


@pytest.mark.parametrize(
    "measures", [{"PixelSpacing": [1, 1]}, {"PixelSpacing": [0.004, 0.02]}, MEASURES | {"SliceThickness": 47}]
)
def test_a_cube_without_both_spacings_is_square_and_has_no_scale(tmp_path, measures):
    write_scan(tmp_path / "a.dcm", GREY[:48], measures=measures)
    geometry = read_image(tmp_path / "a.dcm").geometry
    assert (geometry.size, geometry.calibrated) == ((96, 95), False)


def test_a_star_has_no_projection_however_it_is_stated(tmp_path):
    turns = np.pi * np.arange(6) / 6
    spokes = np.c_[np.cos(turns), 0 * turns, np.sin(turns)].round(6)
    write_scan(tmp_path / "axes.dcm", GREY[:6], [in_patient(-spoke, spoke.tolist()) for spoke in spokes])
    write_scan(tmp_path / "code.dcm", GREY[:6], ScanPatternTypeCodeSequence=[dataset(CodeValue="128282")])
    for name in ("axes.dcm", "code.dcm"):
        with pytest.raises(InputError, match="needs a raster"):
            read_image(tmp_path / name)
        assert not read_image(tmp_path / name, "volume").geometry.calibrated


@pytest.mark.parametrize("stated", ["StackID", "TemporalPositionIndex", "FrameLaterality", "FrameComments"])
def test_two_cubes_in_one_file_are_a_choice(tmp_path, stated):
    """The last case says nothing of the two but that they cover the same places."""
    values = {"TemporalPositionIndex": (1, 2), "FrameLaterality": "RL"}.get(stated, "12")
    frames = [
        in_patient((0, 0, -0.02 * y), FrameContent={stated: each}) for each in values for y in range(64)
    ]
    write_scan(tmp_path / "a.dcm", np.vstack([GREY, GREY[::-1]]), frames)
    with pytest.raises(InputError, match=r"#1 \(OPT, 96 x 8 x 64.*#2 \("):
        read_image(tmp_path / "a.dcm")
    assert likeness(read_image(tmp_path / "a.dcm#2").pixels, GREY[::-1]) > 0.999


@pytest.mark.parametrize("eyes", ["RL", "RR"])
def test_two_cubes_in_one_series_of_single_bscans_are_a_choice(tmp_path, eyes):
    for cube, eye in enumerate(eyes):
        for row in range(6):
            numbered = {"SeriesInstanceUID": "1.2", "InstanceNumber": row + 1, "ImageLaterality": eye}
            write_scan(tmp_path / f"{cube}{row}", GREY[None, 6 * cube + row], **numbered)
    np.testing.assert_array_equal(read_image(tmp_path, "2-volume").pixels[:, 0], GREY[6:12])


def test_a_concatenation_is_one_scan(tmp_path):
    write_scan(tmp_path / "a", GREY[32:], ConcatenationUID="1.2", InConcatenationNumber=2)
    write_scan(tmp_path / "b", GREY[:32], ConcatenationUID="1.2", InConcatenationNumber=1)
    assert likeness(read_image(tmp_path).pixels, GREY) > 0.999


def test_a_circle_is_found_in_the_shared_group_and_among_several_references(tmp_path):
    on = write_dicom(tmp_path / "slo.dcm", GREY).SOPInstanceUID
    turns = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    circle = np.c_[40 + 20 * np.cos(turns), 30 + 20 * np.sin(turns)]
    items = [
        location("1.2", [0, 0, 9, 9]),
        location(on, (circle[:, ::-1] + 0.5).ravel().tolist(), "NONLINEAR"),
    ]
    shared = [dataset(OphthalmicFrameLocationSequence=items)]
    write_scan(tmp_path / "oct.dcm", GREY[:1], SharedFunctionalGroupsSequence=shared)
    np.testing.assert_allclose(read_image(tmp_path).bscan_lines, [circle], atol=1e-4)


def test_lines_and_projection_follow_a_localiser_that_is_turned_and_not_square(tmp_path):
    turned = {"PatientOrientation": ["R", "H"], "PixelAspectRatio": [2, 1]}
    on = write_dicom(tmp_path / "slo.dcm", GREY[-2::-2, ::-1].copy(), **turned).SOPInstanceUID
    write_scan(tmp_path / "oct.dcm", GREY[::2], [on_row(on, 31 - row, 95.5, 0.5) for row in range(32)])
    np.testing.assert_allclose(read_image(tmp_path).bscan_lines[3, 10], (10, 3))
    assert likeness(read_image(tmp_path, "enface").pixels[::2], GREY[::2]) > 0.999


def test_a_localiser_has_the_lines_of_all_its_scans_but_those_of_flow_only_once(tmp_path):
    on = write_dicom(tmp_path / "1.dcm", GREY).SOPInstanceUID
    write_scan(tmp_path / "2.dcm", GREY[:3], [on_row(on, 5), dataset(), on_row(on, 7)], ImageLaterality="L")
    write_scan(tmp_path / "3.dcm", GREY[:2], [on_row(on, 5), on_row(on, 7)], **FLOW)
    write_scan(tmp_path / "4.dcm", GREY[:1], [on_row(on, 30)])
    np.testing.assert_array_equal(read_image(tmp_path, 1).bscan_lines[:, 0, 1], [5, np.nan, 7, 30])
    assert read_image(tmp_path, 1).eye == "left"


def test_transverse_frames_are_pictures(tmp_path):
    frame = dataset(OphthalmicFrameLocationSequence=[location("1.2", [0, 0, 64, 96], "TRANSVERSE")])
    write_dicom(tmp_path / "a.dcm", np.stack([GREY] * 6), **OPT, SharedFunctionalGroupsSequence=[frame])
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm#mean").pixels, GREY)
