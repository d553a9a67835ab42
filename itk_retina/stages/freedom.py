"""The maps of one model around a start, by parameters of which each unit moves the overlap about a pixel."""

import itertools
from functools import reduce

import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.stages.objective import Objective
from itk_retina.stages.pair import Pair
from itk_retina.transforms import LINEAR_MODELS, Bend, BSpline, Map, Quadratic, ThinPlate
from itk_retina.transforms.fit import fit_bend, fit_linear
from itk_retina.transforms.maps import along_axes, lattice

# A spline's cells along the overlap's longest side, unless the caller says.
SPLINE_CELLS = 6
# In 2D and in 3D: the modes of more cells take many seconds to find.
MAX_CELLS = {2: 32, 3: 10}
# The weight of the bending energy, over a box of side 1, against the mean squared misalignment. It halves
# a wave of a third of the box.
STIFFNESS = (3 * 2 * np.pi) ** -4
# The pull of a spline's coefficients to zero, which keeps it tame where there is nothing to see.
SLACK = 0.003
# A cubic B-spline whose coefficients stay under this share of a cell cannot fold (Choi and Lee).
MAX_COEFFICIENT = 0.4


def in_model(pair: Pair, current: Map, model: str, points: Points) -> Map:
    """The map of this model that is nearest at these fixed pixels. A rigid one keeps the scale."""
    if model == "bspline" or (model == "affine" and not current.bends):
        return current
    if model == "affine":
        return Map(fit_linear(model, points, current(points)))
    if model not in LINEAR_MODELS:
        kinds = (Quadratic, ThinPlate) if model == "tps" else (Quadratic,)
        if all(isinstance(bend, kinds) for bend in current.bends):
            return current
        return fit_bend(Quadratic.over(points.min(axis=0), points.max(axis=0)), points, current(points))
    in_place, moving = pair.in_place, pair.moving.geometry
    mirror = np.eye(len(in_place))
    mirror[0, 0] = np.sign(np.linalg.det(current.matrix) * np.linalg.det(in_place))
    before = mirror @ pair.fixed.geometry.pixels_to_physical
    targets = moving.to_physical(current(points))
    matrix = fit_linear(
        model, apply_matrix(before, points), targets, scale=current.scale / Map(in_place).scale
    )
    return Map(moving.physical_to_pixels @ matrix @ before)


class LinearFreedom:
    """A linear map in the moving image's physical space, applied after the start's matrix.

    It is a matrix exponential, so it stays within its model and never mirrors. `pixel` is the length in that
    space that one unit of a parameter moves these fixed pixels, on average.
    """

    def __init__(self, pair: Pair, matrix: Array, model: str, points: Points, pixel: float) -> None:
        n = points.shape[1]
        to_physical = pair.moving.geometry.pixels_to_physical.copy()
        to_physical[:-1, -1] -= apply_matrix(to_physical @ matrix, points).mean(axis=0)
        self._before, self._after = to_physical @ matrix, np.linalg.inv(to_physical)
        unit = np.eye((n + 1) ** 2).reshape((n + 1,) * 4)
        ways = list(unit[:n, n])
        if model in ("rigid", "similarity"):
            ways += [unit[i, j] - unit[j, i] for i, j in itertools.combinations(range(n), 2)]
            ways += [sum(unit[i, i] for i in range(n))] * (model == "similarity")
        elif model != "translation":
            ways += list(unit[:n, :n].reshape(-1, n + 1, n + 1))
        places = np.column_stack([apply_matrix(self._before, points), np.ones(len(points))])
        # The second term gives a flat overlap some thickness.
        moments = places.T @ places / len(places) + np.diag([pixel**2] * n + [0])
        gram = np.einsum("aij,jk,bik->ab", ways, moments, ways) / pixel**2
        self._ways = np.tensordot(np.linalg.inv(np.linalg.cholesky(gram)), ways, 1)
        self.count = len(ways)

    def matrix(self, parameters: Array) -> Array:
        """From fixed to moving pixels; a stack of them for rows of parameters."""
        from scipy.linalg import expm

        matrix: Array = self._after @ expm(np.tensordot(parameters, self._ways, 1)) @ self._before
        matrix[..., -1, :] = np.eye(len(self._after))[-1]
        return matrix

    def pull_back(self, parameters: Array, points: Points, derivative: Points) -> Array:
        """From a derivative by each mapped point to one by the parameters."""
        step = 1e-4
        matrices = self.matrix(parameters + step * np.vstack([np.zeros(self.count), np.eye(self.count)]))
        by_matrix = np.column_stack([derivative.T @ points, derivative.sum(axis=0)])
        return np.tensordot((matrices[1:] - matrices[0])[:, :-1], by_matrix, 2) / step


class BendFreedom:
    """One more bend over the objective's points, or more of the last one if that is a quadratic.

    The parameters weigh the bend's modes of vibration, the smoothest first; `modes` limits their number.
    `pixel` is in moving pixels.
    """

    def __init__(
        self,
        pair: Pair,
        objective: Objective,
        start: Map,
        model: str,
        pixel: float,
        cells: int,
        modes: int | None,
    ) -> None:
        from scipy.linalg import eigh

        self._start, self._axes = start, objective.axes
        low, high = np.array([(axis[0], axis[-1]) for axis in self._axes]).T
        high = np.maximum(high, low + 1)
        lengths = (high - low) * pair.fixed.geometry.spacing
        counts = np.maximum(np.round(cells * lengths / lengths.max()), 1).astype(int)
        self._bend = self._new_bend(model, low, high, counts)
        if isinstance(self._bend, BSpline):
            self._bases = [self._bend.axis_basis(a, axis) for a, axis in enumerate(self._axes)]
            gram = reduce(np.kron, [basis.T @ basis / len(basis) for basis in self._bases[::-1]])
            # The bend's own energy is summed over cells of side 1.
            energy = self._bend.penalty() * cells**4 / np.prod(self._bend.counts - 3)
            penalty = STIFFNESS * energy + SLACK * np.eye(len(gram)) / len(gram)
        else:
            self._bases = [self._bend.basis(objective.points)]
            gram = self._bases[0].T @ self._bases[0] / len(objective.points)
            penalty = STIFFNESS * 4 * self._bend.penalty()
        shares, vectors = eigh(penalty, gram + penalty)
        self._shares, self._modes = shares[:modes, None], vectors[:, :modes] * pixel
        self.count = self._modes.shape[1] * len(low)

    def _new_bend(self, model: str, low: Points, high: Points, counts: Array) -> Bend:
        if model == "bspline":
            return BSpline.over(low, high, (high - low) / counts)
        if model == "tps":
            return ThinPlate.through(lattice(list(map(np.linspace, low, high, counts + 1))))
        earlier = [bend for bend in self._start.bends if isinstance(bend, Quadratic)]
        return earlier[-1] if earlier else Quadratic.over(low, high)

    def displacement(self, parameters: Array) -> Points:
        coefficients, n = self._coefficients(parameters), len(self._axes)
        if isinstance(self._bend, BSpline):
            return along_axes(coefficients.T.reshape(n, *self._bend.shape), self._bases).reshape(n, -1).T
        return self._bases[0] @ coefficients

    def pull_back(self, derivative: Points) -> Array:
        """From a derivative by each mapped point to one by the parameters."""
        if isinstance(self._bend, BSpline):
            field = derivative.T.reshape(-1, *map(len, self._axes[::-1]))
            by_coefficient = along_axes(field, [basis.T for basis in self._bases]).reshape(len(field), -1).T
        else:
            by_coefficient = self._bases[0].T @ derivative
        return (self._modes.T @ by_coefficient).ravel()

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        """The cost of the bend in squared pixels of misalignment, and its derivative."""
        slope = (self._shares * parameters.reshape(len(self._shares), -1)).ravel()
        return float(slope @ parameters), 2 * slope

    def bends(self, parameters: Array) -> tuple[Bend, ...]:
        coefficients = self._coefficients(parameters)
        if isinstance(self._bend, BSpline):
            to_cells = self._bend.frame[:-1, :-1] @ np.linalg.inv(self._start.matrix[:-1, :-1])
            in_cells = np.clip(coefficients @ to_cells.T, -MAX_COEFFICIENT, MAX_COEFFICIENT)
            coefficients = in_cells @ np.linalg.inv(to_cells).T
        others = [bend for bend in self._start.bends if bend is not self._bend]
        return (*others, self._bend.with_coefficients(self._bend.coefficients + coefficients))

    def _coefficients(self, parameters: Array) -> Array:
        return self._modes @ parameters.reshape(-1, len(self._axes))
