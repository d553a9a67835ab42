import numpy as np
import pytest
from scipy import ndimage


@pytest.fixture(scope="session")
def make_pair():
    """Two noisy views of one scene, not related monotonically, and a mask with a hole."""

    def make(shape=(44, 52), seed=0):
        rng = np.random.default_rng(seed)
        scene = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
        scene /= scene.std()
        a = 100 + 30 * scene + rng.normal(0, 3, shape)
        b = 90 + 40 * np.cos(scene + 0.7) + rng.normal(0, 3, shape)
        offsets = np.indices(shape).T / np.array(shape) - 0.5
        radius = np.linalg.norm(offsets, axis=-1).T
        return a, b, (radius < 0.3 * len(shape)) & (radius > 0.06)

    return make
