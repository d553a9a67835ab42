"""The map from a frame to another, as one vector: affine, quadratic, and a motion of the rows."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.pyramid import Level
from itk_retina.transforms import Displacement, Map, Quadratic, RowMotion
from itk_retina.transforms.lattice import whole_box

AFFINE, QUADRATIC, ROWS = slice(0, 3), slice(3, 6), slice(6, None)
# Each term's powers of x and y, which run from -1 to 1 over the frame. The rows' knots follow these.
X_POWERS, Y_POWERS = np.array([1, 0, 0, 2, 1, 0]), np.array([0, 1, 0, 0, 1, 2])


@dataclass(frozen=True, eq=False)
class Motion:
    """Its `coefficients` have a row for each term, and a column for each of x and y in the other frame."""

    size: tuple[int, ...]
    knots: int

    @cached_property
    def _quadratic(self) -> Quadratic:
        return Quadratic.over(*whole_box(self.size))

    @cached_property
    def _rows(self) -> RowMotion:
        return RowMotion.over(whole_box(self.size), np.array([0.0, 1.0]), self.knots)

    @cached_property
    def x_powers(self) -> Array:
        return np.pad(X_POWERS, (0, self.knots))

    @cached_property
    def knot_rows(self) -> Array:
        return np.linspace(-0.5, self.size[1] - 0.5, self.knots)

    def of_matrix(self, matrix: Array) -> Array:
        coefficients = np.zeros((len(self.x_powers), 2))
        coefficients[AFFINE] = (matrix @ np.linalg.inv(self._quadratic.frame))[:2].T
        return coefficients

    def matrix(self, coefficients: Array) -> Array:
        return np.vstack([coefficients[AFFINE].T, [0, 0, 1]]) @ self._quadratic.frame

    def map(self, coefficients: Array) -> Map:
        parts: list[tuple[Displacement, slice]] = [(self._quadratic, QUADRATIC), (self._rows, ROWS)]
        used = (
            each.with_coefficients(coefficients[at].round(3)) for each, at in parts if coefficients[at].any()
        )
        return Map(self.matrix(coefficients), tuple(used))

    def speeds(self, coefficients: Array) -> Array:
        """From each knot to the next, in pixels a row."""
        return np.linalg.norm(np.diff(coefficients[ROWS], axis=0), axis=1) / np.diff(self.knot_rows)

    def basis(self, points: Points) -> Array:
        """A row for each point, and a column for each term."""
        x = apply_matrix(self._quadratic.frame, points)[:, :1]
        return self._down(points[:, 1]) * x**self.x_powers

    def on(self, level: Level) -> tuple[Array, Array]:
        """Each term is a function of y times a power of x: the former by row, and the powers by column."""
        return _factors(self, level.size)

    def coordinates(self, coefficients: Array, level: Level) -> Array:
        """Where each pixel of a level lies on the other frame's, as one image for each of x and y."""
        down, across = self.on(level)
        scale, origin = np.diag(level.to_full)[:2], level.to_full[:2, 2]
        by_power = coefficients.T[..., None] * (self.x_powers[:, None] == np.arange(3))
        polynomials = down @ by_power
        polynomials[..., 0] -= origin[:, None]
        return (polynomials / scale[:, None, None]).astype(np.float32) @ across

    def _down(self, y: Array) -> Array:
        points = np.column_stack([0 * y, y])
        return np.hstack(
            [apply_matrix(self._quadratic.frame, points)[:, 1:] ** Y_POWERS, self._rows.basis(points)]
        )


motion_of = lru_cache(maxsize=4)(Motion)


@lru_cache(maxsize=16)
def _factors(motion: Motion, size: tuple[int, ...]) -> tuple[Array, Array]:
    x, y = ((np.arange(count) + 0.5) / count for count in size)
    across = (2 * x - 1) ** np.arange(3)[:, None]
    return motion._down(y * motion.size[1] - 0.5), across.astype(np.float32)
