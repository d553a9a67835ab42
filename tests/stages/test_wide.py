from functools import cache, partial

import cv2
import numpy as np
import pytest
from wide_cases import MIDDLE, SIZE, turned, vessels, view, with_lashes

from itk_retina import InputError, load, register
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.stages.marks import without_marks
from itk_retina.stages.marks.lashes import without_lashes
from itk_retina.stages.pair import Pair
from itk_retina.stages.wide import looks_wide
from itk_retina.transforms.lattice import spread

straight = cache(view)


def shared(to_straight, reach=0.42):
    """Pixels of a view, and their places in the straight one, that lie well within both."""
    points = spread((SIZE, SIZE), 25)
    places = to_straight(points)
    near = np.all([np.abs(each @ [1, 1j] - MIDDLE) < reach * SIZE for each in (points, places)], axis=0)
    return points[near], places[near]


def misses(result, to_straight):
    points, places = shared(to_straight)
    return np.linalg.norm(result.fixed_to_moving(places) - points, axis=1)


def pyramid(pixels):
    return Pyramid(Image.from_array(pixels), retinal=True)


# 28 degrees at the sphere's centre are 20 in the visual field.
@cache
def steered(degrees=28, towards=200, **options):
    truth = partial(turned, degrees=degrees, towards=towards)
    return register(straight(), view(truth, bright=True), **options), truth


@pytest.mark.parametrize(("degrees", "towards"), [(28, 200), (28, 80), (14, -30)])
def test_a_change_of_gaze_is_found_and_followed_with_no_option(degrees, towards):
    result, truth = steered(degrees, towards)
    assert (result.status, result.model) == ("ok", "spherical"), result.reason
    assert misses(result, truth).max() < 1
    assert np.mean(misses(result, truth) <= result.error_px(shared(truth)[1])) > 0.9


def test_it_is_found_in_an_image_that_is_upside_down():
    def truth(points):
        return turned(SIZE - 1 - points, 24, 60)

    result = register(straight(), view(truth, bright=True))
    assert result.status == "ok", result.reason
    assert misses(result, truth).max() < 1


def test_it_saves_inverts_and_reaches_simpleitk(tmp_path):
    result, truth = steered(28, 200)
    points, places = shared(truth)
    result.save(tmp_path, report=False)
    np.testing.assert_allclose(load(tmp_path).fixed_to_moving(places), result.fixed_to_moving(places))
    np.testing.assert_allclose(result.moving_to_fixed(points), places, atol=1)
    by_itk = [result.transform.TransformPoint(each) for each in places]
    np.testing.assert_allclose(by_itk, result.fixed_to_moving(places), atol=0.05)


def test_the_sphere_can_be_asked_for_and_a_quadratic_is_not_taken_for_it():
    result, truth = steered(transform="spherical")
    assert result.status == "ok"
    assert misses(result, truth).max() < 0.5
    flat, _ = steered(transform="quadratic")
    assert [each.kind for each in flat.map.displacements] == ["quadratic"]
    assert misses(flat, truth).max() > 5
    assert flat.status == "uncertain"


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"metric": "mi"}, "takes no metric"), ({"method": "intensity"}, "has no transform")],
)
def test_what_cannot_fit_a_sphere_refuses_it(options, cause):
    with pytest.raises(InputError, match=cause):
        register(straight(), straight(), transform="spherical", **options)


def test_ripples_are_followed_and_a_lesions_growth_is_not():
    def truth(points):
        return turned(points, 10) + 2 * np.sin(2 * np.pi * points[..., ::-1] / 220)

    def with_lesion(radius):
        x, y = np.array(vessels().shape) // 2 + (150, -100)
        lesion = cv2.circle(np.zeros_like(vessels()), (x, y), radius, 1.0, -1)
        return np.maximum(vessels(), cv2.GaussianBlur(lesion, (0, 0), 1.5))

    centre = SIZE / 2 + np.array([150, -100])
    result = register(view(scene=with_lesion(50)), view(truth, scene=with_lesion(54)))
    assert result.status == "ok", result.reason
    # No vessel shows the ripples within the lesion.
    beyond = np.linalg.norm(shared(truth)[1] - centre, axis=1) > 70
    assert np.quantile(misses(result, truth)[beyond], 0.95) < 0.7
    points = spread((SIZE, SIZE), 200)
    points = points[np.abs(np.linalg.norm(truth(points) - centre, axis=1) - 50) < 3]
    outwards = (result.fixed_to_moving(truth(points)) - points) * (truth(points) - centre) / 50
    assert abs(outwards.sum(axis=1).mean()) < 0.5


def test_a_pair_that_is_aligned_already_keeps_its_vessels():
    random = np.random.default_rng(0)
    views = straight(), view(lambda points: points + np.sin(points[..., ::-1] / 60), bright=True)
    pair = Pair(*(pyramid(each + (each > 0) * random.normal(0, 20, each.shape)) for each in views))
    kept = without_marks(pair)
    assert kept.wide
    np.testing.assert_array_equal(kept.fixed.level(1).pixels, pair.fixed.level(1).pixels)


def test_lashes_leave_the_field_of_view_and_vessels_stay():
    plain = pyramid(straight())
    assert without_lashes(plain).extent > 0.98 * plain.extent
    clear = without_lashes(pyramid(with_lashes(straight(), 0)))
    assert not clear.contains(np.array([[400.0, 1080], [600, 1050], [800, 1080]])).any()
    assert clear.contains(np.array([[600.0, 850], [150, 600], [600, 80]])).all()


def test_lashes_in_both_images_do_not_count():
    truth = partial(turned, degrees=3, towards=10)
    result = register(with_lashes(straight(), 0), with_lashes(view(truth), 0))
    assert result.status == "ok", result.reason
    assert misses(result, truth)[shared(truth)[1][:, 1] < 900].max() < 1


def test_two_eyes_under_the_same_lashes_fail():
    other = view(scene=vessels()[::-1, ::-1].copy())
    assert register(with_lashes(straight(), 0), with_lashes(other, 0), rotation=15).status == "failed"


def test_a_photograph_is_no_wide_field(photograph):
    assert looks_wide(Pair(pyramid(straight()), pyramid(straight())))
    ordinary = pyramid(photograph)
    assert not looks_wide(Pair(ordinary, ordinary))
    assert without_lashes(ordinary) is ordinary
