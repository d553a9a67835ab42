"""A warp in many tiles, against SciPy's interpolation of the whole image."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.transforms import Map, Quadratic, tiles, warp
from itk_retina.transforms.lattice import lattice


def a_map(ndim, *, bent, scale=0.8):
    random = np.random.default_rng(ndim)
    matrix = np.diag([*[scale] * ndim, 1.0])
    matrix[:-1] += random.normal(0, [*[0.05] * ndim, 3], (ndim, ndim + 1))
    bend = Quadratic.over(np.zeros(ndim), np.full(ndim, 50.0))
    bend = bend.with_coefficients(random.normal(0, 1, bend.coefficients.shape))
    return Map(matrix, (bend,) if bent else ())


def warped(pixels, transform, size, *, labels=False):
    image = Image(pixels, Geometry.of_pixels(pixels.shape[-2::-1]))
    return warp.warp(image, transform, Geometry.of_pixels(size), labels=labels).pixels


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("bent", [False, True])
@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        *(((40, 50, channels), "u1") for channels in range(1, 6)),
        *(((40, 50, 3), kind) for kind in ("u2", "i2", "i8", "f4", "f8")),
        ((14, 16, 18, 1), "u1"),
    ],
)
def test_values_are_scipys_and_zero_outside(shape, kind, bent, labels, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_PIXELS", 500)
    pixels = np.random.default_rng(0).uniform(1, 255, shape).astype(kind)
    transform, size = a_map(len(shape) - 1, bent=bent), tuple(count * 3 // 2 for count in shape[-2::-1])
    places = transform(lattice([*map(np.arange, size)]).astype(float))[:, ::-1]
    channels = np.moveaxis(pixels.astype(float), -1, 0)
    truth = np.column_stack(
        [map_coordinates(c, places.T, order=1 - labels, mode="nearest") for c in channels]
    )
    truth[((places < -0.5) | (places >= np.subtract(shape[:-1], 0.5))).any(axis=1)] = 0
    found = warped(pixels, transform, size, labels=labels)
    assert found.dtype == kind
    off_the_edges = (np.abs(places % 1 - 0.5) > 1e-4).all(axis=1)
    error = np.abs(found.reshape(truth.shape) - truth)[off_the_edges]
    assert error.max() < 0.01 + 0.5 * (pixels.dtype.kind != "f")


@pytest.mark.parametrize("kind", ["u1", "f8"])
def test_averaging_leaves_no_seams(kind, monkeypatch):
    pixels = np.random.default_rng(0).uniform(0, 255, (200, 220, 3)).astype(kind)
    whole = warped(pixels, a_map(2, bent=True, scale=3.6), (64, 60))
    monkeypatch.setattr(tiles, "TILE_PIXELS", 2000)
    tiled = warped(pixels, a_map(2, bent=True, scale=3.6), (64, 60))
    np.testing.assert_allclose(tiled, whole.astype(float), atol=1 if kind == "u1" else 0.01)


def test_a_shift_by_whole_pixels_keeps_doubles_and_spreads_no_nan():
    pixels = np.random.default_rng(0).normal(0, 1e200, (20, 30, 1))
    pixels[9, 9] = np.nan
    shift = Map(np.array([[1.0, 0, 3], [0, 1, 2], [0, 0, 1]]))
    np.testing.assert_array_equal(warped(pixels, shift, (27, 18)), pixels[2:, 3:])
