from functools import cache

import cv2
import numpy as np
import pytest
from exports import PIXELS, POINTS, SIDE, blur, misses, moved, other_eye, view

from itk_retina import register
from itk_retina.transforms.lattice import spread


def assert_follows(result, to_first, within, points=POINTS):
    """The map is right at 19 points in 20, its error bar holds and is not loose, and it never folds."""
    errors, radii = misses(result, to_first, points)
    assert result.status == "ok", result.reason
    assert np.quantile(errors, 0.95) < within
    assert np.mean(errors <= radii) >= 0.9
    assert np.median(radii) < 5 * max(np.median(errors), 0.1)
    assert result.map.area_change(spread((SIDE, SIDE), 240)).min() > 0


@pytest.mark.parametrize("seed", range(3))
def test_a_smooth_bend_is_followed_to_the_rim(scene, seed):
    random = np.random.default_rng(seed)
    waves, heights, phases = (
        random.normal(0, 1, (4, 2)),
        random.normal(0, 1.5, (4, 2)),
        random.uniform(0, 6, 4),
    )

    def bent(points):
        return moved(points) + np.sin(2 * np.pi * points @ waves.T / SIDE + phases) @ heights

    second = view(scene, bent, seed=1)
    assert_follows(register(view(scene), 255 - second if seed % 2 else second), bent, 0.8)


def scanned(axis, jump, seed=0):
    drift = blur(np.random.default_rng(seed).normal(0, 0.15, (SIDE, 1, 2)).cumsum(axis=0), 6)[:, 0]
    gaze = drift + np.outer(np.arange(SIDE) > 300, jump)
    return lambda points: moved(points) + gaze[points[:, axis].round().astype(int)]


@pytest.fixture(scope="module")
def registered_scan(scene):
    return cache(lambda axis, jump: register(view(scene), view(scene, scanned(axis, jump), seed=1)))


@pytest.mark.parametrize(("axis", "jump"), [(1, (0, 0)), (1, (25, 3)), (1, (-6, -9)), (0, (5, -30))])
def test_rows_drift_and_jump(registered_scan, axis, jump):
    result = registered_scan(axis, jump)
    assert result.model == "rows"
    assert_follows(result, scanned(axis, jump), 0.8, POINTS[np.abs(POINTS[:, axis] - 300) > 20])


def test_the_scan_may_be_the_fixed_image_and_the_error_bar_shows_its_jump(scene):
    to_first = scanned(1, (25, 3))
    result = register(view(scene, to_first, seed=1), view(scene))
    assert_follows(result.inverse(), to_first, 0.8, POINTS[np.abs(POINTS[:, 1] - 300) > 20])
    seam = np.column_stack([np.full(20, 240), np.arange(290, 310)])
    assert (
        np.linalg.norm(result.fixed_to_moving(seam) - to_first(seam), axis=1) < result.error_px(seam)
    ).all()


@pytest.mark.parametrize("seed", [0, 3, 5])
def test_a_mosaic_of_cones_is_followed_through_a_saccade(seed):
    noise = np.random.default_rng(seed).normal(size=(SIDE + 160,) * 2)
    cones = blur(noise, 1.2) - blur(noise, 2.4)
    cones = 110 + 30 * cones / cones.std()

    def sheared(points):
        return points + np.outer(np.clip(points[:, 1] - 200, 0, 150), [0.35, 0.1]) + np.array([-30, 6])

    assert_follows(register(view(cones, noise=8), view(cones, sheared, seed=1, noise=8)), sheared, 1.0)


@pytest.mark.parametrize("factor", [0.25, 1.5])
def test_a_lesion_that_grows_is_not_shrunk_back(scene, factor):
    y, x = np.indices(scene.shape) - len(scene) / 2
    depth = 75 * (1 + 0.1 * np.cos(3 * np.arctan2(y, x))) - np.hypot(x - 30, y)
    first, second = (scene * (1 + (factor - 1) * blur(np.clip(depth + more, 0, 1), 1)) for more in (0, 3))
    result = register(view(first), view(second, moved, seed=1))
    margin = PIXELS[np.abs(view(depth.astype(np.float32) + 128, moved, noise=0).ravel() - 125.0) < 1]
    assert_follows(result, moved, 0.3, margin)


def test_a_pair_that_needs_no_rows_gets_none(scene):
    result = register(view(scene), view(scene, moved, seed=1))
    assert result.model != "rows"
    assert_follows(result, moved, 0.15)


def test_a_large_pair_is_refined_beyond_the_usual_grid(photograph, caplog):
    green = photograph[..., 1].astype(np.float32)
    pixels = np.indices(green.shape, np.float32)[::-1].transpose(1, 2, 0)

    def bent(points):
        return points + 6 * np.sin(points[..., ::-1] / 120 + points / 300)

    with caplog.at_level("INFO", "itk_retina"):
        result = register(green, cv2.remap(green, bent(pixels), None, cv2.INTER_CUBIC))
    points = 300 + spread((800, 800), 12)
    assert np.linalg.norm(result.fixed_to_moving(bent(points)) - points, axis=1).mean() < 0.2
    assert "on 920 px" in caplog.text


@pytest.mark.parametrize(
    ("part", "words"),
    [(np.s_[320:], "the lower third"), (np.s_[:, :160], "the left third")],
    ids=["rows", "columns"],
)
def test_vessels_without_a_partner_count_against_the_map_and_the_reason_says_where(scene, part, words):
    second = view(scene, seed=1)
    second[part] = view(other_eye(scene), seed=2)[part]
    result = register(view(scene, moved), second).inverse()
    spliced = np.zeros((SIDE, SIDE), bool)
    spliced[part] = True
    assert result.status == "uncertain"
    assert words in result.reason
    known = np.isfinite(result.error_px(POINTS))
    assert known[spliced[*POINTS.astype(int).T[::-1]]].mean() < 0.3 < known.mean()


def test_a_shadow_without_vessels_does_not_count_against_it(scene):
    second = view(scene, moved, seed=1)
    second[330:] = view(np.full_like(scene, 120), seed=2)[330:]
    assert_follows(register(view(scene), second), moved, 1.0)


@pytest.mark.parametrize("options", [{"transform": "rigid"}, {"method": "thesis", "scale": 1}], ids=str)
def test_a_map_that_is_too_stiff_is_doubted_and_its_error_bar_holds(scene, options):
    to_first = scanned(1, (14, 0))
    result = register(view(scene), view(scene, to_first, seed=1), **options)
    errors, radii = misses(result, to_first)
    assert result.status == "uncertain"
    assert np.mean(errors <= radii) >= 0.95
    assert np.isfinite(radii).mean() > 0.3


def test_a_result_with_rows_serves_as_a_start(scene, registered_scan):
    to_first = scanned(1, (25, 3))
    again = register(view(scene), view(scene, to_first, seed=1), start=registered_scan(1, (25, 3)))
    assert_follows(again, to_first, 0.8, POINTS[np.abs(POINTS[:, 1] - 300) > 20])


def test_a_ripple_too_fine_for_the_first_spline_is_followed(scene):
    def rippled(points):
        return moved(points) + 1.3 * np.sin(points @ [[0.03, -0.02], [0.025, 0.035]])

    assert_follows(register(view(scene), view(scene, rippled, seed=1)), rippled, 0.4)
