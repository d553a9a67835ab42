import cv2
import numpy as np
import pytest
from exports import MARKS, POINTS, SIDE, grid, misses, moved, other_eye, screenshot, view

from itk_retina import register
from itk_retina.api import prepared
from itk_retina.images.overlay import filled
from itk_retina.stages.marks import without_marks
from itk_retina.stages.pair import Pair

INNER = POINTS[np.linalg.norm(POINTS - SIDE / 2, axis=1) < 0.35 * SIDE]


def marked(name, *images):
    random = np.random.default_rng(0)
    return [MARKS[name](image, random) for image in images]


@pytest.mark.parametrize("name", MARKS)
def test_one_eye_is_aligned_by_its_retina(scene, name):
    result = register(*marked(name, view(scene), 255 - view(scene, moved, seed=1)))
    assert result.status == "ok", result.reason
    assert misses(result, moved, INNER)[0].mean() < 0.3


@pytest.mark.parametrize("name", MARKS)
def test_two_eyes_under_one_mark_fail(scene, name):
    result = register(*marked(name, view(scene), view(other_eye(scene), seed=1)), rotation=15)
    assert result.status == "failed"
    assert np.isinf(result.error_px(INNER)).all()


@pytest.mark.parametrize("method", ["intensity", "thesis"])
@pytest.mark.parametrize("name", ["black grid", "watermark", "coloured points", "screenshot"])
def test_the_other_methods_have_the_same_guard(scene, name, method):
    pair = marked(name, view(scene), view(other_eye(scene), seed=1))
    assert register(*pair, method=method, scale=1).status != "ok"


@pytest.mark.parametrize("shift", [0, 1.2, 4])
@pytest.mark.parametrize("mark", [lambda image, random: image, grid], ids=["clean", "grid"])
def test_a_follow_up_that_the_device_has_aligned_is_ok(scene, mark, shift):
    def tracked(points):
        return points + np.array([shift, -shift / 2])

    result = register(mark(view(scene), None), mark(view(scene, tracked, seed=1), None))
    assert result.status == "ok", result.reason
    assert misses(result, tracked)[0].mean() < 0.2


def test_an_image_is_ok_against_itself(scene):
    result = register(view(scene), view(scene))
    assert result.status == "ok"
    assert misses(result, lambda points: points)[0].max() < 0.05


def test_marks_on_frames_of_two_sizes(scene):
    first, second = marked("watermark", view(scene), view(scene, moved, seed=1))
    result = register(first, cv2.resize(second, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC))
    assert result.status == "ok"
    assert np.linalg.norm(result.fixed_to_moving(moved(INNER)) - (3 * INNER + 1), axis=1).mean() < 0.9


@pytest.mark.parametrize("turns", range(4))
def test_the_fundus_panel_is_found_on_any_side(scene, turns):
    page = screenshot(view(scene), np.random.default_rng(0))
    panel = np.zeros(page.shape, bool)
    panel[:SIDE, :SIDE] = True
    found = prepared(np.rot90(page, turns), None, "fixed", retinal=True).level(1).mask
    assert not (found & ~np.rot90(panel, turns)).any()
    assert found.sum() > 0.95 * panel.sum()


def test_a_clean_pair_is_left_as_it_is(scene):
    images = view(scene), view(scene, moved, seed=1)
    pair = Pair(*(prepared(image, None, "fixed", retinal=True) for image in images))
    assert without_marks(pair) is pair
    np.testing.assert_array_equal(pair.fixed.level(1).pixels, images[0])
    assert pair.fixed.mask.all()


def test_a_fill_restores_a_slope_and_touches_nothing_else():
    y, x = np.indices((90, 120), np.float32)
    slope, holes = 2 * x + y, (np.abs(x - 60) < 2) | (np.hypot(x - 30, y - 40) < 5)
    found = filled(np.where(holes, 999, slope), holes, np.ones((1, 1), bool))
    np.testing.assert_array_equal(found[~holes], slope[~holes])
    np.testing.assert_allclose(found[5:-5], slope[5:-5], atol=5)
