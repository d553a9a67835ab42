"""Gauss-Newton steps of a 2D map, from the gradient and the Hessian of a likelihood at many places."""

from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.parametrisation import (
    SPLINE_CELLS,
    generators,
    nearest_similarity,
    new_displacement,
    unfolded,
)
from itk_retina.transforms import LINEAR_MODELS, BSpline, Displacement, Map, Quadratic

# The priors' standard deviations, as fractions of the overlap's half-width: how far one step moves
# the map, and how far the eye's curve displaces it across a whole field of view; across a part, less.
STEP_SPREAD = 0.05
CURVE_SPREAD = 0.02
# The standard deviations of a spline's prior that cross-validation chooses from.
SPLINE_SPREADS = (0.002, 0.006, 0.02, 0.06)


@dataclass(frozen=True, eq=False)
class LocalLikelihoods:
    """For each point, the log-likelihood of a shift d on the working grid: g . d - d . H d / 2.

    `gradient` is g, and `hessian` is H, that of the negative log-likelihood.
    """

    gradient: Array
    hessian: Array


class GaussNewton:
    """A family of maps, seen as the `shifts` that they give to a set of points on the working grid."""

    def __init__(self, overlap: Overlap, name: str, to_full: Array, points: Points) -> None:
        self.overlap, self.name = overlap, name
        self.points = apply_matrix(to_full, points)
        self.start = overlap.map(self.points)
        # A shift on the grid moves the map by this matrix, in moving pixels.
        self._inverse_gain = np.linalg.inv(overlap.map.jacobian(self.points) @ to_full[:2, :2])
        self._reach = overlap.extent * overlap.map.scale / 2
        self._curve = Quadratic.over(overlap.low, overlap.high)
        self.displacements: list[Displacement] = [] if name in LINEAR_MODELS else [self._curve]
        if name in ("tps", "bspline"):
            cell = overlap.extent / SPLINE_CELLS
            centres = np.round((overlap.high - overlap.low) / cell).astype(int) + 2
            self.displacements.append(new_displacement(name, overlap.low, overlap.high, cell, centres))
        linear = np.column_stack([apply_matrix(self._curve.frame, self.points), np.ones(len(points))])
        self.design = np.hstack([linear, *(each.basis(self.points) for each in self.displacements)])
        self.parameters = np.zeros((self.design.shape[1], 2))
        self.shifts = np.zeros_like(points)
        self._last_hessian: Array | None = None

    def step(self, measured: LocalLikelihoods) -> None:
        """Move to the best map, given likelihoods measured at the present `shifts`."""
        to_grid = self._inverse_gain
        back = to_grid.transpose(0, 2, 1)
        damping = np.eye(2) / (len(back) * (STEP_SPREAD * self._reach) ** 2)
        hessian = back @ measured.hessian @ to_grid + damping
        gradient = _times(back, measured.gradient + _times(measured.hessian, self.shifts))
        gradient += _times(hessian, self.start)
        if measured.hessian is not self._last_hessian:
            self._last_hessian, self._normal = measured.hessian, self._normal_with_prior(hessian, gradient)
        right = (gradient.T @ self.design).ravel()
        conformal = self.name in ("rigid", "similarity")
        solution = (self._solved_conformal if conformal else np.linalg.solve)(self._normal, right)
        self.parameters = solution.reshape(2, -1).T
        self.shifts = _times(to_grid, self.design @ self.parameters - self.start)

    @property
    def map(self) -> Map:
        matrix = np.vstack([self.parameters[:3].T, [0, 0, 1]]) @ self._curve.frame
        if self.name == "rigid":
            return nearest_similarity(self.overlap.pair, Map(matrix), self.points, self.overlap.map.scale)
        parts = np.split(self.parameters[3:], [3])
        found = Map(matrix, tuple(map(Displacement.with_coefficients, self.displacements, parts)))
        return unfolded(found, self.overlap.low, self.overlap.high)

    def _equations(self, hessian: Array, gradient: Array, rows: Array | slice) -> tuple[Array, Array]:
        design, hessian = self.design[rows], hessian[rows]
        xx, xy, yy = ((design.T * hessian[:, i, j]) @ design for i, j in ((0, 0), (0, 1), (1, 1)))
        return np.block([[xx, xy], [xy, yy]]), (gradient[rows].T @ design).ravel()

    def _normal_with_prior(self, hessian: Array, gradient: Array) -> Array:
        curve, bending = np.zeros((2, self.design.shape[1], self.design.shape[1]))
        if self.displacements:
            curve[3:6, 3:6] = np.eye(3) / (CURVE_SPREAD * self.overlap.relative_width * self._reach) ** 2
        if len(self.displacements) < 2:
            return self._equations(hessian, gradient, slice(None))[0] + _for_x_and_y(curve)
        # The energy in units of the overlap's half-width, plus a ridge penalty.
        spline = self.displacements[1]
        ridge = np.eye(len(spline.coefficients)) * isinstance(spline, BSpline)
        zoom = spline.frame[0, 0] * self.overlap.extent / 2
        bending[6:, 6:] = (spline.penalty() * zoom**2 + ridge) / self._reach**2
        # Checkerboard cross-validation picks the prior: a fit to the black squares predicts the white.
        squares = np.floor((self.points - self.overlap.low) / (self.overlap.extent / (2 * SPLINE_CELLS)))
        black = squares.sum(axis=1) % 2 == 0
        halves = [self._equations(hessian, gradient, rows) for rows in (black, ~black)]

        def loss(prior: Array) -> float:
            fits = [np.linalg.solve(normal + prior / 2, right) for normal, right in halves[::-1]]
            return sum(x @ (normal @ x / 2 - right) for x, (normal, right) in zip(fits, halves, strict=True))

        priors = [_for_x_and_y(curve + bending / spread**2) for spread in SPLINE_SPREADS]
        return halves[0][0] + halves[1][0] + min(priors, key=loss)

    def _solved_conformal(self, normal: Array, right: Array) -> Array:
        """Among the maps that differ from the present one by a translation, a rotation, perhaps a zoom."""
        physical = self.overlap.pair.moving.geometry.pixels_to_physical
        whole = self.overlap.map.affine @ np.linalg.inv(self._curve.frame)
        present = whole[:2]
        changes = np.linalg.solve(physical, generators(self.name, 2)) @ physical @ whole
        basis = changes[:, :2].reshape(-1, 6).T
        amounts = np.linalg.solve(basis.T @ normal @ basis, basis.T @ (right - normal @ present.ravel()))
        return present.ravel() + basis @ amounts


def _for_x_and_y(matrix: Array) -> Array:
    zeros = np.zeros_like(matrix)
    return np.block([[matrix, zeros], [zeros, matrix]])


def spans_plane(points: Points) -> bool:
    """Whether a map can be fitted to the points, which it cannot to a few in a row."""
    return len(points) > 3 and bool(np.linalg.matrix_rank(points - points[0]) == 2)


def positive_part(matrices: Array) -> Array:
    """Symmetric 2 x 2 matrices with their negative eigenvalues set to zero."""
    mean = (matrices[:, 0, 0] + matrices[:, 1, 1]) / 2
    deviator = matrices - mean[:, None, None] * np.eye(2)
    radius = np.hypot(deviator[:, 0, 0], deviator[:, 0, 1]) + 1e-30
    high, low = np.maximum(mean + radius, 0), np.maximum(mean - radius, 0)
    isotropic, gain = (high + low) / 2, (high - low) / (2 * radius)
    return isotropic[:, None, None] * np.eye(2) + gain[:, None, None] * deviator


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("nij,nj->ni", matrices, vectors)
