import numpy as np
import pytest

from itk_retina.stages.block_matching import Windows


@pytest.mark.parametrize(("shape", "channels"), [((37, 50), 2), ((9, 30), 4), ((13, 9, 11), 6)])
def test_the_sums_are_the_products_of_each_window_at_each_shift(shape, channels):
    n = len(shape)
    fixed, moving = np.random.default_rng(n).normal(size=(2, *shape, channels)).astype(np.float32)
    windows = Windows(n, width=6, reach=2, step=5)
    cover = windows.cover(np.ones(shape, bool))
    matches = windows.match(fixed, moving, cover > 0.5)
    fixed, moving = (np.pad(image, [(9, 9)] * n + [(0, 0)]) for image in (fixed, moving))

    def window(image, centre):
        return image[tuple(slice(round(at + 6.5), round(at + 12.5)) for at in centre[::-1])]

    expected = [
        [(window(fixed, centre) * window(moving, centre + shift)).sum() for shift in windows.shifts]
        for centre in matches.centres
    ]
    assert len(expected) > 3
    np.testing.assert_allclose(matches.sums, expected, atol=1e-3)
    first, second = (window(image, matches.centres[0]).ravel() for image in (fixed, moving))
    assert matches.correlations[0] == pytest.approx(
        first @ second / np.linalg.norm(first) / np.linalg.norm(second), abs=1e-5
    )
