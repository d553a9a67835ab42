import numpy as np
import pytest
from scipy import ndimage, stats

from itk_retina import metrics


def parzen_entropy(columns, sigma):
    """Equation 9, with the first half of the rows as sample A."""
    a, b = np.array_split(np.column_stack(columns), 2)
    return -np.log(stats.norm.pdf(b[:, None] - a, scale=sigma).prod(axis=2).mean(axis=1)).mean()


@pytest.mark.parametrize("standardise", [True, False])
def test_two_samples_give_the_papers_estimate(standardise):
    u, noise = np.random.default_rng(0).normal(size=(2, 601))
    v = u**2 + noise
    found = metrics.Parzen(sigma=0.4, standardise=standardise)(u, v)
    if standardise:
        u, v = u / u.std(), v / v.std()
    assert found == pytest.approx(
        parzen_entropy([u], 0.4) + parzen_entropy([v], 0.4) - parzen_entropy([u, v], 0.4)
    )


def test_the_estimate_is_near_the_information_of_correlated_gaussians():
    u, noise = np.random.default_rng(1).normal(size=(2, 300, 300))
    v = 0.8 * u + 0.6 * noise
    small = np.zeros(u.shape, bool)
    small[:50, :50] = True
    for mask in (None, small):
        assert metrics.Parzen()(u, v, mask) == pytest.approx(-np.log(0.6), abs=0.06)
    assert metrics.Parzen(seed=1)(u, v) == metrics.Parzen(seed=1)(u, v) != metrics.Parzen(seed=2)(u, v)


def test_a_window_far_narrower_than_the_gaps_stays_finite():
    u, v = np.random.default_rng(2).normal(0, 1000, (2, 40))
    value, gradient = metrics.Parzen(sigma=0.01, standardise=False).value_and_gradient(u, v)
    assert np.isfinite([value, *gradient]).all()


@pytest.mark.parametrize("shape", [(12, 15), (6, 7, 8)])
def test_local_maps_equal_the_papers_listing(shape):
    image = np.random.default_rng(3).integers(0, 20, shape, dtype=np.uint8)
    probability = ndimage.generic_filter(
        image * 1.0, lambda w: stats.norm.pdf(w - w[len(w) // 2], scale=2).mean(), 3
    )
    np.testing.assert_allclose(metrics.probability_map(image, 2), probability)
    np.testing.assert_allclose(metrics.entropy_map(image, 2), -ndimage.uniform_filter(np.log(probability), 3))
