import math

import numpy as np
import pytest
import SimpleITK as sitk

from itk_retina import InputError
from itk_retina.batch.pairs import read_pairs
from itk_retina.evaluation.errors import auc, measure_errors
from itk_retina.evaluation.trials import Score, Trial
from itk_retina.evaluation.truth import Truth, read_truth
from itk_retina.images.geometry import Geometry
from itk_retina.transforms import Map
from itk_retina.transforms.fit import affine_matrix, rotation_matrix

PHOTO, TEMPLATE = Geometry.of_pixels((564, 500)), Geometry.of_pixels((288, 288))
MIDDLE = np.array([143.5, 143.5])


def laid(x, y, degrees):
    """The map from the photograph to a template whose middle lies at x, y."""
    return Map(affine_matrix(rotation_matrix(degrees), np.array([x, y]), MIDDLE))


def row(folder, **cells):
    (folder / "pairs.csv").write_text(f"fixed,moving,{','.join(cells)}\na,b,{','.join(cells.values())}\n")
    return read_pairs(folder / "pairs.csv")[0]


def test_the_worked_example_of_the_thesis():
    errors = measure_errors(laid(247, 242, 1), Truth.of_map(laid(235, 255, 2), PHOTO, TEMPLATE))
    assert errors.translation_error_px == pytest.approx(17.69, abs=0.005)
    assert errors.rotation_error_deg == pytest.approx(1)


@pytest.mark.parametrize("seed", range(10))
def test_errors_equal_their_definitions_whichever_image_is_the_template(seed):
    random = np.random.default_rng(seed)
    true, found = (laid(*random.uniform(220, 280, 2), random.uniform(-90, 90)) for _ in range(2))
    corners = np.array([[0, 0], [287, 0], [0, 287], [287, 287]])
    expected = np.linalg.norm(found.inverse(corners) - true.inverse(corners), axis=1).mean()
    points = random.uniform(0, 287, (6, 2))
    forth = measure_errors(found, Truth.of_landmarks((true.inverse(points), points), PHOTO, TEMPLATE))
    back = measure_errors(found.inverse, Truth.of_landmarks((points, true.inverse(points)), TEMPLATE, PHOTO))
    assert [forth.corner_error_px, back.corner_error_px] == pytest.approx([expected] * 2)
    assert forth.rotation_error_deg == pytest.approx(back.rotation_error_deg)
    misses = found(true.inverse(points)) - points
    assert forth.landmark_error_px == pytest.approx(np.hypot(*misses.T).mean())


def test_a_map_through_curved_landmarks_has_no_error():
    def curved(points):
        return points / 2 + 1e-4 * points**2

    points = np.random.default_rng(0).uniform(0, 500, (12, 2))
    errors = measure_errors(curved, Truth.of_landmarks((points, curved(points)), PHOTO, TEMPLATE))
    assert [*vars(errors).values()] == pytest.approx([0] * 4, abs=1e-9)


def test_two_landmarks_tell_a_rotation():
    points = np.array([[200.0, 200], [300, 260]])
    truth = Truth.of_landmarks((points, laid(250, 250, 0)(points)), PHOTO, TEMPLATE)
    assert measure_errors(laid(250, 250, 170), truth).rotation_error_deg == pytest.approx(170)


def test_a_rotation_in_a_volume():
    grid, matrix = Geometry.of_pixels((20, 30, 40)), np.eye(4)
    matrix[:3, :3] = np.reshape(sitk.VersorTransform((0.6, 0, 0.8), math.radians(7)).GetMatrix(), (3, 3))
    errors = measure_errors(Map(matrix), Truth.of_map(Map.identity(3), grid, grid))
    assert errors.rotation_error_deg == pytest.approx(7)


def test_a_map_that_is_not_finite_is_infinitely_wrong():
    truth = Truth.of_map(laid(250, 250, 0), PHOTO, TEMPLATE)
    assert measure_errors(lambda points: points * np.nan, truth).landmark_error_px == math.inf


def test_auc_is_the_mean_success_over_25_thresholds():
    errors = [0.2, 1.0, 3.7, 24.9, 25.0, math.inf]
    assert auc(errors) == pytest.approx(np.mean([[e < t for t in range(1, 26)] for e in errors]))


@pytest.mark.parametrize(
    ("status", "shift", "solved", "false_ok"),
    [
        ("ok", 2.9, 1, 0),
        ("ok", 5.9, 0, 0),
        ("ok", 6.1, 0, 1),
        ("uncertain", 50, 0, 0),
        ("unjudged", 50, 0, None),
    ],
)
def test_an_ok_is_false_beyond_twice_the_tolerance(status, shift, solved, false_ok):
    errors = measure_errors(laid(250 + shift, 250, 0), Truth.of_map(laid(250, 250, 0), PHOTO, TEMPLATE))
    score = Score("m", [Trial("a", "m", status, "", errors, tolerance_px=3)])
    assert (score.solved, score.false_ok) == (solved, false_ok)


def test_a_true_transform_is_read_in_physical_space(tmp_path):
    fixed = Geometry((100, 80), (0.5, 0.5), (10, 20), (1, 0, 0, 1), True)
    moving = Geometry.of_pixels((60, 60), (0.25, 0.25))
    sitk.WriteTransform(sitk.TranslationTransform(2, (-30, -35)), str(tmp_path / "true.tfm"))
    truth = read_truth(row(tmp_path, true_transform="true.tfm"), fixed, moving)
    assert truth.moving == pytest.approx((truth.fixed * 0.5 + (10, 20) - (30, 35)) / 0.25, abs=1e-6)
    assert truth.moving.min() >= -0.5 and truth.moving.max() <= 59.5 and np.ptp(truth.moving) > 50


def test_the_rows_tolerance_comes_first_then_the_given_one(tmp_path):
    (tmp_path / "l.txt").write_text("1 1 1 1\n9 9 9 9\n")

    def tolerance(cell, given):
        pair = row(tmp_path, landmarks="l.txt", tolerance_px=cell)
        return read_truth(pair, PHOTO, TEMPLATE, given).tolerance_px

    assert [tolerance("4", 7), tolerance("", 7), tolerance("", None)] == pytest.approx([4, 7, 2.88])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"landmarks": "one.txt"}, "at least 2 different landmarks"),
        ({"landmarks": "volume.txt"}, "holds 3D points"),
        ({"landmarks": "one.txt", "true_transform": "far.tfm"}, "has both"),
        ({"landmarks": "one.txt", "same_eye": "No"}, "same_eye says no"),
        ({"landmarks": "one.txt", "tolerance_px": "0"}, "above 0"),
        ({"same_eye": "perhaps"}, "expected yes or no"),
        ({"true_transform": "far.tfm"}, "no overlap"),
    ],
)
def test_a_truth_that_cannot_be_used_is_refused(tmp_path, cells, message):
    (tmp_path / "one.txt").write_text("1 1 1 1\n")
    (tmp_path / "volume.txt").write_text("1 1 1 1 1 1\n2 3 4 2 3 4\n")
    sitk.WriteTransform(sitk.TranslationTransform(2, (900, 0)), str(tmp_path / "far.tfm"))
    with pytest.raises(InputError, match=message):
        read_truth(row(tmp_path, **cells), PHOTO, TEMPLATE)
