from math import factorial

import numpy as np
import pytest
from scipy import ndimage

from itk_retina.errors import InputError
from itk_retina.features import Feature, feature_images, smooth

GAUGES = [(w, order - w) for order in range(1, 5) for w in range(order + 1) if (w, order) != (0, 1)]


def waves(points, sigma):
    """A sum of plane waves, smoothed exactly: its derivatives along any directions are known."""
    rng = np.random.default_rng(3)
    frequencies, phases = rng.normal(0, 0.25, (5, len(points))), rng.uniform(0, 6, 5)

    def derivative(*directions):
        total = 0
        for k, phase in zip(frequencies, phases, strict=True):
            wave = np.exp(1j * (np.tensordot(k, points, 1) + phase) - k @ k * sigma**2 / 2)
            for direction in directions:
                wave = wave * 1j * np.tensordot(k, direction, 1)
            total = total + wave.real
        return total

    return derivative


@pytest.mark.parametrize(
    ("shape", "along", "across"), [((60, 64), *g) for g in GAUGES] + [((34, 35, 36), n, 0) for n in range(5)]
)
def test_gauge_derivatives_equal_the_analytic_ones(shape, along, across):
    points = np.indices(shape)[::-1]
    derivative = waves(points, 2)
    gradient = np.array([derivative(axis) for axis in np.eye(len(shape))])
    w = gradient / np.linalg.norm(gradient, axis=0)
    expected = derivative(*[w] * along, *[np.array([w[1], -w[0]])] * across)
    (found,) = feature_images(waves(points, 0)(), f"L{'w' * along}{'v' * across}:2")
    middle = (slice(13, -13),) * len(shape)
    assert np.abs(found - expected)[middle].max() < 0.01 * np.abs(expected).max()


def test_a_monomial_has_its_factorial_as_highest_derivative():
    x = np.tile(np.arange(50.0) + 20, (30, 1))
    for order in range(1, 5):
        found = feature_images(x**order, f"L{'w' * order}:2")[0, 15, 25]
        assert found == pytest.approx(factorial(order), rel=0.005)


@pytest.mark.parametrize("shape", [(40, 50), (200, 210), (12, 14, 16)])
def test_gradient_magnitude_and_mean_equal_scipy(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    found = feature_images(image, ["Lw:1.5", "mean:2"])
    np.testing.assert_allclose(found[0], ndimage.gaussian_gradient_magnitude(image * 1.0, 1.5), atol=1e-4)
    np.testing.assert_allclose(found[1], ndimage.uniform_filter(image * 1.0, 5), atol=1e-4)


def test_features_turn_with_the_image():
    image = np.random.default_rng(1).normal(size=(40, 50))
    turned = feature_images(np.rot90(image), "thesis_best")
    np.testing.assert_allclose(turned, np.rot90(feature_images(image, "thesis_best"), axes=(1, 2)), atol=1e-9)


@pytest.mark.parametrize("size", [80, 200])
def test_a_mask_outline_is_no_edge(size):
    image = 200 + smooth(np.random.default_rng(2).normal(size=(size, size)), 3)
    disc = np.hypot(*(np.indices(image.shape) - size / 2)) < 0.4 * size
    masked = feature_images(np.where(disc, image, 0), "thesis", disc)
    assert masked.max() < 1.5 * feature_images(image, "thesis").max()
    assert not masked[:, ~disc].any()
    np.testing.assert_array_equal(feature_images(np.where(disc, image, np.nan), "thesis"), masked)


def test_spellings_of_one_feature_are_equal():
    assert Feature.parse(" l_VWv : 2.0") == Feature.parse("Lwvv:2")
    assert str(Feature.parse("lvw:.5")) == "Lwv:0.5"


@pytest.mark.parametrize(
    "name", ["Lx:2", "Lw", "Lw:0", "Lw:-1", "Lwwwww:2", "Lv:2", "Lw:1000", "mean:1.5", 3]
)
def test_bad_features_are_refused(name):
    with pytest.raises(InputError, match="feature"):
        feature_images(np.zeros((9, 9)), name)


def test_the_isophote_direction_is_refused_in_a_volume():
    with pytest.raises(InputError, match="not defined in 3D"):
        feature_images(np.zeros((9, 9, 9)), "Lvv:1")
