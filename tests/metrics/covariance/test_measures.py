import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from itk_retina import features, metrics
from itk_retina.errors import InputError


def textbook(first, second, radius, mask=None, step=1):
    """H(A) + H(B) - H(A, B) from np.cov over the stacked neighbourhoods of two lists of images."""
    window = (2 * radius + 1,) * first[0].ndim
    lattice = (slice(None, None, step),) * len(window)
    mask = np.ones(first[0].shape, bool) if mask is None else mask
    whole = sliding_window_view(mask, window)[lattice].all(axis=tuple(range(-len(window), 0)))
    rows = [
        sliding_window_view(x, window)[lattice][whole].reshape(whole.sum(), -1) for x in (*first, *second)
    ]
    c = np.cov(np.hstack(rows).T)
    half = len(c) // 2
    h_a, h_b, h_both = (np.linalg.slogdet(part)[1] / 2 for part in (c[:half, :half], c[half:, half:], c))
    return h_a + h_b - h_both


def with_gradients(image, sigmas=(2, 4)):
    return [image, *(ndimage.gaussian_gradient_magnitude(image, sigma) for sigma in sigmas)]


@pytest.mark.parametrize("shape", [(44, 52), (288, 288), (20, 22, 24)])
def test_the_four_measures_equal_the_textbook(make_pair, shape):
    a, b, _ = make_pair(shape)
    assert metrics.FNMI()(a, b) == pytest.approx(textbook(with_gradients(a), with_gradients(b), 1), rel=1e-6)
    assert metrics.FMI()(a, b) == pytest.approx(textbook(with_gradients(a), with_gradients(b), 0), rel=1e-6)
    radius = 5 if len(shape) == 2 else 2
    assert metrics.RMI(radius)(a, b) == pytest.approx(textbook([a], [b], radius), rel=1e-9)
    inner = (slice(2, -2),) * len(shape)
    first, second = ([x[inner], ndimage.uniform_filter(x, 5)[inner]] for x in (a, b))
    assert metrics.NIMI(2)(a, b) == pytest.approx(textbook(first, second, 0), rel=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_rmi_equals_the_textbook_under_ragged_masks(make_pair, seed):
    rng = np.random.default_rng(seed)
    a, b, mask = make_pair(tuple(rng.integers(50, 220, 2)), seed)
    mask &= rng.random(mask.shape) > 0.01
    radius = seed % 4
    assert metrics.RMI(radius)(a, b, mask) == pytest.approx(textbook([a], [b], radius, mask), rel=1e-9)


def test_a_mask_that_is_nearly_all_outline_gives_the_textbook_value(make_pair):
    a, b, _ = make_pair((900, 620))
    stripes = np.indices(a.shape)[1] % 10 > 0
    assert metrics.RMI(4)(a, b, stripes) == pytest.approx(textbook([a], [b], 4, stripes), rel=1e-9)


def test_the_best_preset_equals_the_textbook_under_a_mask(make_pair):
    a, b, mask = make_pair()
    first, second = ([x, *features.feature_images(x, "thesis_best", mask)] for x in (a, b))
    metric = metrics.as_metric("fnmi:features=thesis_best")
    assert metric.features == ("Lw:2", "Lw:4", "Lvvv:2", "Lwvvv:4")
    assert metric(a, b, mask) == pytest.approx(textbook(first, second, 1, mask), rel=1e-7)


def test_a_large_volume_is_sampled_on_a_lattice(make_pair):
    a, b, mask = make_pair((30, 32, 34))
    metric = metrics.RMI(samples=4000)
    assert metric(a, b, mask) == pytest.approx(textbook([a], [b], 1, mask, step=2), rel=1e-9)
    change = np.random.default_rng(1).normal(0, 1e-4, a.shape)
    slope = np.vdot(metric.value_and_gradient(a, b, mask)[1], change)
    assert slope == pytest.approx((metric(a, b + change, mask) - metric(a, b - change, mask)) / 2, rel=1e-4)


def test_the_gradient_holds_in_single_precision(make_pair):
    a, b, mask = make_pair((200, 190))
    change = 0.02 * np.gradient(np.roll(b, 1, 0))[0]
    metric, b = metrics.FNMI(), np.roll(b, 1, 0)
    slope = np.vdot(metric.value_and_gradient(a, b, mask)[1], change)
    assert slope == pytest.approx((metric(a, b + change, mask) - metric(a, b - change, mask)) / 2, rel=0.01)


@pytest.mark.parametrize("metric", [metrics.FNMI(), metrics.RMI(2), metrics.FMI(), metrics.NIMI()], ids=str)
def test_contrast_and_its_sign_do_not_matter(make_pair, metric):
    a, b, mask = make_pair()
    assert metric(1e6 - a, 1e-9 * b, mask) == pytest.approx(metric(a, b, mask), rel=1e-7)


@pytest.mark.parametrize("size", [40, 200])
def test_nearly_singular_input_stays_finite(size):
    y, x = np.indices((size, size)) / size
    images = [x, x + y, np.exp(-20 * ((x - 0.5) ** 2 + (y - 0.5) ** 2)), x > 0.5, (x == 0.5) & (y == 0.5)]
    for metric in (metrics.FNMI("thesis_best"), metrics.RMI(2)):
        for a, b in zip(images * 2, images + images[1:] + images[:1], strict=True):
            value, gradient = metric.value_and_gradient(a, b)
            assert 0 <= value < np.inf
            assert 0 <= metric(a, b) < np.inf
            assert np.isfinite(gradient).all()


def test_an_overlap_too_small_to_judge_scores_nothing(make_pair):
    a, b, _ = make_pair((8, 8))
    assert metrics.FNMI()(a, b) == metrics.RMI(5)(a, b) == metrics.NIMI(5)(a, b) == 0


def test_a_bound_metric_follows_a_mask_that_is_changed_in_place(make_pair):
    a, b, mask = make_pair()
    bound = metrics.FNMI().bind(a)
    bound.value(b, mask)
    mask[:10] = False
    assert bound.value(b, mask) == metrics.FNMI()(a, b, mask)


@pytest.mark.parametrize("metric", [metrics.FNMI(), metrics.FMI()], ids=str)
def test_variates_are_uncorrelated_pairs_that_carry_the_information(make_pair, metric):
    a, b, mask = make_pair()
    found = metric.variates(a, b, mask, count=99)
    c = np.cov(found.fixed[:, found.mask], found.moving[:, found.mask], bias=True)
    one, rho = np.eye(len(found.correlations)), np.diag(found.correlations)
    np.testing.assert_allclose(c, np.block([[one, rho], [rho, one]]), atol=1e-7)
    assert -np.log1p(-(found.correlations**2)).sum() / 2 == pytest.approx(metric(a, b, mask))
    assert not found.moving[:, ~mask].any()


@pytest.mark.parametrize("metric", [metrics.RMI(0), metrics.RMI(2), metrics.NIMI(2)], ids=str)
@pytest.mark.parametrize("masked", [False, True])
def test_the_surface_equals_calling_the_metric(make_pair, metric, masked):
    large, other, _ = make_pair((41, 47))
    smalls = [other[5:35, 9:41], other[2:32, 1:33]]
    mask = make_pair((30, 32))[2] if masked else None
    found = metrics.translation_surfaces(metric, large, smalls, mask)
    windows = sliding_window_view(large, (30, 32))
    expected = [[[metric(small, window, mask) for window in row] for row in windows] for small in smalls]
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


def test_the_fnmi_surface_takes_features_from_the_whole_large_image(make_pair):
    large, other, _ = make_pair((60, 70))
    small = other[11:51, 17:57]
    (found,) = metrics.translation_surfaces("fnmi", large, [small])
    assert np.unravel_index(found.argmax(), found.shape) == (11, 17)
    for y, x in [(0, 0), (11, 17), (20, 30), (3, 29)]:
        window = [channel[y : y + 40, x : x + 40] for channel in with_gradients(large)]
        assert found[y, x] == pytest.approx(textbook(with_gradients(small), window, 1), rel=1e-5)


def test_the_surface_copes_with_flat_identical_and_missing_areas(make_pair):
    large = make_pair((40, 90))[0]
    large[:, :35] = 7
    large[0, -1] = np.nan
    found, flat = metrics.translation_surfaces("rmi", large, [large[5:35, 50:80], np.ones((30, 30))])
    assert np.argwhere(np.isnan(found)).tolist() == [[0, 60]]
    assert np.unravel_index(np.nanargmax(found), found.shape) == (5, 50)
    np.testing.assert_allclose(found[:, :5], 0, atol=1e-6)
    assert np.nanmax(flat) == 0


@pytest.mark.parametrize(
    ("metric", "shapes"),
    [("mi", [(20, 20)]), ("rmi", []), ("rmi", [(20, 50)]), ("rmi", [(20, 20), (20, 21)]), ("fnmi", [(6, 6)])],
)
def test_a_surface_that_cannot_be_made_is_refused(metric, shapes):
    with pytest.raises(InputError):
        metrics.translation_surfaces(metric, np.eye(40), [np.ones(shape) for shape in shapes])


@pytest.mark.parametrize("shape", [(150, 160), (131, 173)])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("metric", [metrics.RMI(3), metrics.FNMI(["Lw:2"], radius=2)], ids=str)
def test_the_gradient_of_wide_windows_holds_inside_and_on_the_rim(make_pair, metric, shape, masked):
    a, b, mask = make_pair(shape)
    inside = mask if masked else np.ones(shape, bool)
    gradient = metric.value_and_gradient(a, b, inside)[1]
    core = ndimage.binary_erosion(inside, iterations=8)
    for region in (core, inside & ~core):
        change = np.random.default_rng(1).normal(0, 1e-3, shape) * region
        expected = (metric(a, b + change, inside) - metric(a, b - change, inside)) / 2
        assert np.vdot(gradient, change) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("shape", [(120, 128), (101, 131), (210, 67)])
def test_whole_rows_give_the_textbook_value_at_any_width_and_with_small_holes(make_pair, shape):
    a, b, _ = make_pair(shape)
    mask = np.ones(shape, bool)
    mask[0, 0] = mask[40, 30] = False
    for inside in (None, mask):
        assert metrics.RMI()(a, b, inside) == pytest.approx(textbook([a], [b], 1, inside), rel=1e-9)
