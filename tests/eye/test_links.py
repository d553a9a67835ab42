"""Which images `align` links, and what `between` then says."""

import itertools

import cv2
import exports
import numpy as np
import pytest
from eye_cases import aligned_fields, fields, stranger, true_matches

import itk_retina
from itk_retina import simulate
from itk_retina.transforms.lattice import spread

CORNERS = [(x, y) for y in (330, 600) for x in (200, 470, 740)]


def misses(eye, fixed, moving, truths):
    points, places = true_matches(truths[fixed], truths[moving])
    return np.linalg.norm(eye.between(fixed, moving).fixed_to_moving(points) - places, axis=1)


def tiles(photograph, corners, side=400):
    random = np.random.default_rng(0)
    cuts = [photograph[y : y + side, x : x + side, 1] for x, y in corners]
    return [(cut + random.normal(0, 1, cut.shape)).astype(np.float32) for cut in cuts]


def test_every_overlap_is_right_and_within_its_error_bar():
    eye, held = aligned_fields(), []
    assert eye.statuses == ["ok"] * 7 and eye.reference == 0
    for fixed, moving in itertools.permutations(range(7), 2):
        points, _ = true_matches(fields()[fixed], fields()[moving])
        if len(points):
            off = misses(eye, fixed, moving, fields())
            assert off.max() < 0.5
            held += [*(off <= eye.between(fixed, moving).error_px(points))]
    assert np.mean(held) > 0.9


def test_loops_close():
    eye, (points, _) = aligned_fields(), true_matches(fields()[1], fields()[2])
    around = eye.between(1, 2).then(eye.between(2, 0)).then(eye.between(0, 1))
    assert np.abs(around.fixed_to_moving(points) - points).max() < 1e-4
    assert np.array_equal(eye.between(3, 3).fixed_to_moving(points), points)


def test_images_that_do_not_overlap_have_no_error_bar():
    apart = aligned_fields().between(1, 4)
    assert apart.status == "ok" and "do not overlap" in apart.reason
    assert np.isinf(apart.error_px([[190, 190]])).all()


def test_an_overlap_too_small_to_find_is_used(photograph):
    images = tiles(photograph, [(200, 330), (470, 330), (470, 600)])
    assert itk_retina.register(images[0], images[2], rotation=0, scale=1).status == "failed"
    eye = itk_retina.align(images)
    assert [link.guided for link in eye.links if link.ends == {0, 2}] == [True]
    corner = eye.between(0, 2)
    assert corner.status == "ok"
    assert np.abs(corner.fixed_to_moving([[330, 330]]) - 60).max() < 0.1 < 1 / corner.error_px([[330, 330]])


def test_modalities_sizes_and_a_quarter_turn_in_any_order(photograph, slo):
    field = fields()[1]
    turned = np.rot90(cv2.resize(photograph, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    eye = itk_retina.align([slo.pixels, turned, field.pixels])
    assert eye.statuses == ["ok"] * 3
    on_photograph, points = slo.landmarks()
    x, y = ((on_photograph + 0.5) / 2 - 0.5).T
    off = eye.between(0, 1).fixed_to_moving(points) - np.c_[y, len(turned) - 1 - x]
    assert np.linalg.norm(off, axis=1).mean() < 1


@pytest.mark.parametrize("place", [0, 2])
def test_a_stranger_fails_and_spoils_nothing(place):
    truths = [*fields()[:2]]
    alone = itk_retina.align([each.pixels for each in truths])
    truths.insert(place, stranger(256))
    eye = itk_retina.align([each.pixels for each in truths])
    first, second = eye.placed
    assert eye.statuses[place] == eye.status == eye.between(first, place).status == "failed"
    assert eye.reference == first and "same eye" in eye.reasons[place]
    points = spread((384, 384), 5)
    assert eye.between(first, second).fixed_to_moving(points) == pytest.approx(
        alone.between(0, 1).fixed_to_moving(points)
    )


def test_a_shared_grid_links_no_two_eyes(scene):
    random = np.random.default_rng(0)
    views = exports.view(scene), exports.view(scene, exports.moved, 1), exports.view(exports.other_eye(scene))
    eye = itk_retina.align([exports.grid(each, random) for each in views])
    assert eye.statuses == ["ok", "ok", "failed"]
    assert exports.misses(eye.between(0, 1), exports.moved)[0].max() < 1


def test_a_loop_that_will_not_close_exposes_the_false_links(photograph):
    images = tiles(photograph, CORNERS)
    images[2][:, -125:] = images[0][:, :125]
    assert itk_retina.register(images[2], images[0]).status == "ok"
    eye = itk_retina.align(images)
    assert {link.ends for link in eye.links if link.false} == {frozenset({0, 2}), frozenset({2, 3})}
    assert eye.status == "ok"
    assert np.abs(eye.between(2, 1).fixed_to_moving([[60, 200]]) - [330, 200]).max() < 0.2


def test_with_no_third_opinion_a_contradiction_is_uncertain(photograph):
    images = tiles(photograph, CORNERS[:3])
    images[2][:, -125:] = images[0][:, :125]
    eye = itk_retina.align(images)
    assert eye.statuses == ["ok", "uncertain", "uncertain"]
    assert "contradict" in eye.between(0, 2).reason and eye.between(0, 2).status == "uncertain"


def test_a_bend_that_needs_a_fine_spline_is_followed(scene):
    def rippled(points):
        return exports.moved(points) + 2 * np.sin(points[:, ::-1] / 35)

    images = [exports.view(scene), exports.view(scene, rippled, 1)]
    alone, together = itk_retina.register(*images), itk_retina.align(images).between(0, 1)
    own, joint = (np.quantile(exports.misses(each, rippled)[0], 0.95) for each in (alone, together))
    assert together.status == "ok" and joint < own + 0.1 < 1


def test_a_saccade_is_followed(scene):
    def jumped(points):
        return exports.moved(points) + np.outer(points[:, 1] > 300, [22, 2])

    eye = itk_retina.align([exports.view(scene), exports.view(scene, jumped, 1), exports.view(scene, seed=2)])
    clear = exports.POINTS[np.abs(exports.POINTS[:, 1] - 300) > 12]
    for fixed in (0, 2):
        assert np.quantile(exports.misses(eye.between(fixed, 1), jumped, clear)[0], 0.95) < 1


def test_many_visits_get_a_few_links_each(photograph):
    visits = [simulate.simulate_field(photograph, (0.4, 0.5), size=200, seed=seed) for seed in range(11)]
    eye = itk_retina.align([each.pixels for each in visits])
    assert eye.status == "ok" and 2 * 11 < len(eye.links) < 3 * 11
    assert max(misses(eye, 1, other, visits).max() for other in range(2, 11)) < 0.3


def test_a_new_visit_moves_no_earlier_image(tmp_path):
    before = itk_retina.align([each.pixels for each in fields()[:3]])
    before.save(tmp_path, report=False)
    after = itk_retina.load(tmp_path).add([each.pixels for each in fields()[3:5]])
    points = spread((384, 384), 5)
    assert after.statuses == ["ok"] * 5
    assert np.array_equal(
        before.between(1, 2).fixed_to_moving(points), after.between(1, 2).fixed_to_moving(points)
    )
    assert max(misses(after, *ends, fields()).max() for ends in ((0, 3), (2, 3), (3, 4))) < 0.5
    after.save(tmp_path, report=False)
    assert len(itk_retina.load(tmp_path)) == 5


def test_a_first_image_that_matched_nothing_gives_way_to_new_ones():
    eye = itk_retina.align([np.zeros((64, 64)), fields(256)[0].pixels]).add([fields(256)[1].pixels])
    assert (eye.statuses, eye.reference) == (["failed", "ok", "ok"], 1)
