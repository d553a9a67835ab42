"""Warps that shrink, against averaging by area."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.images.regions import Regions
from itk_retina.images.resample import resizing_matrix
from itk_retina.transforms import BSpline, Map
from itk_retina.transforms.warp import warp


def resized(pixels, size, *, labels=False, bent=False):
    image = Image.from_array(pixels)
    to_source = Map(resizing_matrix(size, image.geometry.size))
    if bent:
        spline = BSpline.over(np.zeros(2), np.array(size, float), np.divide(size, 2))
        bend = np.random.default_rng(0).normal(0, 3, spline.coefficients.shape)
        to_source = Map(to_source.matrix, (spline.with_coefficients(bend),))
    return warp(image, to_source, Geometry.of_pixels(size), labels=labels).pixels


def noise(*shape):
    return np.random.default_rng(0).normal(0, 1, shape).astype(np.float32)


@pytest.mark.parametrize("size", [(128, 128), (90, 728), (300, 170), (450, 450)])
@pytest.mark.parametrize("bent", [False, True])
def test_noise_is_that_of_averaging_by_area(size, bent):
    pixels = noise(728, 728)
    found = resized(pixels, size, bent=bent)[8:-8, 8:-8].std()
    ratio = found / cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).std()
    assert (0.75 if bent else 0.9) < ratio < 1.1


@pytest.mark.parametrize("factors", [(2, 2), (3, 4), (1, 5), (2, 3, 4), (1, 1, 3)])
def test_a_whole_factor_gives_the_mean_of_each_block(factors):
    size = (10, 12, 6)[: len(factors)]
    blocks = noise(*np.column_stack([size, factors])[::-1].ravel())
    pixels = blocks.reshape(np.multiply(size, factors)[::-1])
    np.testing.assert_allclose(resized(pixels, size), blocks.mean(axis=(1, 3, 5)[: len(size)]), atol=1e-5)


def test_a_ramp_stays_where_it_is_and_keeps_its_type():
    ramp = np.tile(np.arange(500, dtype=np.uint16) * 100, (90, 1))
    for width in (71, 88, 125, 333):
        expected = 100 * ((np.arange(width) + 0.5) * 500 / width - 0.5)
        assert np.abs(resized(ramp, (width, 20)) - expected)[:, 1:-1].max() <= 1


def test_the_identity_and_enlarging_do_not_blur():
    pixels = noise(40, 50)
    np.testing.assert_array_equal(resized(pixels, (50, 40)), pixels)
    np.testing.assert_allclose(resized(pixels, (150, 120))[1::3, 1::3], pixels, atol=1e-5)


@pytest.mark.parametrize("bent", [False, True])
@pytest.mark.parametrize(("ground", "dot"), [(0, 255), (255, 0)])
def test_every_dot_of_a_mask_survives_in_its_place(bent, ground, dot):
    mask = np.full((728, 728), ground, np.uint8)
    places = np.indices((10, 10)).reshape(2, -1).T * 61 + np.random.default_rng(0).integers(60, 90, (100, 2))
    for y, x in places:
        mask[y : y + 1 + x % 3, x : x + 1 + y % 3] = dot
    small = resized(mask, (128, 128), bent=bent)
    inner = small[4:-4, 4:-4] == dot
    assert set(np.unique(small)) == {0, 255}
    assert ndimage.label(inner)[1] == inner.sum() == 100
    if not bent:
        distances = np.abs(np.argwhere(small == dot)[:, None] - ((places + 0.5) * 128 / 728 - 0.5)).max(
            axis=2
        )
        assert distances.min(axis=0).max() < 1


def test_large_labels_keep_their_area_and_small_ones_within_them_survive():
    labels = np.zeros((728, 728), np.int64)
    y, x = np.indices(labels.shape)
    labels[np.hypot(x - 300, y - 350) < 200] = 2**40
    labels[(noise(728, 728) > 2.5)] = 0  # pinholes, as a threshold leaves them
    labels[260:440:30, 210:390:30] = -3
    small = resized(labels, (128, 128), labels=True)
    assert (small == -3).sum() == 36
    assert (small == 2**40).mean() == pytest.approx((labels == 2**40).mean(), rel=0.02)


@pytest.mark.parametrize("fraction", [0.03, 0.5])
def test_speckle_keeps_its_area(fraction):
    mask = np.random.default_rng(0).random((728, 728)) < fraction
    assert resized(mask, (128, 128)).mean() == pytest.approx(fraction, rel=0.15)


def test_dots_survive_in_a_volume_and_in_colour():
    volume = np.zeros((40, 48, 48), bool)
    volume[3::11, 4::13, 5::13] = True
    assert resized(volume, (12, 12, 10)).sum() == volume.sum()
    colours = np.zeros((100, 100, 3), np.uint8)
    colours[:50], colours[20, 20], colours[80, 80] = (9, 0, 0), (0, 5, 0), (9, 5, 1)
    small = resized(colours, (10, 10), labels=True)
    np.testing.assert_array_equal(*(np.unique(each.reshape(-1, 3), axis=0) for each in (small, colours)))


@pytest.mark.parametrize("shape", [(60, 70), (14, 15, 16)])
def test_regions_are_scipys(shape):
    labels = np.digitize(ndimage.gaussian_filter(noise(*shape), 2), [-0.03, 0.05])
    regions = Regions.of(labels[..., None])
    parts = [ndimage.label(labels == value, np.ones((3,) * len(shape)))[0] for value in range(3)]
    assert sorted(regions.areas) == sorted(np.hstack([np.bincount(each.ravel())[1:] for each in parts]))
    np.testing.assert_array_equal(regions.values[regions.index - 1, 0], labels)
    at_centres = regions.index[tuple(regions.centres.astype(int).T[::-1])]
    np.testing.assert_array_equal(at_centres, np.arange(len(regions.areas)) + 1)
