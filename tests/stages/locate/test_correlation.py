import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, uniform_filter

from itk_retina.stages.locate.correlation import ENERGY_PX, Correlator, Templates, fast_size

SHAPE = (48, 40)


def cyclic(scene, template):
    """The sum of products with the template at each shift, by the definition."""
    first, second = (np.zeros((*SHAPE, *scene.shape[2:])) for _ in range(2))
    first[: len(scene), : scene.shape[1]], second[: len(template), : template.shape[1]] = scene, template
    sums = [np.sum(first * np.roll(second, shift, (0, 1))) for shift in np.ndindex(SHAPE)]
    return np.reshape(sums, SHAPE)


def energy(image):
    local = uniform_filter(np.atleast_3d(image**2).sum(axis=2), ENERGY_PX, mode="mirror")
    return (local + local.mean()) / 2


@pytest.mark.parametrize(("channels", "count"), [((), 2), ((2,), 1), ((2,), 3)])
def test_each_score_is_the_sum_of_products_over_its_size_by_chance(channels, count):
    random = np.random.default_rng(count)
    scene = random.normal(size=(30, 26, *channels)).astype(np.float32)
    images = list(random.normal(size=(count, 19, 15, *channels)).astype(np.float32))
    inside = [np.ones(each.shape[:2], np.float32) for each in (scene, images[0])]
    found = list(Correlator(scene, inside[0], SHAPE).scores(Templates(images, inside[1], SHAPE), 100))
    overlap, variance = cyclic(*inside), cyclic(energy(scene), energy(images[count // 2]))
    assert len(found) == count
    for scores, image in zip(found, images, strict=True):
        expected = cyclic(scene, image)[overlap > 115] / np.sqrt(variance[overlap > 115])
        np.testing.assert_allclose(scores[overlap > 115], expected, rtol=0.05, atol=1e-3)
        assert not scores[overlap < 85].any()


def test_images_that_never_overlap_enough_have_no_scores():
    strip = gaussian_filter(np.random.default_rng(0).normal(size=(30, 4)), 1).astype(np.float32)
    across = Templates([strip.T.copy()], np.ones((4, 30), np.float32), SHAPE)
    assert not list(Correlator(strip, np.ones_like(strip), SHAPE).scores(across, 30))


def test_a_fast_size_is_even_and_at_most_a_third_longer():
    assert all(length <= fast_size(length) <= 4 / 3 * length for length in range(8, 600))
    assert not any(fast_size(length) % 2 for length in range(1, 600))
