import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from itk_retina.features.vessels import LIGHTING_SIGMA_PX, bands, detail, orientation


@pytest.mark.parametrize("shape", [(96, 128), (97, 130), (99, 127)])
def test_detail_is_the_image_less_its_gaussian_mean_within_the_mask(shape):
    image = gaussian_filter(np.random.default_rng(0).normal(size=shape), 1.5).astype(np.float32) + 5
    mask = np.hypot(*(np.indices(shape) - np.reshape(shape, (2, 1, 1)) / 2)) < 40
    total, weight = (gaussian_filter(each * 1.0, LIGHTING_SIGMA_PX)[mask] for each in (image * mask, mask))
    expected = image[mask] - total / weight
    found = detail(image, mask, limit=np.inf)
    assert (found[mask] - expected / np.abs(expected).mean()).std() < 0.1
    assert not found[~mask].any()


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (5, 3), (40, 41)])
def test_a_flat_image_of_any_size_has_no_features(shape):
    mask = np.ones(shape, bool)
    details = detail(np.full(shape, 200, np.float32), mask)
    assert not details.any()
    assert not bands(details, mask).any()
    assert not orientation(details, mask).any()
