import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from itk_retina.images.geometry import Geometry, apply_matrix
from itk_retina.transforms import BSpline, Map, Quadratic, ThinPlate
from itk_retina.transforms.fit import affine_matrix, fit_displacement, fit_linear, rotation_matrix
from itk_retina.transforms.lattice import lattice, spread
from itk_retina.transforms.physical import to_physical, to_sitk

SIZE = (300, 240)
LOW, HIGH = np.array([60.0, 40.0]), np.array([220.0, 190.0])
KINDS = ["affine", "quadratic", "tps", "bspline"]


def random_map(kind, seed):
    random = np.random.default_rng(seed)
    linear = (
        random.uniform(0.4, 2.5)
        * rotation_matrix(random.uniform(-30, 30))
        @ np.diag(random.uniform(0.9, 1.1, 2))
    )
    bends = {
        "affine": [],
        "quadratic": [Quadratic.over(LOW, HIGH)],
        "tps": [Quadratic.over(LOW, HIGH), ThinPlate.through(random.uniform(LOW, HIGH, (12, 2)))],
        "bspline": [Quadratic.over(LOW, HIGH), BSpline.over(LOW, HIGH, 35)],
    }[kind]
    bends = [each.with_coefficients(random.normal(0, 1, each.coefficients.shape)) for each in bends]
    return Map(affine_matrix(linear, LOW, random.uniform(0, 50, 2)), tuple(bends))


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_bspline_is_scipys(ndim):
    random = np.random.default_rng(ndim)
    spline = BSpline.over(np.zeros(ndim), np.array([50.0, 70.0, 30.0][:ndim]), 20)
    spline = spline.with_coefficients(random.normal(size=spline.coefficients.shape))
    points = random.uniform(-90, 150, (500, ndim))
    where = apply_matrix(spline.frame, points).T[::-1]
    expected = [
        map_coordinates(column.reshape(spline.shape), where, prefilter=False, mode="grid-constant")
        for column in spline.coefficients.T
    ]
    np.testing.assert_allclose(spline(points), np.transpose(expected), atol=1e-12)
    np.testing.assert_allclose(spline.basis(points) @ spline.coefficients, spline(points), atol=1e-12)


def test_the_thin_plate_spline_is_scipys():
    random = np.random.default_rng(0)
    fixed = random.uniform(0, 200, (16, 2))
    moving = fixed + random.normal(0, 4, fixed.shape)
    points = random.uniform(-50, 250, (100, 2))
    expected = RBFInterpolator(fixed, moving, kernel="thin_plate_spline")(points)
    np.testing.assert_allclose(
        fit_displacement(ThinPlate.through(fixed), fixed, moving)(points), expected, atol=1e-4
    )


def test_a_quadratic_is_exact_in_its_box_and_bounded_outside():
    inside = np.random.default_rng(0).uniform(LOW, HIGH, (30, 2))
    x, y = inside.T
    curved = inside + np.column_stack([x * y / 4000, (x * x - y * y) / 5000])
    fitted = fit_displacement(Quadratic.over(LOW, HIGH), inside, curved)
    np.testing.assert_allclose(fitted(inside), curved, atol=1e-8)
    assert np.abs(fitted.displacements[0](np.array([[1e6, -1e6]]))).max() < 20


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_inverse_composition_grid_and_storage_agree_with_the_map(kind, seed):
    mapping, points = random_map(kind, seed), spread(SIZE, 15) * 1.6 - 80
    np.testing.assert_allclose(mapping.inverse(mapping(points)), points, atol=1e-5)
    before, after = random_map("affine", seed + 10), random_map("affine", seed + 20)
    composed = mapping.between(before.matrix, after.matrix)
    np.testing.assert_allclose(composed(points), after(mapping(before(points))), atol=1e-8)
    pixels = lattice([np.arange(float(length)) for length in SIZE])
    np.testing.assert_allclose(mapping.on_grid(SIZE, 3).reshape(2, -1).T, mapping(pixels), atol=0.02)
    restored = Map.from_dict(json.loads(json.dumps(mapping.to_dict())))
    np.testing.assert_array_equal(restored(points), mapping(points))


@pytest.mark.parametrize("kind", KINDS)
def test_simpleitk_maps_points_as_the_map_does(kind, tmp_path):
    mapping = random_map(kind, 1)
    fixed = Geometry(SIZE, (0.011, 0.017), (3.0, -2.0), tuple(rotation_matrix(25).ravel()))
    moving = Geometry((400, 400), (0.02, 0.013), (-1.0, 5.0), (0.0, 1.0, 1.0, 0.0))
    sitk.WriteTransform(to_sitk(to_physical(mapping, fixed, moving)), str(tmp_path / "t.h5"))
    transform, points = sitk.ReadTransform(str(tmp_path / "t.h5")), spread(SIZE, 37)
    theirs = moving.to_pixels([transform.TransformPoint(point) for point in fixed.to_physical(points)])
    assert np.linalg.norm(theirs - mapping(points), axis=1).max() < 0.05


@pytest.mark.parametrize(("model", "scale"), [("rigid", 1.0), ("similarity", 1.7), ("affine", 0.6)])
def test_linear_fits_recover_a_known_map(model, scale):
    points = np.random.default_rng(0).normal(size=(9, 3))
    truth = affine_matrix(
        scale * Rotation.from_rotvec([0.3, -1, 0.5]).as_matrix(), np.zeros(3), np.arange(3.0)
    )
    np.testing.assert_allclose(fit_linear(model, points, apply_matrix(truth, points)), truth, atol=1e-9)


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_spline_has_a_basis_for_no_points_as_where_every_region_is_wrong(ndim):
    spline = BSpline.over(np.zeros(ndim), np.full(ndim, 100.0), 25)
    assert spline.basis(np.empty((0, ndim))).shape == (0, len(spline.coefficients))
