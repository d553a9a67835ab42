import numpy as np
import pytest
from scipy.ndimage import correlate

from itk_retina.anatomy.disc.candidates import _gathered


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (33, 27)])
def test_gathering_is_a_sum_of_correlations_with_nothing_beyond_the_edge(shape):
    random = np.random.default_rng(0)
    images, kernels = random.normal(size=(2, *shape)), random.normal(size=(2, 11, 11))
    truth = sum(correlate(*pair, mode="constant") for pair in zip(images, kernels, strict=True))
    np.testing.assert_allclose(_gathered(images, kernels), truth, atol=1e-4)
