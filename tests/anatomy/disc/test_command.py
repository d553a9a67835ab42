import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from itk_retina import InputError, Result, find_disc, measure_disc, read_image
from itk_retina.cli import main
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.interop.points import write_points
from itk_retina.io.points import PointSet, write_landmarks
from itk_retina.io.source import Source
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict

SPACING = np.array([0.01, 0.02])
MATRIX = np.array([[0.5, -0.05, 10], [0.025, 0.25, -5], [0, 0, 1]])
# An ellipse on the moving image, in millimetres, whose long axis rises to the right.
LONG, SHORT, TILT, MIDDLE = 1.0, 0.8, np.radians(30), np.array([1.6, 1.5])


def known(eyes=(None, None), calibrated=True, status="ok"):
    geometries = (
        Geometry.of_pixels((700, 640)),
        Geometry.of_pixels((320, 160), (0.01, 0.02) if calibrated else None),
    )
    sources = [
        Source.of(Image(np.zeros(geometry.shape, np.uint8), geometry, eye))
        for geometry, eye in zip(geometries, eyes, strict=True)
    ]
    return Result(*sources, Map(MATRIX), "affine", Verdict(status, 0.9, "As made."), {})


def ellipse(on, count=12, size=1.0):
    angles = np.arange(count) * 2 * np.pi / count
    z = size * (LONG * np.cos(angles) + 1j * SHORT * np.sin(angles)) * np.exp(1j * TILT)
    moving = (MIDDLE + np.column_stack([z.real, -z.imag])) / SPACING
    return moving if on == "moving" else (moving - MATRIX[:2, 2]) @ np.linalg.inv(MATRIX[:2, :2]).T


def true_radii(eye):
    degrees = np.arange(0, 360, 10)
    angles = np.radians(degrees if eye == "left" else 180 - degrees) - TILT
    return 1 / np.hypot(np.cos(angles) / LONG, np.sin(angles) / SHORT)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def folder(tmp_path):
    known().save(tmp_path / "result", report=False)
    write_landmarks(tmp_path / "outline.csv", ellipse("fixed"), ellipse("moving"))
    return tmp_path / "result"


def run(folder, *more):
    return main(["disc", folder, "--eye", "left", "--outline", folder.parent / "outline.csv", *more])


@pytest.mark.parametrize("eye", ["left", "right"])
@pytest.mark.parametrize("on", ["fixed", "moving"])
def test_an_ellipse_under_a_known_map(eye, on):
    measured = measure_disc(known(), ellipse(on), on=on, eye=eye)
    assert measured.status == "ok"
    # The fixed image has no scale, and is turned against the moving one.
    for side in (measured.moving, measured.fixed):
        assert side.measurement.unit == "mm"
        assert side.measurement.area == pytest.approx(np.pi * LONG * SHORT, rel=0.005)
        np.testing.assert_allclose(side.measurement.radii, true_radii(eye), rtol=0.005)
    assert measured.moving.mask.sum() * SPACING.prod() == pytest.approx(np.pi * LONG * SHORT, rel=0.005)


def test_pixels_without_a_scale_and_millimetres_with_a_given_one():
    plain = known(calibrated=False)
    in_px = measure_disc(plain, ellipse("moving"), on="moving", eye="OD").moving.measurement
    assert (in_px.unit, in_px.area) == ("px", pytest.approx(np.pi * LONG * SHORT / SPACING.prod(), rel=0.01))
    given = measure_disc(plain, ellipse("moving"), on="moving", eye="OD", moving_spacing_mm="0.01x0.02")
    np.testing.assert_allclose(given.moving.measurement.radii, true_radii("right"), rtol=0.01)


@pytest.mark.parametrize("spacing", [0, -1, "11.4", "0,01", np.nan, (0.1, 0.1, 0.1)])
def test_a_bad_spacing_is_refused(spacing):
    with pytest.raises(InputError, match="millimetres a pixel"):
        measure_disc(known(), ellipse("fixed"), eye="left", fixed_spacing_mm=spacing)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"moving_spacing_mm": "0.02x0.04"}, "area of 10.1"),
        ({"moving_spacing_mm": "0.005x0.01"}, "area of 0.628"),
        ({"moving_spacing_mm": "0.025x0.008"}, "diameters of"),
        ({"fixed_spacing_mm": 0.006}, "conflict by a factor of 1.19"),
        ({"fixed_spacing_mm": "0.006x0.00421"}, "conflict"),
        ({"compare": ellipse("fixed", size=0.4), "compare_on": "fixed"}, "second outline has an area"),
    ],
)
def test_an_impossible_size_and_scales_that_conflict_are_doubted(options, problem):
    measured = measure_disc(known(), ellipse("fixed"), eye="left", **options)
    assert (measured.status, problem in measured.notes[0]) == ("uncertain", True)


def test_scales_that_differ_as_devices_do_are_trusted():
    assert measure_disc(known(), ellipse("fixed"), eye="left", fixed_spacing_mm=0.0053).status == "ok"


def test_a_found_disc_is_doubted_by_its_files_scale_until_the_right_one_is_given(demo_result):
    image = demo_result.fixed.image
    printed = replace(image, geometry=Geometry.of_pixels(image.geometry.size, (25.4 / 300,) * 2))
    disc = find_disc(printed)
    assert (disc.status, "mm^2" in disc.reason) == ("uncertain", True)
    result = replace(demo_result, fixed=Source.of(printed))
    assert measure_disc(result, eye="left").status == "uncertain"
    assert measure_disc(result, eye="left", fixed_spacing_mm=0.009).status == "ok"


def test_typed_points_are_an_outline(folder, capsys):
    for rows, more in (
        (ellipse("moving"), ["--on", "moving"]),
        (np.hstack([ellipse("fixed"), ellipse("moving")]), []),
    ):
        typed = ";".join(",".join(f"{value:.2f}" for value in row) for row in rows)
        assert main(["disc", folder, "--eye", "left", f"--outline={typed}", "--json", *more]) == 0
        np.testing.assert_allclose(
            json.loads(capsys.readouterr().out)["moving"]["radii"], true_radii("left"), rtol=0.005
        )


def test_the_eye_is_never_guessed():
    outline = ellipse("fixed")
    assert measure_disc(known((None, "right")), outline).eye == "right"
    overruled = measure_disc(known((None, "right")), outline, eye="left")
    assert (overruled.eye, overruled.status) == ("left", "uncertain")
    assert "other eye" in overruled.notes[0]
    for eyes, problem in (((None, None), "do not say"), (("left", "right"), "different eyes")):
        with pytest.raises(InputError, match=problem):
            measure_disc(known(eyes), outline)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"outline": ellipse("moving")}, "either image"),
        ({"outline": ellipse("fixed"), "on": "moving"}, "no outline on the moving image"),
        ({"outline": ellipse("moving", size=0.001), "on": "moving"}, "no outline on the moving image"),
        ({"on": "moving"}, "gives none"),
        ({"outline": ellipse("fixed"), "compare": ellipse("fixed", size=0.2) + 150}, "does not surround"),
    ],
)
def test_an_outline_in_the_wrong_place_is_refused(options, problem):
    with pytest.raises(InputError, match=problem):
        measure_disc(known(), eye="left", **options)


def test_the_reports_download_needs_no_option_and_gives_every_file(folder):
    assert run(folder) == 0
    out = folder / "disc"
    radii = [row for row in rows(out / "radii.csv") if row["image"] == "moving"]
    np.testing.assert_allclose([float(row["radius"]) for row in radii], true_radii("left"), rtol=0.01)
    assert [row["quadrant"][0] for row in radii[::9]] == [*"tsni"]
    area = float(rows(out / "measurements.csv")[1]["area"])
    mask = read_image(out / "moving_mask.nrrd")
    assert np.count_nonzero(mask.pixels) * np.prod(mask.geometry.spacing) == pytest.approx(area, rel=0.01)
    assert read_image(out / "fixed_mask.png").pixels.shape == (640, 700)
    assert "Temporal" in "".join(ElementTree.parse(out / "tsnit.svg").getroot().itertext())
    curve = json.loads((out / "moving_outline.mrk.json").read_text())["markups"][0]
    assert curve["type"] == "ClosedCurve"
    positions = [point["position"][:2] for point in curve["controlPoints"]]
    np.testing.assert_allclose(np.mean(positions, axis=0), MIDDLE, atol=0.005)
    for name, on in (("outline.csv", None), ("moving_outline.mrk.json", "moving")):
        again = measure_disc(folder, out / name, on=on, eye="left")
        assert again.moving.measurement.area == pytest.approx(area, rel=1e-3)


def test_a_slicer_curve_a_tenth_larger_differs_by_a_tenth(folder, capsys):
    second = folder.parent / "second.mrk.json"
    write_points(second, PointSet(ellipse("moving", size=1.1), closed=True), known().moving.geometry)
    assert run(folder, "--compare", second, "--compare-on", "moving", "--json") == 0
    found = json.loads(capsys.readouterr().out)["moving"]["comparison"]
    assert found["absolute"]["overall"] == pytest.approx(0.1 * true_radii("left").mean(), rel=0.01)
    table = rows(folder / "disc" / "comparison.csv")
    np.testing.assert_allclose([float(row["percent"]) for row in table], [10] * 10, atol=0.1)
    assert run(folder) == 0
    assert not list((folder / "disc").glob("*second*"))


def test_a_download_from_another_result_is_refused_until_a_side_is_named(folder, capsys):
    write_landmarks(folder.parent / "outline.csv", ellipse("fixed"), ellipse("moving") + 9)
    assert run(folder) == 2
    assert "another result" in capsys.readouterr().err
    assert run(folder, "--on", "fixed") == 0


def test_a_doubtful_registration_shows_everywhere(folder, capsys):
    known(status="uncertain").save(folder, report=False)
    assert run(folder) == 3
    assert "The registration is uncertain" in capsys.readouterr().out
    assert {row["status"] for row in rows(folder / "disc" / "radii.csv")} == {"uncertain"}
    assert "uncertain" in (folder / "disc" / "tsnit.svg").read_text()


def test_an_outline_that_leaves_an_image_or_is_mirrored_is_doubted():
    measured = measure_disc(known(), ellipse("fixed") + np.array([190, 0]), eye="left")
    assert (measured.status, "leaves the moving image" in measured.notes[-1]) == ("uncertain", True)
    mirrored = replace(known(), map=Map(np.array([[-1, 0, 319], [0, 1, 0], [0, 0, 1]]) @ MATRIX))
    assert "mirrors" in measure_disc(mirrored, ellipse("fixed"), eye="left").notes[0]


def test_with_no_disc_the_earlier_figures_do_not_linger(folder, capsys):
    assert run(folder) == 0
    assert main(["disc", folder, "--eye", "left"]) == 3
    assert "No optic disc is in view" in capsys.readouterr().out
    assert {path.name for path in (folder / "disc").iterdir()} == {"disc.json"}


def test_no_file_of_the_users_is_replaced(folder, capsys):
    def refused(problem, *more):
        before = {path: path.read_bytes() for path in folder.rglob("*.*")}
        assert run(folder, *more) == 2
        assert problem in capsys.readouterr().err
        assert before == {path: path.read_bytes() for path in folder.rglob("*.*")}

    refused("one of the inputs", "-o", folder.parent)
    assert run(folder) == 0
    refused("one of the inputs", "--compare", folder / "disc" / "outline.csv")
    (folder / "disc" / "fixed_outline.mrk.json").write_text("edited in Slicer")
    refused("was changed")
    exported = known().export(folder / "slicer", to="slicer")
    assert run(folder, "-o", folder / "slicer") == 0
    assert all(path.exists() for path in exported)
    (folder / "mine").mkdir()
    (folder / "mine" / "disc.json").write_text("{}")
    refused("not from an earlier disc measurement", "-o", folder / "mine")


@pytest.mark.parametrize("photograph_is", ["fixed", "moving"])
def test_the_disc_is_found_in_the_photograph_and_lands_on_the_slo(demo_result, slo, photograph_is):
    result = demo_result
    if photograph_is == "moving":
        result = replace(result, fixed=result.moving, moving=result.fixed, map=slo.to_photograph)
    measured = measure_disc(result, eye="left")
    assert (measured.status, measured.outlined_on) == ("ok", photograph_is)
    on_slo = measured.moving if photograph_is == "fixed" else measured.fixed
    assert np.abs(slo.to_photograph(on_slo.outline) - measured.disc.outline).max() < 1.5
