"""The maps of one model around a start, by parameters of which each unit moves the overlap about a pixel."""

from functools import reduce

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import generators, new_displacement
from itk_retina.transforms import BSpline, Displacement, Map
from itk_retina.transforms.lattice import along_axes, lattice

# In 2D and in 3D: the modes of more cells take many seconds to find.
MAX_CELLS = {2: 32, 3: 10}
# The weight of the bending energy, over a box of side 1, against the mean squared misalignment. It halves
# a wave of a third of the box.
STIFFNESS = (3 * 2 * np.pi) ** -4
# The ridge penalty on a spline's coefficients, which keeps it small where there is nothing to see.
RIDGE = 0.003
# A cubic B-spline whose coefficients stay under this fraction of a cell cannot fold (Choi and Lee).
MAX_COEFFICIENT = 0.4


class LinearParametrisation:
    """A linear map in the moving image's physical space, applied after the start's matrix.

    It is a matrix exponential, so it stays within its model and never mirrors. `pixel` is the length in that
    space that one unit of a parameter moves these fixed pixels, on average.
    """

    def __init__(self, pair: Pair, matrix: Array, model: str, points: Points, pixel: float) -> None:
        n = points.shape[1]
        to_physical = pair.moving.geometry.pixels_to_physical.copy()
        to_physical[:-1, -1] -= apply_matrix(to_physical @ matrix, points).mean(axis=0)
        self._before, self._after = to_physical @ matrix, np.linalg.inv(to_physical)
        changes = generators(model, n)
        places = np.column_stack([apply_matrix(self._before, points), np.ones(len(points))])
        # The second term gives a flat overlap some thickness.
        moments = places.T @ places / len(places) + np.diag([pixel**2] * n + [0])
        gram = np.einsum("aij,jk,bik->ab", changes, moments, changes) / pixel**2
        self._generators = np.tensordot(np.linalg.inv(np.linalg.cholesky(gram)), changes, 1)
        self.count = len(changes)

    def matrix(self, parameters: Array) -> Array:
        """From fixed to moving pixels; a stack of them for rows of parameters."""
        from scipy.linalg import expm

        matrix: Array = self._after @ expm(np.tensordot(parameters, self._generators, 1)) @ self._before
        matrix[..., -1, :] = np.eye(len(self._after))[-1]
        return matrix

    def pull_back(self, parameters: Array, points: Points, derivative: Points) -> Array:
        """From a derivative by each mapped point to one by the parameters."""
        step = 1e-4
        matrices = self.matrix(parameters + step * np.vstack([np.zeros(self.count), np.eye(self.count)]))
        by_matrix = np.column_stack([derivative.T @ points, derivative.sum(axis=0)])
        return np.tensordot((matrices[1:] - matrices[0])[:, :-1], by_matrix, 2) / step


class DisplacementParametrisation:
    """One more displacement over the lattice of `axes`, or more of a quadratic that is there.

    The parameters weigh its eigenmodes of bending, the smoothest first; `modes` limits their number.
    `pixel` is in moving pixels.
    """

    def __init__(
        self,
        pair: Pair,
        axes: list[Array],
        start: Map,
        model: str,
        pixel: float,
        cells: int,
        modes: int | None,
    ) -> None:
        from scipy.linalg import eigh

        self._start, self._axes = start, axes
        low, high = np.array([(axis[0], axis[-1]) for axis in self._axes]).T
        high = np.maximum(high, low + 1)
        lengths = (high - low) * pair.fixed.geometry.spacing
        counts = np.maximum(np.round(cells * lengths / lengths.max()), 1).astype(int)
        earlier = [each for each in start.displacements if model == each.kind == "quadratic"]
        self._own = (
            earlier[-1] if earlier else new_displacement(model, low, high, (high - low) / counts, counts + 1)
        )
        if isinstance(self._own, BSpline):
            self._bases = [self._own.axis_basis(a, axis) for a, axis in enumerate(self._axes)]
            gram = reduce(np.kron, [basis.T @ basis / len(basis) for basis in self._bases[::-1]])
            # The spline's own energy is summed over cells of side 1.
            energy = self._own.penalty() * cells**4 / np.prod(self._own.counts - 3)
            penalty = STIFFNESS * energy + RIDGE * np.eye(len(gram)) / len(gram)
        else:
            self._bases = [self._own.basis(lattice(axes))]
            gram = self._bases[0].T @ self._bases[0] / len(self._bases[0])
            penalty = STIFFNESS * 4 * self._own.penalty()
        penalties, vectors = eigh(penalty, gram + penalty)
        self._penalties, self._modes = penalties[:modes, None], vectors[:, :modes] * pixel
        self.count = self._modes.shape[1] * len(low)

    def at_points(self, parameters: Array) -> Points:
        coefficients, n = self._coefficients(parameters), len(self._axes)
        if isinstance(self._own, BSpline):
            return along_axes(coefficients.T.reshape(n, *self._own.shape), self._bases).reshape(n, -1).T
        return self._bases[0] @ coefficients

    def pull_back(self, derivative: Points) -> Array:
        """From a derivative by each mapped point to one by the parameters."""
        if isinstance(self._own, BSpline):
            field = derivative.T.reshape(-1, *map(len, self._axes[::-1]))
            by_coefficient = along_axes(field, [basis.T for basis in self._bases]).reshape(len(field), -1).T
        else:
            by_coefficient = self._bases[0].T @ derivative
        return (self._modes.T @ by_coefficient).ravel()

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        """The cost of the displacement in squared pixels of misalignment, and its derivative."""
        slope = (self._penalties * parameters.reshape(len(self._penalties), -1)).ravel()
        return float(slope @ parameters), 2 * slope

    def displacements(self, parameters: Array) -> tuple[Displacement, ...]:
        coefficients = self._coefficients(parameters)
        if isinstance(self._own, BSpline):
            to_cells = self._own.frame[:-1, :-1] @ np.linalg.inv(self._start.matrix[:-1, :-1])
            in_cells = np.clip(coefficients @ to_cells.T, -MAX_COEFFICIENT, MAX_COEFFICIENT)
            coefficients = in_cells @ np.linalg.inv(to_cells).T
        others = [each for each in self._start.displacements if each is not self._own]
        return (*others, self._own.with_coefficients(self._own.coefficients + coefficients))

    def _coefficients(self, parameters: Array) -> Array:
        return self._modes @ parameters.reshape(-1, len(self._axes))
