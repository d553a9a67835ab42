"""Stored variables, against the determinants of `np.cov`."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

from itk_retina.metrics import RMI
from itk_retina.metrics.covariance.translations import StoredVariables


def textbook(first, second, mask):
    valid = sliding_window_view(mask, (3, 3)).all(axis=(2, 3))
    rows = [sliding_window_view(each, (3, 3))[valid].reshape(-1, 9) for each in (first, second)]
    both = np.cov(np.hstack(rows).T)
    joint, own, other = (np.linalg.slogdet(each)[1] for each in (both, both[:9, :9], both[9:, 9:]))
    return (own + other - joint) / 2


@pytest.mark.parametrize("sigma", [0.5, 3])
def test_templates_that_share_a_reference_have_their_own_values_where_it_is_covered(sigma):
    random, metric = np.random.default_rng(0), RMI(radius=1)
    large, *noises = gaussian_filter(random.normal(size=(3, 60, 60)), (0, sigma, sigma))
    templates = [(large + noise)[10:50, 10:50] for noise in noises]
    mask, large_mask = np.tri(40, k=20, dtype=bool), ~np.tri(60, k=-30, dtype=bool)
    stored = [StoredVariables(metric, each, mask) for each in templates]
    surfaces = StoredVariables(metric, large, large_mask).against(stored, np.s_[0:40, 0:40], 10, 0.5)
    for x, y in [(0, 0), (-4, 3), (9, -10)]:
        crop = np.s_[10 + y : 50 + y, 10 + x : 50 + x]
        truths = [textbook(each, large[crop], mask & large_mask[crop]) for each in templates]
        assert [surface(x, y) for surface in surfaces] == pytest.approx(truths, rel=1e-4)
