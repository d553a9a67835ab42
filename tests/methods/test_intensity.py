import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import itk_retina
from itk_retina.errors import InputError


def head(shape, seed=0, asymmetry=1.0):
    """Folds of tissue from 1 to 2 within an ellipse, in air."""
    folds = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), min(shape) ** 0.5 / 4)
    folds += (1 - asymmetry) * folds[..., ::-1]
    axes = np.ogrid[tuple(slice(-1, 1, count * 1j) for count in shape)]
    inside = sum(axis**2 for axis in axes) < 0.7
    return ndimage.gaussian_filter(inside * (1.5 + 0.5 * np.tanh(folds / folds.std())), 0.6)


def other_contrast(pixels):
    return np.interp(pixels, [0, 0.9, 1.6, 2], [0, 2, 0.8, 1.2])


def moved(image, truth, grid=None):
    return sitk.Resample(image, grid or image, truth.GetInverse(), sitk.sitkBSpline)


def miss(result, truth, fixed):
    indices = np.random.default_rng(0).uniform(0.25, 0.75, (40, fixed.GetDimension())) * fixed.GetSize()
    points = [fixed.TransformContinuousIndexToPhysicalPoint(index) for index in indices.tolist()]
    found = result.transform
    return np.mean(
        [np.linalg.norm(np.subtract(found.TransformPoint(p), truth.TransformPoint(p))) for p in points]
    )


def register(fixed, moving, **options):
    return itk_retina.register(fixed, moving, method="intensity", **options)


SLICE = head((140, 120))
FIXED, OTHER = sitk.GetImageFromArray(SLICE), sitk.GetImageFromArray(other_contrast(SLICE))


@pytest.mark.parametrize(
    ("transform", "truth", "options"),
    [
        ("rigid", sitk.Euler2DTransform((60, 70), 0.2, (9, -12)), {}),
        ("rigid", sitk.Euler2DTransform((60, 70), 2.3, (4, -3)), {"rotation": "full"}),
        ("rigid", sitk.Euler2DTransform((60, 70), 0.03, (2, -1)), {"search": False, "levels": 2}),
        ("similarity", sitk.Similarity2DTransform(0.92, -0.15, (5, 6), (60, 70)), {}),
        ("affine", sitk.AffineTransform((1.05, 0.1, -0.04, 0.95), (-6, 4), (60, 70)), {}),
    ],
)
def test_it_recovers_a_known_transform(transform, truth, options):
    result = register(FIXED, moved(OTHER, truth), transform=transform, **options)
    assert miss(result, truth, FIXED) < 0.2
    assert (result.status, result.model) == ("ok", transform)


def test_a_spline_recovers_a_deformation():
    truth = sitk.BSplineTransformInitializer(FIXED, (3, 3))
    truth.SetParameters(np.random.default_rng(1).normal(0, 8, 72).tolist())
    fixed = sitk.Resample(FIXED, truth)
    result = register(fixed, OTHER, transform="bspline")
    assert miss(result, truth, fixed) < 0.5
    assert result.status == "ok"


def test_a_map_that_fits_only_a_part_is_not_ok():
    torn = np.vstack([SLICE[:80], np.roll(SLICE[80:], 5, axis=1)])
    assert register(SLICE, torn, transform="rigid").status == "uncertain"


def test_a_crop_and_another_resolution_are_found():
    crop = register(SLICE, other_contrast(SLICE)[20:80, 45:105], transform="rigid")
    assert crop.fixed_to_moving([[70, 50]])[0] == pytest.approx([25, 30], abs=0.3)
    doubled = np.kron(other_contrast(SLICE), np.ones((2, 2)))
    for options in ({}, {"scale": 2, "transform": "rigid"}):
        assert register(SLICE, doubled, **options).fixed_to_moving([[30, 50]])[0] == pytest.approx(
            [60.5, 100.5], abs=0.5
        )


def test_landmarks_start_a_rigid_map_without_scaling_it():
    truth = sitk.Euler2DTransform((60, 70), 1.5, (0, 0))
    own = np.array([[40.0, 50], [80, 90]])
    other = np.add([truth.TransformPoint(point) for point in own], [[2, 0], [-1, 1]])
    result = register(FIXED, moved(OTHER, truth), transform="rigid", landmarks=(own, other))
    assert miss(result, truth, FIXED) < 0.2


@pytest.fixture(scope="module")
def volumes():
    """On oblique grids that differ in size, spacing, origin and direction."""
    pixels = head((40, 52, 48))
    fixed, other = map(sitk.GetImageFromArray, (pixels, other_contrast(pixels)))
    for image in (fixed, other):
        image.SetSpacing((2, 2, 2.5))
        image.SetOrigin((-40, 10, 200))
        image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.3).GetMatrix())
    middle = fixed.TransformIndexToPhysicalPoint((24, 26, 20))
    grid = sitk.Image((60, 44, 60), sitk.sitkFloat32)
    grid.SetSpacing((2, 3, 2))
    grid.SetDirection((-1, 0, 0, 0, 1, 0, 0, 0, 1))
    grid.SetOrigin(np.add(middle, (60, -66, -60)).tolist())
    truth = sitk.Euler3DTransform(middle, 0.1, 0.08, -0.12, (8, -9, 7))
    return fixed, moved(other, truth, grid), truth


@pytest.mark.parametrize(
    ("options", "limit_mm"),
    [
        ({}, 0.3),
        ({"transform": "affine", "metric": "nmi"}, 0.4),
        ({"transform": "bspline", "cells": 3}, 0.6),
        ({"metric": "parzen:samples=500"}, 1),
        ({"metric": "rmi"}, 1),
        ({"metric": "fnmi:features=Lw:1"}, 1),
    ],
)
def test_volumes_align_in_physical_space(volumes, options, limit_mm):
    fixed, moving, truth = volumes
    result = register(fixed, moving, **options)
    assert miss(result, truth, fixed) < limit_mm
    assert result.status == "ok"


def test_auto_takes_volumes_and_the_result_warps_them(volumes):
    fixed, moving, _ = volumes
    warped = sitk.GetArrayFromImage(itk_retina.register(fixed, moving).warp(moving))
    assert np.corrcoef(warped.ravel(), other_contrast(sitk.GetArrayFromImage(fixed)).ravel())[0, 1] > 0.95


def test_a_slab_of_a_few_planes():
    slab = np.stack([SLICE] * 3) * [[[1]], [[1.1]], [[0.9]]]
    images = [sitk.GetImageFromArray(pixels, isVector=False) for pixels in (slab, np.roll(slab, 5, axis=2))]
    assert register(*images).fixed_to_moving([[60, 70, 1]])[0] == pytest.approx([65, 70, 1], abs=0.3)


@pytest.mark.parametrize("shape", [(140, 120), (36, 44, 40)])
@pytest.mark.parametrize("kind", ["same outline", "noise", "flat", "mirrored", "nearly symmetric, mirrored"])
def test_what_does_not_match_is_not_ok(shape, kind):
    fixed = head(shape, asymmetry=0.5 if "symmetric" in kind else 1)
    moving = {
        "same outline": head(shape, seed=5),
        "noise": np.random.default_rng(9).normal(size=shape),
        "flat": 1.0 * (fixed > 0.5),
    }.get(kind, fixed[..., ::-1])
    images = [sitk.GetImageFromArray(pixels, isVector=False) for pixels in (fixed, moving)]
    result = register(*images)
    assert result.status != "ok"
    assert result.confidence < 0.5


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_fine_spline_cannot_make_unrelated_images_ok(seed):
    assert register(SLICE, head(SLICE.shape, seed), transform="bspline", cells=12).status != "ok"


def test_a_stuck_alignment_is_not_ok():
    moving = moved(OTHER, sitk.Euler2DTransform((60, 70), 1.2, (0, 0)))
    assert register(FIXED, moving, transform="rigid", search=False).status != "ok"


def test_a_symmetric_image_is_not_taken_for_a_mirrored_one():
    pixels = head((140, 120), asymmetry=0)
    assert register(pixels, np.roll(other_contrast(pixels), 4, axis=1)).status == "ok"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"levels": 0}, "levels"),
        ({"search": "no"}, "true or false"),
        ({"cells": 9, "transform": "rigid"}, "no effect"),
        ({"samples": 5000, "metric": "rmi"}, "no effect"),
        ({"samples": 5000, "optimizer": "amoeba"}, "no effect"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        register(SLICE, SLICE, **options)


def test_volumes_refuse_a_thin_plate_spline(volumes):
    with pytest.raises(InputError, match="2D"):
        register(*volumes[:2], transform="tps")


def test_an_itk_optimizer_can_run_the_levels():
    truth = sitk.Euler2DTransform((60, 70), 0.2, (9, -12))
    result = register(FIXED, moved(OTHER, truth), transform="rigid", optimizer="lbfgsb")
    assert miss(result, truth, FIXED) < 0.2
