"""The error bar of the general methods, against deformations that the tests make."""

import numpy as np
import pytest
from interop.scenes import other_modality, texture
from scipy.ndimage import map_coordinates

import itk_retina
from itk_retina.transforms.lattice import lattice


def registered(scene, truth, **options):
    """The result for a view of the scene through `truth`, some fixed pixels, and how far off each is."""
    pixels = lattice([np.arange(float(count)) for count in scene.shape[::-1]])
    fixed = map_coordinates(scene, truth(pixels).T[::-1], order=1, mode="nearest").reshape(scene.shape)
    fixed = other_modality(fixed) + np.random.default_rng(0).normal(0, 0.01, scene.shape)
    result = itk_retina.register(fixed, scene, **{"method": "intensity", "transform": "rigid"} | options)
    points = pixels[result.moving.geometry.contains(truth(pixels), margin_px=-4)][::13]
    return result, points, np.linalg.norm(result.fixed_to_moving(points) - truth(points), axis=1)


@pytest.mark.parametrize(
    ("shape", "bend", "model", "most_px"),
    [
        ((160, 180), 0, "rigid", 1),
        ((160, 180), 3, "rigid", 8),
        ((160, 180), 3, "bspline", 1.5),
        ((44, 48, 52), 0, "rigid", 1.5),
        ((44, 48, 52), 1, "rigid", 4),
    ],
)
def test_the_radii_hold_the_truth_and_are_of_its_size(shape, bend, model, most_px):
    def truth(points):
        return points + 2.3 + bend * np.sin(np.roll(points, 1, axis=1) * 6 / shape[0])

    result, points, misses = registered(texture(shape, 2), truth, transform=model)
    radii = result.error_px(points)
    known = np.isfinite(radii)
    assert known.mean() > 0.8
    assert (misses <= radii)[known].mean() > 0.9
    assert np.median(radii[known]) < most_px


def test_a_part_that_is_torn_beyond_the_windows_reach_is_mostly_unsupported():
    def truth(points):
        return points + np.outer(points[:, 1] > 130, [25, 0])

    result, points, misses = registered(texture((200, 200), 2), truth)
    radii = result.error_px(points)
    assert np.isfinite(radii[points[:, 1] < 100]).mean() > 0.9
    assert (misses <= radii).mean() > 0.9


def test_unrelated_images_have_no_finite_radius():
    result = itk_retina.register(texture((150, 150)), texture((150, 150), seed=1), method="intensity")
    assert result.status != "ok"
    assert np.isinf(result.error_px(lattice([np.arange(150.0)] * 2))).all()
