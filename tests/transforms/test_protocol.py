"""A kind that defines only its call and its affine part gets the rest of the protocol."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest

from itk_retina._util.types import Array
from itk_retina.images.geometry import Geometry
from itk_retina.transforms import BSpline, Map, Quadratic, Transform
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import spread
from itk_retina.transforms.physical import to_physical, to_sitk


@dataclass(frozen=True, eq=False)
class Swirl(Transform):
    kind = "test swirl"
    centre: Array
    radians: float

    def __call__(self, points):
        z = (points - self.centre) @ [1, 1j]
        z = z * np.exp(1j * self.radians * np.exp(-((np.abs(z) / 60) ** 2)))
        return self.centre + np.column_stack([z.real, z.imag])

    @property
    def affine(self):
        return np.eye(3)


SWIRL = Swirl(np.array([90.0, 70.0]), 0.3)
POINTS = spread((200, 150), 13)


def some_transform(random, ndim=2):
    matrix = affine_matrix(
        np.eye(ndim) + random.normal(0, 0.08, (ndim, ndim)), np.zeros(ndim), random.normal(0, 9, ndim)
    )
    spline = BSpline.over(np.zeros(ndim), np.full(ndim, 150.0), 50)
    curved = Map(matrix, (spline.with_coefficients(random.normal(0, 1.5, spline.coefficients.shape)),))
    kinds = [Map(matrix), curved, curved.inverse, *[SWIRL] * (ndim == 2)]
    return kinds[random.integers(len(kinds))]


def test_a_new_kind_has_the_inverse_and_the_jacobian_of_its_formula():
    np.testing.assert_allclose(SWIRL.inverse(POINTS), replace(SWIRL, radians=-0.3)(POINTS), atol=1e-6)
    np.testing.assert_allclose(
        SWIRL.jacobian(SWIRL.centre[None])[0], rotation_matrix(np.degrees(0.3)), atol=1e-6
    )
    np.testing.assert_allclose(SWIRL.area_change(POINTS), 1, atol=1e-4)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("seed", range(12))
def test_a_chain_is_its_steps_in_turn_however_it_is_grouped_inverted_or_stored(seed, ndim):
    random = np.random.default_rng(seed)
    a, b, c = (some_transform(random, ndim) for _ in range(3))
    points = random.uniform(0, 150, (40, ndim))
    for chain in (a.then(b).then(c), a.then(b.then(c))):
        chain = Transform.from_dict(json.loads(json.dumps(chain.to_dict())))
        np.testing.assert_allclose(chain(points), c(b(a(points))), atol=1e-5)
        np.testing.assert_allclose(chain.inverse(chain(points)), points, atol=1e-5)
        by_chain_rule = c.jacobian(b(a(points))) @ b.jacobian(a(points)) @ a.jacobian(points)
        np.testing.assert_allclose(chain.jacobian(points), by_chain_rule, atol=1e-3)
        assert chain.is_linear == (a.is_linear and b.is_linear and c.is_linear)


def test_a_new_kind_reaches_simpleitk():
    grid = Geometry.of_pixels((200, 150))
    transform = to_sitk(to_physical(SWIRL, grid, grid))
    np.testing.assert_allclose(
        [transform.TransformPoint(point) for point in POINTS], SWIRL(POINTS), atol=0.03
    )


@pytest.mark.parametrize(
    "stored",
    [
        {"kind": "unheard of"},
        {"kind": "chain", "steps": []},
        {"kind": "chain", "steps": [Map.identity(2).to_dict(), Map.identity(3).to_dict()]},
        {"kind": "inverse", "transform": Quadratic.over(np.zeros(2), np.ones(2)).to_dict()},
        {"kind": "map", "matrix": np.zeros((3, 3)).tolist(), "bends": []},
    ],
)
def test_a_stored_form_that_is_no_transform_is_refused(stored):
    with pytest.raises(ValueError):
        Transform.from_dict(stored)
