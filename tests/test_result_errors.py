"""`Result.error_px`: through inverses, chains, files and commands, on fields whose values are known."""

import csv
import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from interop.scenes import fixed_points, made_up_result, texture
from report_cases import OK, result_of

from itk_retina import ErrorField, ErrorSummary, Geometry, Image, InputError, load
from itk_retina.cli import main
from itk_retina.cli.register import finish
from itk_retina.images.geometry import scaling_matrix
from itk_retina.interop.points import read_points
from itk_retina.transforms import Map
from itk_retina.transforms.lattice import spread


def with_radii(result, radii):
    """A field from corner to corner of the fixed image."""
    high = np.subtract(result.fixed.geometry.size, 1.0)
    return replace(result, verdict=replace(OK, errors=ErrorField(0 * high, high, np.array(radii, float))))


def doubling(fixed_mm=None, moving_mm=None):
    """101 pixels onto 201. The radius is 1 + x / 100, and there is none below y = 75."""
    images = [
        Image(texture((count, count)), Geometry.of_pixels((count, count), spacing))
        for count, spacing in ((101, fixed_mm), (201, moving_mm))
    ]
    radii = np.tile(np.linspace(1, 2, 11), (11, 1))
    radii[8:] = np.inf
    return with_radii(result_of(*images, Map(scaling_matrix((2, 2)))), radii)


def test_points_are_taken_as_for_mapping():
    result = doubling()
    points = [[25, 10], [25, 90], [-50, 10], [np.nan, 1], [1e308, 0]]
    assert result.error_px(points).tolist() == pytest.approx([1.25] + [np.inf] * 4)
    assert [result.error_px(np.zeros(shape)).shape for shape in (2, (3, 4, 2), 0)] == [(), (3, 4), (0,)]
    for bad in ("words", [[1, 2, 3]]):
        with pytest.raises(InputError, match="points: expected"):
            result.error_px(bad)


def test_the_inverse_has_the_radii_in_the_other_images_pixels():
    back = doubling().inverse()
    assert back.error_px([[50, 20], [50, 180]]).tolist() == pytest.approx([1.25 / 2, np.inf])


@pytest.mark.parametrize("case", [("oblique", "bspline"), ("volumes", "affine")], ids="-".join)
def test_the_inverses_radius_just_holds_the_image_of_the_ball(case):
    result = made_up_result(*case)
    n = result.map.ndim
    result = with_radii(result, np.full((9,) * n, 0.5))
    moving = result.fixed_to_moving(fixed_points(result)[-20:] * 0.7 + 3)
    offsets = np.random.default_rng(0).normal(size=(300, 1, n))
    ball = moving + 0.5 * offsets / np.linalg.norm(offsets, axis=2, keepdims=True)
    reach = np.linalg.norm(result.moving_to_fixed(ball) - result.moving_to_fixed(moving), axis=2).max(axis=0)
    assert result.inverse().error_px(moving) == pytest.approx(reach, rel=0.02)


def test_a_chain_holds_independent_errors_19_times_in_20_and_none_outside_the_middle_image():
    wide, middle, last = texture((100, 100)), texture((40, 50)), texture((300, 300))
    first = with_radii(result_of(wide, middle, Map(scaling_matrix((1, 1), -20))), np.full((5, 5), 0.5))
    second = with_radii(result_of(middle, last, Map(scaling_matrix((3, 3), 60))), np.full((5, 5), 2))
    chain = first.then(second)
    noise = np.random.default_rng(0).normal(size=(2, 20_000, 2)) / np.sqrt(-2 * np.log(0.05))
    truths = second.map(first.map(np.array([[40.0, 40]])) + 0.5 * noise[0]) + 2 * noise[1]
    held = np.linalg.norm(truths - chain.fixed_to_moving([40, 40]), axis=1) < chain.error_px([40, 40])
    assert held.mean() == pytest.approx(0.95, abs=0.005)
    points = spread((100, 100), 120)
    known = np.isfinite(chain.error_px(points))
    assert first.moving.geometry.contains(first.map(points[known])).all()
    assert chain.error_summary.supported_fraction == pytest.approx(0.2, abs=0.025)
    assert first.then(replace(second, verdict=OK)).error_summary == ErrorSummary()


@pytest.mark.parametrize(
    ("scales", "micrometres"),
    [({}, (None, None)), ({"moving_mm": (0.01, 0.01)}, (15, 20)), ({"fixed_mm": (0.01, 0.004)}, (7.5, 10))],
)
def test_the_summary_is_in_micrometres_by_either_scale(scales, micrometres):
    summary = doubling(**scales).error_summary
    assert summary == ErrorSummary(1.5, 2, *micrometres, pytest.approx(0.75, abs=0.01))


def test_the_summary_shows_wherever_the_verdict_does(tmp_path, capsys):
    result = doubling(moving_mm=(0.01, 0.01))
    assert "typically 1.5 px (15 \N{MICRO SIGN}m), at worst 2 px (20" in result._repr_html_()
    finish(result, tmp_path, Namespace(json=False, overwrite=False))
    assert "typically 1.5 px (15 um), at worst 2 px (20 um), over 75%" in capsys.readouterr().out
    finish(result, tmp_path, Namespace(json=True, overwrite=False))
    for text in (capsys.readouterr().out, (tmp_path / "result.json").read_text()):
        stored = json.loads(text, parse_constant=pytest.fail)
        assert (stored["typical_error_px"], stored["worst_error_um"]) == (1.5, 20)
        assert stored["figures"] == OK.figures


@pytest.mark.parametrize("name", ["plain", "volumes"])
def test_saving_rounds_up_once(name, tmp_path):
    result = made_up_result(name, "affine")
    radii = 10 ** np.random.default_rng(0).uniform(-2, 4, (5, 6, 7)[: result.map.ndim])
    radii[0] = np.inf
    with_radii(result, radii).save(tmp_path / "first", report=False)
    load(tmp_path / "first").save(tmp_path / "second", report=False)
    once, twice = (load(tmp_path / each).verdict.errors.radii for each in ("first", "second"))
    assert ((once >= radii) & (once <= 1.01 * radii)).all()
    assert once.ravel().tolist() == twice.ravel().tolist() == [float(f"{each:.3g}") for each in once.flat]


@pytest.mark.parametrize(
    "damage",
    [
        {"radii": [1]},
        {"radii": [-1] * 121},
        {"radii": [np.nan] * 121},
        {"size": [121]},
        {"size": [1, 121]},
        {"high": [0, 0]},
        {"low": [0]},
        {"low": [-np.inf, 0]},
    ],
)
def test_a_damaged_field_is_refused(damage, tmp_path):
    path = doubling().save(tmp_path, report=False)[-1]
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"errors": stored["errors"] | damage}))
    with pytest.raises(InputError, match=r"result\.json: is damaged"):
        load(tmp_path)


def test_a_result_of_format_1_has_no_finite_radius():
    result = load(Path(__file__).parent / "io" / "format_1")
    assert result.error_px([[300, 500]]) == result.inverse().error_px([[300, 300]]) == np.inf
    assert str(result.error_summary) == "unknown"


@pytest.mark.parametrize(
    ("to", "given", "radius", "landed"),
    [("moving", "25,10,a\n25,90,b", 1.25, [50, 20]), ("fixed", "50,20,a\n50,180,b", 0.625, [25, 10])],
)
def test_apply_writes_the_radius_beside_each_point(to, given, radius, landed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    doubling().save("out", report=False)
    Path("points.csv").write_text(f"x,y,label\n{given}\n")
    for name in ("a.csv", "a.mrk.json", "a.fcsv", "a.txt"):
        assert main(["apply", "out", "points.csv", "--to", to, "-o", name]) == 0
        assert read_points(name).points[0] == pytest.approx(landed)
        if name not in ("a.csv", "a.txt"):
            assert f"error_px={radius}" in Path(name).read_text()
    header, *rows = csv.reader(Path("a.csv").read_text().splitlines())
    assert header == ["x", "y", "label", "outside_image", "error_px"]
    assert [float(row[-1]) for row in rows] == [radius, np.inf]
