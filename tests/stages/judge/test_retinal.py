import itertools

import cv2
import numpy as np
import pytest

from itk_retina import register
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.simulate import simulate_slo
from itk_retina.stages.judge import judge
from itk_retina.stages.pair import Pair
from itk_retina.transforms import MODELS, Map
from itk_retina.transforms.fit import affine_matrix, rotation_matrix


def assert_doubted(result):
    assert result.status != "ok"
    assert 0 <= result.confidence < 0.5
    assert np.isfinite(result.fixed_to_moving([[10.0, 10.0]])).all()


@pytest.mark.parametrize(("axis", "way"), [(0, "top to bottom"), (1, "left to right")])
def test_a_mirrored_image_fails_and_the_reason_says_so(photograph, slo, axis, way):
    result = register(photograph, np.flip(slo.pixels, axis))
    assert_doubted(result)
    assert result.status == "failed"
    assert way in result.reason


# An image twice as wide as high is searched in a second shape too, at twice the cost.
@pytest.mark.parametrize(("seed", "width"), [(0, 1411), (1, 1360), (2, 1360), (3, 1360)])
def test_parts_of_the_retina_that_do_not_meet_are_not_ok(photograph, seed, width):
    upper = simulate_slo(photograph, centre=(0.35 + seed / 10, 0.3), width=0.3, size=300, seed=seed)
    assert_doubted(register(photograph[720:, :width], upper.pixels))


@pytest.mark.parametrize("masks", [False, True])
def test_a_shared_aperture_is_no_evidence(photograph, masks):
    small = cv2.resize(photograph, (600, 600), interpolation=cv2.INTER_AREA)
    whole = np.ones((600, 600), bool) if masks else None
    assert_doubted(register(small, np.rot90(small), fixed_mask=whole, moving_mask=whole, rotation=15))


def awkward_images():
    random = np.random.default_rng(0)
    spot = np.zeros((200, 200))
    spot[100, 100] = 1
    return {
        "noise": random.normal(size=(300, 300)),
        "smooth noise": cv2.GaussianBlur(random.normal(size=(300, 300)), (0, 0), 3),
        "blank": np.full((200, 200), 77, np.uint8),
        "not a number": np.full((200, 200), np.nan),
        "spot": spot,
        "ramp": np.indices((200, 300))[1],
        "tiny": random.normal(size=(16, 16)),
        "strip": random.normal(size=(16, 3000)),
        "huge values": random.normal(size=(200, 200)) * 1e36,
    }


@pytest.mark.parametrize(("name", "order"), [*zip(awkward_images(), itertools.cycle([1, -1]))])
def test_images_of_nothing_fail_without_raising(slo, name, order):
    """Each is both the fixed and the moving image, and goes through every search as one of them."""
    images = [slo.pixels, awkward_images()[name]][::order]
    assert_doubted(register(*images))
    assert_doubted(register(*images[::-1], scale=1, rotation=0))


@pytest.mark.parametrize("name", ["blank", "spot", "ramp"])
@pytest.mark.parametrize("model", [None, *MODELS[::2]])
def test_two_like_images_without_detail_are_not_ok(name, model):
    # No search depends on the model, so only the default goes through them all.
    pixels, known = awkward_images()[name], {"scale": 1, "rotation": 0} if model else {}
    assert_doubted(register(pixels, pixels, transform=model, **known))


@pytest.mark.parametrize(
    ("zoom", "degrees", "shift"), [(1, 0, 12), (1.06, 0, 0), (1, 3, 0), (0.9, -6, 0), (1, 0, 5000)]
)
def test_a_map_that_is_right_in_one_place_at_most_is_not_ok(
    demo_result, photograph, slo, zoom, degrees, shift
):
    pair = Pair(Pyramid(Image.from_array(photograph)), Pyramid(Image.from_array(slo.pixels)))
    assert judge(pair, demo_result.map).status == "ok"
    pivot = np.array([150.0, 200.0])
    spoilt = demo_result.map.between(
        np.eye(3), affine_matrix(zoom * rotation_matrix(degrees), pivot, pivot + shift)
    )
    assert judge(pair, spoilt).status != "ok"


def with_grid(grey, colour):
    pixels = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    for radius in (30, 90, 180):
        cv2.circle(pixels, (256, 256), radius, colour, 2)
    for start, end in (((130, 130), (382, 382)), ((382, 130), (130, 382))):
        cv2.line(pixels, start, end, colour, 2)
    return pixels


@pytest.mark.parametrize("colour", [(0, 255, 0), (255, 255, 255)])
def test_a_grid_drawn_on_both_images_is_not_matched(photograph, slo, colour):
    other = simulate_slo(photograph, centre=(0.4, 0.42), degrees=-3, seed=1)
    marked = with_grid(slo.pixels, colour)
    result = register(marked, with_grid(other.pixels, colour))
    points = np.array([[250.0, 200.0], [400.0, 300.0]])
    assert result.status == "ok"
    truth = other.to_photograph.inverse(slo.to_photograph(points))
    np.testing.assert_allclose(result.fixed_to_moving(points), truth, atol=1)
    assert_doubted(register(marked, with_grid(other.pixels.T, colour)))


def test_two_vessel_segmentations_are_not_taken_for_drawn_lines(photograph):
    green = cv2.resize(photograph[300:1100, 200:1200, 1], (625, 500), interpolation=cv2.INTER_AREA)
    vessels = (cv2.GaussianBlur(green, (0, 0), 4) - green.astype(float) > 3) * np.uint8(255)
    result = register(vessels[:-40, :-60], vessels[40:, 60:])
    assert result.status == "ok"
    np.testing.assert_allclose(result.fixed_to_moving([300, 250]), [240, 210], atol=0.3)


def test_a_wrong_scale_is_not_ok_where_the_vessels_radiate():
    random = np.random.default_rng(0)
    scene = np.zeros((500, 500), np.float32)
    for angle in random.uniform(0, 2 * np.pi, 14):
        radii = np.arange(5, 350, 8)
        angles = angle + random.normal(0, 1.2, len(radii)).cumsum() / (radii + 20)
        line = 250 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        cv2.polylines(scene, [line.astype(np.int32)], False, 1, 3)
    images = (cv2.GaussianBlur(scene, (0, 0), 1.5) + random.normal(0, 0.3, scene.shape) for _ in range(2))
    pair = Pair(*(Pyramid(Image.from_array(pixels)) for pixels in images))
    middle = np.full(2, 250.0)
    assert judge(pair, Map.identity()).status == "ok"
    verdict = judge(pair, Map(affine_matrix(1.05 * np.eye(2), middle, middle)))
    assert verdict.status == "uncertain"
    assert "The scale may be off" in verdict.reason
    assert verdict.errors(np.array([[450.0, 250.0]])) > 10
