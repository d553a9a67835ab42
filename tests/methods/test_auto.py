import cv2
import numpy as np
import pytest
import SimpleITK as sitk

from itk_retina import InputError, metrics, register
from itk_retina.simulate import simulate_slo
from itk_retina.transforms import MODELS
from itk_retina.transforms.lattice import spread


def error(result, fixed, moving):
    return np.linalg.norm(result.fixed_to_moving(fixed) - moving, axis=1).mean()


def assert_solved(result, fixed, moving, within=0.5):
    assert result.status == "ok", result.reason
    assert error(result, fixed, moving) < within


def shrunk(pixels, size):
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def test_the_demo_pair_is_solved_and_the_same_every_time(demo_result, photograph, slo):
    assert_solved(demo_result, *slo.landmarks(), within=0.2)
    again = register(photograph, slo.pixels)
    assert again.map.to_dict() == demo_result.map.to_dict()
    assert again.verdict == demo_result.verdict


@pytest.mark.parametrize("seed", range(10))
def test_any_place_scale_rotation_contrast_and_order(photograph, seed):
    random = np.random.default_rng(seed)
    width = [0.19, 0.25, 0.35, 0.5, 0.6][seed % 5]
    centre = 0.5 + (0.36 - width / 2) * np.array([np.cos(2.0 + seed), np.sin(2.0 + seed)])
    size = int(random.integers(256, 500))
    slo = simulate_slo(
        photograph, centre=centre, width=width, size=size, degrees=random.uniform(-15, 15), seed=seed
    )
    pixels, (wide, narrow) = 255 - slo.pixels if seed % 3 else slo.pixels, slo.landmarks()
    if seed % 2:
        assert_solved(register(photograph, pixels), wide, narrow, within=0.8)
    else:
        assert_solved(register(pixels, photograph), narrow, wide, within=1.0)


def test_an_overlap_of_a_fifth(photograph):
    left, right = photograph[:, :790, 1], 255 - photograph[:, 670:, 0] // 2 - photograph[:, 670:, 1] // 2
    points = spread((100, 900), 5) + np.array([680, 250])
    assert_solved(register(left, right), points, points - [670, 0])


def test_dense_capillary_texture_against_a_faint_photograph(photograph):
    random = np.random.default_rng(0)
    slo = simulate_slo(photograph, centre=(0.45, 0.4), width=0.35, size=304, noise=0)
    grey = slo.pixels.astype(np.float32)
    vessels = np.clip(np.abs(cv2.GaussianBlur(grey, (0, 0), 6) - grey) / 20, 0, 1)
    waves = cv2.GaussianBlur(random.normal(size=grey.shape), (0, 0), 2)
    angiogram = np.maximum(vessels, 0.6 * np.exp(-((waves / waves.std() / 0.45) ** 2)))
    faint = cv2.GaussianBlur(photograph[..., 1], (0, 0), 3) / 3 + random.normal(0, 2, photograph.shape[:2])
    assert_solved(
        register(faint, angiogram * random.uniform(0.6, 1, grey.shape)), *slo.landmarks(), within=1.5
    )


@pytest.mark.parametrize("size", [(512, 450), (512, 128)])
def test_unequal_x_and_y_scale(photograph, slo, size):
    fixed, moving = slo.landmarks()
    assert_solved(register(photograph, shrunk(slo.pixels, size)), fixed, (moving + 0.5) * size / 512 - 0.5)


def test_spacing_and_direction_set_the_shape_to_search(photograph, slo):
    image = sitk.GetImageFromArray(shrunk(slo.pixels, (512, 320))[::-1].copy())
    image.SetSpacing((0.01, 0.016))
    image.SetDirection((1, 0, 0, -1))
    fixed, moving = slo.landmarks()
    moving = (moving + 0.5) * [1, 320 / 512] - 0.5
    assert_solved(register(photograph, image), fixed, moving * [1, -1] + [0, 319])


@pytest.mark.parametrize("degrees", [70, 178, -115])
def test_any_rotation_is_found(photograph, degrees):
    slo = simulate_slo(photograph, degrees=degrees, centre=(0.35, 0.5), size=384)
    assert_solved(register(photograph, slo.pixels), *slo.landmarks())
    assert_solved(register(photograph, slo.pixels, rotation="full"), *slo.landmarks())


def test_a_rotation_is_not_found_beyond_the_users_range(photograph):
    slo = simulate_slo(photograph, degrees=70, centre=(0.35, 0.5), size=384)
    assert register(photograph, slo.pixels, rotation=30).status == "failed"


def test_rough_landmarks_or_an_earlier_result_start_it(photograph):
    slo = simulate_slo(photograph, degrees=100, centre=(0.35, 0.5), size=384)
    fixed, moving = slo.landmarks()
    assert register(photograph, slo.pixels, rotation=15).status == "failed"
    rough = fixed[[8, 12, 38]], moving[[8, 12, 38]] + [[9, -7], [-8, 6], [5, 10]]
    rescued = register(photograph, slo.pixels, landmarks=rough, rotation=15)
    assert_solved(rescued, fixed, moving)
    assert_solved(register(photograph, slo.pixels, start=rescued, rotation=15), fixed, moving)


def test_landmarks_that_lead_nowhere_are_named_in_the_reason(photograph, slo):
    result = register(photograph, slo.pixels, landmarks=[[900, 900, 50, 50], [1100, 900, 450, 50]])
    assert result.status == "failed"
    assert "the landmarks or the start are right" in result.reason


def test_one_landmark_or_a_scale_narrows_the_search(photograph, slo):
    fixed, moving = slo.landmarks()
    assert_solved(register(photograph, slo.pixels, landmarks=[[*fixed[24], *moving[24]]]), fixed, moving)
    assert_solved(register(photograph, slo.pixels, scale=0.85), fixed, moving)
    assert register(photograph, slo.pixels, scale=2.5).status == "failed"


def test_a_mask_hides_what_would_mislead(photograph, slo):
    other = simulate_slo(photograph, centre=(0.65, 0.55), seed=1)
    top = np.indices((512, 512))[0] < 256
    spliced = np.where(top, slo.pixels, other.pixels)
    for mask, source in ((top, slo), (~top, other)):
        fixed, moving = source.landmarks(8)
        inside = mask[tuple(moving.astype(int).T[::-1])]
        assert_solved(register(photograph, spliced, moving_mask=mask), fixed[inside], moving[inside])


@pytest.mark.parametrize("model", MODELS)
def test_each_model_is_what_it_says_and_never_folds(photograph, model):
    slo = simulate_slo(photograph, curve=0.003)
    result = register(photograph, slo.pixels, transform=model)
    assert_solved(result, *slo.landmarks(), within=0.8)
    assert result.model == model
    assert result.map.model == (model if model in MODELS[3:] else "affine")
    stretches = np.linalg.svd(result.map.matrix[:2, :2])[1]
    assert np.isclose(*stretches, rtol=1e-9) == (model in ("rigid", "similarity"))
    far = spread((1411, 1411), 60) * 3 - 1411
    assert np.abs(np.log(result.map.area_change(far))).max() < 0.2


def test_rigid_keeps_the_scale_of_like_images(photograph):
    slo = simulate_slo(photograph, width=500 / 1411, size=500, curve=0)
    assert register(photograph, slo.pixels, transform="rigid").map.scale == pytest.approx(1, abs=1e-9)
    assert register(photograph, slo.pixels, transform="rigid", scale=1.002).map.scale == pytest.approx(1.002)


def test_the_users_metric_has_the_last_word(photograph, slo):
    result = register(photograph, slo.pixels, metric=metrics.RMI(radius=2), transform="quadratic")
    assert_solved(result, *slo.landmarks(), within=1.0)
    assert result.settings["metric"] == "rmi:radius=2"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"transform": "elastic"}, "transform"),
        ({"method": "magic"}, "method"),
        ({"scale": -1}, "scale"),
        ({"scale": "wide"}, "scale"),
        ({"rotation": float("nan")}, "rotation"),
        ({"levels": 3}, "levels"),
        ({"fixed_mask": np.ones((20, 20))}, "fixed_mask"),
        ({"moving_mask": np.zeros((512, 512))}, "moving_mask"),
        ({"landmarks": [[1, 2, 3]]}, "landmarks"),
        ({"landmarks": [[1, 2, 3, 900]]}, "outside the moving"),
        ({"start": 3}, "start"),
    ],
)
def test_bad_arguments_are_named(photograph, slo, arguments, named):
    with pytest.raises(InputError, match=named):
        register(photograph, slo.pixels, **arguments)
