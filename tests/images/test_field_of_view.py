import cv2
import numpy as np
import pytest

from itk_retina.images.geometry import apply_matrix
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid

Y, X = np.indices((500, 640))
ROUND = np.hypot(X - 320, Y - 250) < 235
CLIPPED = np.hypot(X - 320, Y - 250) < 290
SQUARE = (np.abs(X - 320) < 220) & (Y < 420)


@pytest.fixture(scope="module")
def retina(photograph):
    return cv2.resize(photograph[330:1080, 230:1190], (640, 500), interpolation=cv2.INTER_AREA)


def field_of(pixels):
    return Pyramid(Image.from_array(pixels)).level(1).mask


def assert_is(found, truth):
    assert not (found & ~truth).any()
    assert found.sum() > 0.88 * truth.sum()


@pytest.mark.parametrize("truth", [ROUND, CLIPPED, SQUARE], ids=["round", "clipped", "square"])
@pytest.mark.parametrize("level", [0, 20, 160, 255])
def test_any_surround_and_its_caption_are_left_out(retina, truth, level):
    pixels = np.where(truth[..., None], retina, np.uint8(level))
    cv2.putText(pixels, "OS 45", (3, 485), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255 - level,) * 3, 2)
    pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR)
    assert_is(field_of(pixels), truth)


def test_a_drifting_noisy_surround_is_left_out(retina):
    surround = X / 60 + np.random.default_rng(0).normal(2, 1, X.shape)
    assert_is(field_of(np.where(ROUND, retina[..., 1], surround)), ROUND)


def test_a_white_page_around_a_black_square_is_left_out(retina):
    pixels = np.pad(retina[..., 1] * ROUND, 60, constant_values=255)
    assert_is(field_of(pixels), np.pad(ROUND, 60))


def test_an_image_without_a_surround_counts_whole(retina, slo):
    vignetted = retina[..., 1] * np.exp(-(((X - 320) / 260) ** 2) - ((Y - 250) / 260) ** 2)
    assert all(field_of(pixels).all() for pixels in (retina, slo.pixels, vignetted))


def test_transparent_and_non_finite_pixels_do_not_count(retina):
    assert_is(field_of(np.dstack([retina, 255 * ROUND.astype(np.uint8)])), ROUND)
    assert_is(field_of(np.where(ROUND, retina[..., 1], np.inf)), ROUND)


@pytest.mark.parametrize("shrink", [0.7, 1, 2, 3.3, (2, 5), 9])
@pytest.mark.parametrize("box", [None, (np.array([101.0, 57.0]), np.array([433.0, 390.0]))])
def test_a_level_knows_where_its_pixels_lie(shrink, box):
    level = Pyramid(Image.from_array(2.0 * X + 3 * Y), retinal=False).level(shrink, box)
    full = apply_matrix(level.to_full, np.indices(level.pixels.shape)[::-1].transpose(1, 2, 0))
    np.testing.assert_allclose(level.pixels[2:-2, 2:-2], (full @ [2, 3])[2:-2, 2:-2], atol=2)
