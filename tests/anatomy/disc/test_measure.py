import numpy as np
import pytest

from itk_retina import InputError
from itk_retina.anatomy.disc.measure import Comparison, area_and_centre, fill, measure, smooth_outline


def compare(reference, other, eye):
    first = measure(reference, eye)
    return Comparison(first, measure(other, eye, centre=first.centre))


def ring(radii, count=360, centre=(200.0, 150.0)):
    """Points whose radius is a function of the angle, anticlockwise on the screen from the right."""
    angles = np.arange(count) * 2 * np.pi / count
    return centre + np.column_stack([np.cos(angles), -np.sin(angles)]) * np.reshape(radii(angles), (-1, 1))


@pytest.mark.parametrize("seed", range(20))
def test_the_curve_passes_through_unevenly_clicked_points(seed):
    random = np.random.default_rng(seed)
    count = random.integers(4, 25)
    angles = (np.arange(count) + random.uniform(-0.3, 0.3, count)) * 2 * np.pi / count
    clicks = 900 + np.column_stack([np.cos(angles), np.sin(angles)]) * random.uniform(230, 260, (count, 1))
    curve = smooth_outline(clicks) @ [1, 1j]
    edges, offsets = np.roll(curve, -1) - curve, (clicks @ [1, 1j])[:, None] - curve
    assert np.abs(offsets - np.clip((offsets / edges).real, 0, 1) * edges).min(axis=1).max() < 0.1


def test_direction_a_closing_point_and_a_double_click_change_nothing():
    clicks = ring(lambda a: 50 + 5 * np.cos(2 * a), 9)
    expected = measure(smooth_outline(clicks), "left").radii
    for other in (
        clicks[::-1],
        np.vstack([clicks, clicks[:1]]),
        np.insert(clicks, 3, clicks[3] + 0.1, axis=0),
    ):
        np.testing.assert_allclose(measure(smooth_outline(other), "left").radii, expected, atol=0.05)


def test_a_trace_loses_its_tremor_and_keeps_its_size():
    trace = ring(lambda a: 80 + np.random.default_rng(0).normal(0, 1, len(a)))
    measured = measure(smooth_outline(trace), "left")
    assert measured.radii.std() < 0.5
    assert measured.area == pytest.approx(np.pi * 80**2, rel=0.005)


def test_angles_are_taken_in_millimetres_when_pixels_are_not_square():
    measured = measure(ring(lambda a: 0.9, centre=(2, 3)) / (0.01, 0.03), "right", (0.01, 0.03))
    np.testing.assert_allclose(measured.radii, 0.9, rtol=1e-3)
    assert (measured.unit, measured.centre) == ("mm", pytest.approx((200, 100)))
    assert measured.area == pytest.approx(np.pi * 0.81, rel=1e-3)


@pytest.mark.parametrize(
    ("eye", "degrees", "quadrant"),
    [
        ("left", 0, "temporal"),
        ("left", 90, "superior"),
        ("left", 180, "nasal"),
        ("right", 0, "nasal"),
        ("right", 90, "superior"),
        ("right", 270, "inferior"),
    ],
)
def test_a_bulge_shows_in_its_own_quadrant_only(eye, degrees, quadrant):
    bulged = ring(lambda a: 50 + 9 * (np.cos(a - np.radians(degrees)) > np.cos(np.radians(25))))
    found = compare(ring(lambda a: 50), bulged, eye)
    # Five of the quadrant's nine rays, and of all 36, meet the bulge.
    expected = dict.fromkeys(found.absolute, 0) | {quadrant: 5, "overall": 1.25}
    assert found.absolute == pytest.approx(expected, abs=1e-6)
    assert found.percent == pytest.approx({name: 2 * value for name, value in expected.items()}, abs=1e-6)


def test_differences_inwards_and_outwards_do_not_cancel():
    found = compare(ring(lambda a: 50), ring(lambda a: 50 + 4 * np.cos(2 * a)), "left")
    assert found.absolute["overall"] == pytest.approx(4 * 2 / np.pi, rel=0.02)


@pytest.mark.parametrize("centre", [(30.3, 20.6), (2.2, 38.1), (-40.0, 5.0), (10.0, 90.0)])
def test_a_mask_holds_the_pixels_whose_centres_are_inside(centre):
    y, x = np.mgrid[:40, :60]
    expected = np.hypot(x - centre[0], y - centre[1]) < 12
    np.testing.assert_array_equal(fill(ring(lambda a: 12, 3600, centre), (40, 60)), expected)


def test_the_centre_is_the_areas_and_not_the_points():
    area, centre = area_and_centre(np.array([[0.0, 0], [1, 0], [2, 0], [6, 0], [0, 3]]))
    assert (area, *centre) == pytest.approx((9, 2, 1))


@pytest.mark.parametrize(
    ("points", "problem"),
    [
        ([[0, 0], [5, 5]], "encloses nothing"),
        ([[0, 0], [5, 5], [9, 9]], "encloses nothing"),
        ([[3, 3]] * 70, "encloses nothing"),
        ([[0, 0], [50, 53], [50, 0], [0, 50]], "crosses itself"),
        ([[0, 0], [50, 50], [50, 0], [0, 50]], "crosses itself"),
        ([[0, 0], [5, np.nan], [9, 0]], "finite"),
        ([[0, 0], [5, 1e300], [9, 0]], "finite"),
        ("words", "finite"),
    ],
)
def test_what_is_no_outline_is_refused(points, problem):
    with pytest.raises(InputError, match=problem):
        smooth_outline(points)
