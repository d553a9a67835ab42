"""A pair whose images are rotated or mirrored has the quadrants of the upright pair, or is doubted."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from report_cases import result_of

from itk_retina import find_disc, measure_disc
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.transforms import Map
from itk_retina.transforms.fit import affine_matrix, rotation_matrix

SIDE = 500
ANGLES = np.radians(np.arange(0, 360, 10))
# An egg, so that no rotation or mirroring leaves its radii as they are. In a left eye, this is TSNIT order.
SHAPE = 1 + 0.08 * np.cos(2 * ANGLES - 0.6) + 0.05 * np.sin(3 * ANGLES)
FLIP, PLAIN = np.diag([-1.0, 1.0]), np.eye(2)


@pytest.fixture(scope="module")
def eye(photograph):
    """The photograph with its disc in the middle, and an outline there."""
    small = cv2.resize(photograph, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    shift = np.column_stack([PLAIN, SIDE / 2 - np.array(find_disc(small).centre)])
    pixels = cv2.warpAffine(small, shift, (SIDE, SIDE))
    outline = SIDE / 2 + 48 * SHAPE[:, None] * np.column_stack([np.cos(ANGLES), -np.sin(ANGLES)])
    return pixels, outline


def measured(eye, linears, *, stated=False, vessels=False, **options):
    """Each image is the upright one under a matrix, which its direction matrix undoes if that is `stated`."""
    pixels, outline = eye
    matrices = [affine_matrix(linear, np.full(2, SIDE / 2), np.full(2, SIDE / 2)) for linear in linears]
    images = []
    for matrix in matrices:
        geometry = Geometry.of_pixels((SIDE, SIDE))
        if stated:
            geometry = replace(geometry, direction=tuple(np.linalg.inv(matrix[:2, :2]).ravel()))
        images.append(Image(cv2.warpAffine(pixels * vessels, matrix[:2], (SIDE, SIDE)), geometry))
    result = result_of(*images, Map(matrices[1] @ np.linalg.inv(matrices[0])), retinal=True)
    return measure_disc(result, Map(matrices[0])(outline), on="fixed", eye="left", **options)


def assert_upright(found):
    assert found.status == "ok"
    for side in found.sides.values():
        np.testing.assert_allclose(side.measurement.radii, 48 * SHAPE, rtol=0.007)


@pytest.mark.parametrize("linear", [*map(rotation_matrix, (20, 45, 90, 180, 270)), FLIP, FLIP[::-1]])
@pytest.mark.parametrize("upright", ["fixed", "moving"])
def test_one_turned_image_is_doubted_until_the_user_or_its_file_says(eye, linear, upright):
    linears = (PLAIN, linear) if upright == "fixed" else (linear, PLAIN)
    unknown = measured(eye, linears)
    assert (unknown.status, "--upright" in unknown.notes[0]) == ("uncertain", True)
    np.testing.assert_allclose(unknown.fixed.measurement.radii, unknown.moving.measurement.radii)
    assert_upright(measured(eye, linears, upright=upright))
    assert_upright(measured(eye, linears, stated=True))


@pytest.mark.parametrize("linears", [(PLAIN, rotation_matrix(90)), (rotation_matrix(-80), PLAIN)])
def test_the_vessels_tell_which_image_has_had_a_quarter_turn(eye, linears):
    assert_upright(measured(eye, linears, vessels=True))


def test_the_vessels_tell_no_half_turn(eye):
    assert measured(eye, (-PLAIN, PLAIN), vessels=True).status == "uncertain"


def test_two_images_on_their_side_are_doubted_until_the_user_says(eye):
    linears = (rotation_matrix(-90),) * 2
    assert "sideways" in measured(eye, linears, vessels=True).notes[0]
    assert_upright(measured(eye, linears, vessels=True, upright="fixed_90"))


def test_an_outline_beside_the_disc_casts_no_doubt_on_the_way_up(eye):
    for shift in ((150, -130), (150, 130), (170, 0)):
        assert_upright(measured((eye[0], eye[1] + shift), (PLAIN, PLAIN), vessels=True))


def test_two_flipped_direction_matrices_are_doubted_until_the_user_says(eye):
    assert "direction matrices" in measured(eye, (FLIP, FLIP), stated=True).notes[0]
    assert_upright(measured(eye, (FLIP, FLIP), stated=True, upright="moving_physical"))


def test_a_tilted_head_is_no_doubt_and_both_images_share_one_frame(eye):
    assert_upright(measured(eye, (PLAIN, rotation_matrix(12))))
