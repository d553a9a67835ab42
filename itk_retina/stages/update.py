"""One Newton step of a 2D map, from local measurements of where it should move and how surely."""

from dataclasses import dataclass

import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.stages.overlap import Overlap
from itk_retina.transforms import Bend, BSpline, Map, Quadratic, ThinPlate
from itk_retina.transforms.fit import fit_linear, turning
from itk_retina.transforms.maps import lattice

# What is expected before any measurement, as shares of the overlap's half-width: how far one step moves
# the map, and how far the eye's curve bends it across a whole field; a part of the field bends less.
STEP_SPREAD = 0.05
CURVE_SPREAD = 0.02
# A spline's control points across the overlap, and the bending energies that cross-validation chooses from.
SPLINE_CELLS = 6
SPLINE_SPREADS = (0.002, 0.006, 0.02, 0.06)
# A spline that shrinks or enlarges any area by more than this factor is drawn back; at zero it would fold.
MAX_AREA_CHANGE = 2.0


@dataclass(frozen=True, eq=False)
class Pulls:
    """For each point, the log-likelihood of a shift d on the working grid: force d - d stiffness d / 2."""

    force: Array
    stiffness: Array


class Model:
    """A family of maps, seen as the `shifts` that they give to a set of points on the working grid."""

    def __init__(self, overlap: Overlap, name: str, to_full: Array, points: Points) -> None:
        self.overlap, self.name = overlap, name
        self.points = apply_matrix(to_full, points)
        self.start = overlap.map(self.points)
        # A shift on the grid moves the map by this matrix, in moving pixels.
        self._inverse_gain = np.linalg.inv(overlap.map.jacobian(self.points) @ to_full[:2, :2])
        self._reach = overlap.extent * overlap.map.scale / 2
        self._curve = Quadratic.over(overlap.low, overlap.high)
        self.bends: list[Bend] = [self._curve] if name in ("quadratic", "tps", "bspline") else []
        if name == "bspline":
            self.bends.append(BSpline.over(overlap.low, overlap.high, overlap.extent / SPLINE_CELLS))
        if name == "tps":
            counts = np.round((overlap.high - overlap.low) / overlap.extent * SPLINE_CELLS).astype(int) + 2
            self.bends.append(
                ThinPlate.through(lattice(list(map(np.linspace, overlap.low, overlap.high, counts))))
            )
        linear = np.column_stack([apply_matrix(self._curve.frame, self.points), np.ones(len(points))])
        self.design = np.hstack([linear, *(bend.basis(self.points) for bend in self.bends)])
        self.parameters = np.zeros((self.design.shape[1], 2))
        self.shifts = np.zeros_like(points)
        self._pulled: Array | None = None

    def step(self, pulls: Pulls) -> None:
        """Move to the best map, given pulls measured at the present `shifts`."""
        to_grid = self._inverse_gain
        back = to_grid.transpose(0, 2, 1)
        caution = np.eye(2) / (len(back) * (STEP_SPREAD * self._reach) ** 2)
        stiffness = back @ pulls.stiffness @ to_grid + caution
        force = _times(back, pulls.force + _times(pulls.stiffness, self.shifts))
        force += _times(stiffness, self.start)
        if pulls.stiffness is not self._pulled:
            self._pulled, self._normal = pulls.stiffness, self._normal_with_prior(stiffness, force)
        right = (force.T @ self.design).ravel()
        in_shape = self.name in ("rigid", "similarity")
        solution = (self._solved_in_shape if in_shape else np.linalg.solve)(self._normal, right)
        self.parameters = solution.reshape(2, -1).T
        self.shifts = _times(to_grid, self.design @ self.parameters - self.start)

    @property
    def map(self) -> Map:
        matrix = np.vstack([self.parameters[:3].T, [0, 0, 1]]) @ self._curve.frame
        if self.name == "rigid":
            matrix = conformal(
                self.overlap, self.points, apply_matrix(matrix, self.points), _scale_of(self.overlap)
            )
        parts = np.split(self.parameters[3:], [3])
        return unfolded(Map(matrix, tuple(map(Bend.with_coefficients, self.bends, parts))), self.overlap)

    def _equations(self, stiffness: Array, force: Array, rows: Array | slice) -> tuple[Array, Array]:
        design, stiffness = self.design[rows], stiffness[rows]
        xx, xy, yy = ((design.T * stiffness[:, i, j]) @ design for i, j in ((0, 0), (0, 1), (1, 1)))
        return np.block([[xx, xy], [xy, yy]]), (force[rows].T @ design).ravel()

    def _normal_with_prior(self, stiffness: Array, force: Array) -> Array:
        curve, bending = np.zeros((2, self.design.shape[1], self.design.shape[1]))
        if self.bends:
            curve[3:6, 3:6] = np.eye(3) / (CURVE_SPREAD * self.overlap.narrowness * self._reach) ** 2
        if len(self.bends) < 2:
            return self._equations(stiffness, force, slice(None))[0] + _for_x_and_y(curve)
        # The energy in units of the overlap's half-width, plus a pull to zero where nothing is measured.
        spline = self.bends[1]
        slack = np.eye(len(spline.coefficients)) * isinstance(spline, BSpline)
        zoom = spline.frame[0, 0] * self.overlap.extent / 2
        bending[6:, 6:] = (spline.penalty() * zoom**2 + slack) / self._reach**2
        # The spline is as supple as lets a fit to the black squares of a board best predict the white ones.
        squares = np.floor((self.points - self.overlap.low) / (self.overlap.extent / (2 * SPLINE_CELLS)))
        black = squares.sum(axis=1) % 2 == 0
        halves = [self._equations(stiffness, force, rows) for rows in (black, ~black)]

        def loss(prior: Array) -> float:
            fits = [np.linalg.solve(normal + prior / 2, right) for normal, right in halves[::-1]]
            return sum(x @ (normal @ x / 2 - right) for x, (normal, right) in zip(fits, halves, strict=True))

        priors = [_for_x_and_y(curve + bending / spread**2) for spread in SPLINE_SPREADS]
        return halves[0][0] + halves[1][0] + min(priors, key=loss)

    def _solved_in_shape(self, normal: Array, right: Array) -> Array:
        """Among the maps that differ from the present one by a shift, a turn and perhaps a zoom."""
        moving = self.overlap.pair.moving.geometry.pixels_to_physical[:2, :2]
        present = (self.overlap.map.matrix @ np.linalg.inv(self._curve.frame))[:2]
        ways = [np.eye(6)[2], np.eye(6)[5], (np.linalg.solve(moving, turning(90) @ moving) @ present).ravel()]
        basis = np.transpose(ways + [present.ravel()] * (self.name == "similarity"))
        amounts = np.linalg.solve(basis.T @ normal @ basis, basis.T @ (right - normal @ present.ravel()))
        return present.ravel() + basis @ amounts


def _for_x_and_y(matrix: Array) -> Array:
    zeros = np.zeros_like(matrix)
    return np.block([[matrix, zeros], [zeros, matrix]])


def _scale_of(overlap: Overlap) -> float:
    return overlap.map.scale / Map(overlap.pair.in_place).scale


def conformal(overlap: Overlap, points: Points, targets: Points, physical_scale: float | None) -> Array:
    """The best similarity in physical space, of the given scale if any, as a matrix between pixels."""
    fixed, moving = overlap.pair.fixed.geometry, overlap.pair.moving.geometry
    mirrored = np.linalg.det(overlap.map.matrix) * np.linalg.det(overlap.pair.in_place) < 0
    before = np.diag([-1.0 if mirrored else 1.0, 1, 1]) @ fixed.pixels_to_physical
    model = "similarity" if physical_scale is None else "rigid"
    matrix = fit_linear(
        model, apply_matrix(before, points), moving.to_physical(targets), scale=physical_scale or 1
    )
    return moving.physical_to_pixels @ matrix @ before


def unfolded(current: Map, overlap: Overlap) -> Map:
    """The map, with its bends halved, the last first, until none comes near to folding anywhere."""
    if not current.bends:
        return current
    margin = (overlap.high - overlap.low) / 2
    probes = lattice(
        [np.linspace(*ends, 28) for ends in zip(overlap.low - margin, overlap.high + margin, strict=True)]
    )
    bends: tuple[Bend, ...] = ()
    for bend in current.bends:
        for share in (1, 0.7, 0.5, 0.25, 0):
            kept = (*bends, bend.with_coefficients(share * bend.coefficients))
            change = Map(current.matrix, kept).area_change(probes)
            if change.min() > 1 / MAX_AREA_CHANGE and change.max() < MAX_AREA_CHANGE:
                break
        bends = kept
    return Map(current.matrix, bends)


def spans_plane(points: Points) -> bool:
    """Whether a map can be fitted to the points, which it cannot to a few in a row."""
    return len(points) > 3 and bool(np.linalg.matrix_rank(points - points[0]) == 2)


def positive_part(matrices: Array) -> Array:
    """Symmetric 2 x 2 matrices with their negative eigenvalues set to zero."""
    mean = (matrices[:, 0, 0] + matrices[:, 1, 1]) / 2
    deviator = matrices - mean[:, None, None] * np.eye(2)
    radius = np.hypot(deviator[:, 0, 0], deviator[:, 0, 1]) + 1e-30
    high, low = np.maximum(mean + radius, 0), np.maximum(mean - radius, 0)
    return ((high + low) / 2)[:, None, None] * np.eye(2) + ((high - low) / (2 * radius))[
        :, None, None
    ] * deviator


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("nij,nj->ni", matrices, vectors)
