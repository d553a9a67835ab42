import struct

import numpy as np
import pytest
from clinic_files import (
    PRIVATE,
    bscans_of,
    e2e_bytes,
    e2e_image,
    e2e_records,
    likeness,
    retina,
    write_e2e,
    write_vol,
)
from scipy import ndimage

from itk_retina.errors import InputError
from itk_retina.io.images.heidelberg import is_e2e, read_e2e
from itk_retina.io.images.read import read_image
from itk_retina.io.images.request import Request

SLO = retina(120)[..., 1].copy()
# A raster over columns 20 to 99, from the bottom up as the device scans.
ROWS = np.arange(90, 29, -2)
BSCANS = bscans_of((SLO[ROWS, 20:100] / 255) ** 4)
CORNERS = np.array([(20, row + 0.5, 100, row + 0.5) for row in ROWS])


def write_raster(path, bscans=BSCANS):
    if path.suffix == ".vol":
        write_vol(path, SLO, bscans, CORNERS / 100, eye=b"OS")
    else:
        write_e2e(path, (b"L", SLO, bscans, CORNERS / 4 - 15))
    return path


@pytest.mark.parametrize("name", ["a.vol", "a.e2e"])
def test_a_scan_gives_its_localiser_with_every_ascans_place(tmp_path, name):
    image = read_image(write_raster(tmp_path / name))
    np.testing.assert_array_equal(image.pixels, SLO)
    assert image.eye == "left"
    assert image.geometry.calibrated == (name == "a.vol")
    np.testing.assert_allclose(image.bscan_lines, np.dstack(np.meshgrid(np.arange(20, 100), ROWS)), atol=1e-4)
    np.testing.assert_array_equal(read_image(tmp_path / name, "localizer").pixels, SLO)


@pytest.mark.parametrize("name", ["a.vol", "a.e2e"])
def test_the_projection_is_the_same_way_up_as_the_localiser(tmp_path, name):
    image = read_image(write_raster(tmp_path / name), "enface")
    assert np.corrcoef(image.pixels.ravel(), SLO[30:91, 20:100].ravel())[0, 1] > 0.9
    np.testing.assert_allclose(image.bscan_lines[0, [0, -1]], [[0, 60], [79, 60]], atol=1e-4)


def test_samples_that_were_not_measured_do_not_count(tmp_path):
    marked = BSCANS.copy()
    marked[5, :3] = marked[:, :, 0] = np.finfo(np.float32).max
    clean, image = (read_image(write_raster(tmp_path / "a.vol", each), "enface") for each in (BSCANS, marked))
    np.testing.assert_allclose(image.pixels[:, 1:], clean.pixels[:, 1:], atol=2)
    assert not image.pixels[:, 0].any()


@pytest.mark.parametrize(("eye", "temporal"), [(b"OD", 0.305), (b"OS", 0.905)])
def test_a_circle_runs_from_temporal_over_the_top(tmp_path, eye, temporal):
    write_vol(tmp_path / "a.vol", SLO, BSCANS[:1], [(temporal, 0.505, 0.605, 0.505)], eye=eye, pattern=2)
    start = 100 * temporal - 0.5
    quarters = [[start, 50], [60, 20], [120 - start, 50], [60, 80]]
    np.testing.assert_allclose(read_image(tmp_path / "a.vol").bscan_lines[0, ::20], quarters)
    with pytest.raises(InputError, match="needs a raster"):
        read_image(tmp_path / "a.vol#enface")


def test_a_star_has_lines_but_no_projection(tmp_path):
    spokes = 0.4 * np.exp(1j * np.pi * np.arange(6) / 6)
    lines = 0.6 + np.c_[spokes.real, spokes.imag, -spokes.real, -spokes.imag]
    write_vol(tmp_path / "a.vol", SLO, BSCANS[:6], lines, pattern=5)
    np.testing.assert_allclose(read_image(tmp_path / "a.vol").bscan_lines.mean(axis=1), 59.5)
    with pytest.raises(InputError, match="needs a raster"):
        read_image(tmp_path / "a.vol#enface")


def test_a_file_of_both_eyes_says_how_to_choose(tmp_path):
    path = tmp_path / "a.e2e"
    write_e2e(path, (b"R", SLO, BSCANS, CORNERS / 4 - 15), (b"L", SLO[::-1], [], []))
    with pytest.raises(
        InputError, match=r"#1 \(right eye, 31 B-scans\), #1-enface .*, #2 \(left eye"
    ) as error:
        read_image(path)
    assert not any(word in str(error.value) for word in PRIVATE)
    second = read_image(path, 2)
    np.testing.assert_array_equal(second.pixels, SLO[::-1])
    assert (second.eye, second.bscan_lines) == ("left", None)
    assert read_image(path, "1-enface").geometry.size == (80, 61)


def read_records(tmp_path, records, part=None, **layout):
    (tmp_path / "a.e2e").write_bytes(e2e_bytes(records, **layout))
    return read_image(tmp_path / "a.e2e", part)


def raster_records():
    return e2e_records((b"L", SLO, BSCANS, CORNERS / 4 - 15))


def test_both_formats_give_what_eyepy_parses(tmp_path):
    from eyepy.io.he.e2e_reader import HeE2eReader
    from eyepy.io.he.vol_reader import vol_format

    image = read_records(tmp_path, raster_records(), per_directory=16)
    with HeE2eReader(tmp_path / "a.e2e") as reader:
        series = reader.series[0]
        np.testing.assert_array_equal(image.pixels, series.folders[2**30][0].data.data)
        assert [4 * meta["start_y"] + 59.5 for meta in series.get_bscan_meta()] == image.bscan_lines[
            :, 0, 1
        ].tolist()
        means = np.array([(each.get_bscan() ** 0.25).mean(axis=0) for each in series.slices.values()])
    assert likeness(read_image(tmp_path / "a.e2e#enface").pixels[::-2], means) > 0.999
    data = write_raster(tmp_path / "a.vol").read_bytes()
    scan = vol_format.parse(
        data[:88] + bytes(8) + data[96:104] + bytes(154) + data[258:]
    )  # less its odd name
    image = read_image(tmp_path / "a.vol")
    np.testing.assert_array_equal(image.pixels, scan.localizer)
    assert image.geometry.spacing == (scan.scale_x_slo, scan.scale_y_slo)


@pytest.mark.parametrize("degrees", [15, 20, 55])
def test_lines_follow_the_field_that_the_file_states(tmp_path, degrees):
    records = e2e_records((b"L", SLO, BSCANS, (CORNERS / 120 - 0.5) * degrees))
    lines = read_records(tmp_path, [*records, (1, 0, 5, struct.pack("<24xH33x", degrees))]).bscan_lines
    np.testing.assert_allclose(lines, np.dstack(np.meshgrid(np.arange(20, 100), ROWS)), atol=1e-4)


@pytest.mark.parametrize(("kind", "offset"), [(59, 14), (3, 4), (5, 2)])
def test_any_record_of_the_eye_will_do(tmp_path, kind, offset):
    records = e2e_records((b"\0", SLO, [], []))
    assert read_records(tmp_path, [*records, (1, -1, kind, bytes(offset) + b"R")]).eye == "right"


def test_directories_are_found_by_their_links_or_by_their_order(tmp_path):
    assert len(read_records(tmp_path, raster_records(), per_directory=7, gap=100).bscan_lines) == 31
    data = e2e_bytes(raster_records(), per_directory=7)
    (tmp_path / "a.e2e").write_bytes(data[:76] + bytes(4) + data[80:])
    assert len(read_image(tmp_path / "a.e2e").bscan_lines) == 31
    (tmp_path / "a.e2e").write_bytes(data[: data.rindex(b"MDbDir")])
    with pytest.raises(InputError, match="cut off"):
        read_image(tmp_path / "a.e2e")


def test_an_export_of_several_volumes_has_a_prefix(tmp_path):
    data = b"E2EMultipleVolumeFile".ljust(64, b"\0") + e2e_bytes(raster_records())
    (tmp_path / "a.e2e").write_bytes(data)
    assert is_e2e(data)
    np.testing.assert_array_equal(read_e2e(Request(tmp_path / "a.e2e")).pixels, SLO)


def test_odd_dates_short_records_and_a_lost_one_stop_nothing(tmp_path):
    records = [
        (*place, data[:88] + b"\xff" * 16 if place[2] == 10004 else data) for *place, data in raster_records()
    ]
    (tmp_path / "a.e2e").write_bytes(e2e_bytes([*records, (1, -1, 9006, bytes(520))])[:-580])
    assert len(read_image(tmp_path / "a.e2e").bscan_lines) == 31


def test_a_line_scan_with_its_own_localiser_has_only_its_own_line(tmp_path):
    records = [
        record for record in e2e_records((b"L", SLO, BSCANS[:2], CORNERS[:2] / 4 - 15)) if record[1] >= 0
    ]
    records += [(1, 0, *e2e_image(SLO)), (1, 2, *e2e_image(SLO[::-1]))]
    np.testing.assert_allclose(read_records(tmp_path, records, 2).bscan_lines[:, 0], [[20, ROWS[1]]])


def test_bscans_of_different_widths_keep_their_ascans(tmp_path):
    records = e2e_records((b"L", SLO, [BSCANS[0, :, ::2], BSCANS[1]], CORNERS[:2] / 4 - 15))
    lines = read_records(tmp_path, records).bscan_lines
    np.testing.assert_allclose(lines[:, [0, 39, 79], 0], [[20.5, 98.5, np.nan], [20, 59, 99]])


def test_the_projection_takes_out_the_motion_that_the_device_recorded(tmp_path):
    shifts = np.random.default_rng(0).integers(-4, 5, len(ROWS))
    moved = (
        bscans_of(
            np.array([SLO[row, 20 - shift : 100 - shift] for row, shift in zip(ROWS, shifts, strict=True)])
            / 255
        )
        ** 4
    )
    records = e2e_records((b"L", SLO, moved, CORNERS / 4 - 15))
    records += [
        (1, 2 * index, 10012, struct.pack("<I3f", 0, 1, 0, shift)) for index, shift in enumerate(shifts)
    ]
    image, still = (read_records(tmp_path, each, "enface").pixels for each in (records, raster_records()))
    assert likeness(image[:, 4:-4], still[:, 4:-4]) > 0.999


def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path):
    with pytest.raises(InputError, match="undocumented encoding"):
        read_records(tmp_path, [(1, 0, *e2e_image(SLO, 33620225))])
    with pytest.raises(InputError, match="without its B-scans"):
        read_records(
            tmp_path, [each for each in raster_records() if each[1] < 0 or each[2] == 10004], "enface"
        )
    (tmp_path / "a.vol").write_bytes(bytes(5000))
    with pytest.raises(InputError, match="not a Heidelberg"):
        read_image(tmp_path / "a.vol")


@pytest.mark.parametrize("turn", [0, 30, 90])
def test_uneven_bscans_at_any_angle_project_onto_their_places(tmp_path, turn):
    along, across = np.exp(1j * np.radians([turn, turn + 90]))
    offsets = np.delete(np.arange(-30, 31), [10, 11, 12, 13, 40])
    places = 60 + 60j + np.add.outer(offsets * across, np.array([-35, 35]) * along)
    ascans = np.linspace(places[:, 0], places[:, 1], 141, axis=1)[:, 1::2] - (0.5 + 0.5j)
    smooth = ndimage.gaussian_filter(SLO / 255, 1.5)
    front = ndimage.map_coordinates(smooth, [ascans.imag, ascans.real], order=1)
    write_vol(tmp_path / "a.vol", SLO, bscans_of(front**4), places.view(float) / 100)
    image = read_image(tmp_path / "a.vol#enface")
    x, y = ascans.real - ascans.real.min(), ascans.imag - ascans.imag.min()
    np.testing.assert_allclose(image.bscan_lines, np.dstack([x, y]), atol=1e-6)
    shown = ndimage.map_coordinates(image.pixels, [y, x], float, order=1)
    assert likeness(shown[2:-2, 2:-2], front[2:-2, 2:-2]) > 0.99
