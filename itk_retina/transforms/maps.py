"""A map between two images' pixels, with its inverse and its Jacobian."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.bends import Bend

LINEAR_MODELS = ("rigid", "similarity", "affine")
MODELS = (*LINEAR_MODELS, "quadratic", "tps", "bspline")

INVERSE_TOLERANCE_PX = 1e-7
INVERSE_STEPS = 40
# Bends are smooth enough to be evaluated this many pixels apart and interpolated in between.
LATTICE_STEP = 8


@dataclass(frozen=True, eq=False)
class Map:
    """Fixed pixels to moving pixels: the homogeneous `matrix`, plus the displacement of each bend."""

    matrix: Array
    bends: tuple[Bend, ...] = ()

    @classmethod
    def identity(cls, ndim: int = 2) -> Self:
        return cls(np.eye(ndim + 1))

    @property
    def ndim(self) -> int:
        return len(self.matrix) - 1

    @cached_property
    def scale(self) -> float:
        """Moving pixels per fixed pixel, of the linear part."""
        return float(abs(np.linalg.det(self.matrix)) ** (1 / self.ndim))

    def __call__(self, points: Points) -> Points:
        mapped = apply_matrix(self.matrix, points)
        for bend in self.bends:
            mapped += bend(points)
        return mapped

    def between(self, before: Array, after: Array) -> "Map":
        """The map that applies the matrix `before`, then this map, then the matrix `after`."""
        bends = tuple(
            replace(bend, frame=bend.frame @ before, coefficients=bend.coefficients @ after[:-1, :-1].T)
            for bend in self.bends
        )
        return Map(after @ self.matrix @ before, bends)

    def jacobian(self, points: Points) -> Array:
        """For each point, the matrix of derivatives: a row for each moving coordinate."""
        step = 1e-3
        shifted = points + step * np.vstack([np.zeros(self.ndim), np.eye(self.ndim)])[:, None]
        mapped = self(shifted.reshape(-1, self.ndim)).reshape(shifted.shape)
        return (mapped[1:] - mapped[0]).transpose(1, 2, 0) / step

    def area_change(self, points: Points) -> Array:
        """How much the bends enlarge areas at each point. At zero or below, the map folds."""
        return np.linalg.det(self.jacobian(points)) / np.linalg.det(self.matrix)

    def inverse(self, targets: Points) -> Points:
        """The fixed pixels that map to these moving ones, by damped Newton steps; NaN where there is none."""
        points = apply_matrix(np.linalg.inv(self.matrix), targets)
        if not self.bends:
            return points
        miss = targets - self(points)
        damping = np.ones((len(points), 1))
        for _ in range(INVERSE_STEPS):
            (unsolved,) = np.nonzero(np.abs(miss).max(axis=1, initial=0) > INVERSE_TOLERANCE_PX)
            if not len(unsolved):
                break
            jacobian = self.jacobian(points[unsolved])
            jacobian[np.linalg.det(jacobian) == 0] = self.matrix[:-1, :-1]
            step = np.linalg.solve(jacobian, miss[unsolved, :, None])[..., 0]
            trial = points[unsolved] + damping[unsolved] * step
            left = targets[unsolved] - self(trial)
            better = (left**2).sum(axis=1) < (miss[unsolved] ** 2).sum(axis=1)
            points[unsolved[better]], miss[unsolved[better]] = trial[better], left[better]
            damping[unsolved] = np.where(better[:, None], 1, damping[unsolved] / 2)
        points[np.abs(miss).max(axis=1, initial=0) > 0.01] = np.nan
        return points

    def on_grid(self, size: Sequence[int], step: int = LATTICE_STEP) -> Array:
        """Where every pixel of a grid goes: one float32 image for each of x, y[, z].

        The map is evaluated every `step` pixels at most, and interpolated linearly in between.
        """
        counts = [-(-(count - 1) // step) + 1 if self.bends else min(count, 2) for count in size]
        axes = [np.linspace(0, length - 1, count) for length, count in zip(size, counts, strict=True)]
        field = self(lattice(axes)).T.reshape(self.ndim, *counts[::-1]).astype(np.float32)
        return along_axes(field, list(map(hats, size, counts)))

    def to_dict(self) -> dict[str, Any]:
        return {"matrix": self.matrix.tolist(), "bends": [bend.to_dict() for bend in self.bends]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        matrix = np.array(stored["matrix"], dtype=np.float64)
        bends = tuple(Bend.from_dict(bend) for bend in stored["bends"])
        shapes = {matrix.shape, *(bend.frame.shape for bend in bends)}
        if shapes not in ({(3, 3)}, {(4, 4)}) or not np.isfinite([matrix, np.linalg.inv(matrix)]).all():
            raise ValueError("the map's matrix is not a finite 3 x 3 or 4 x 4 one")
        return cls(matrix, bends)


def lattice(axes: Sequence[Array]) -> Points:
    """All points with these x, y[, z] coordinates, x running fastest as it does through an image."""
    return np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1).reshape(-1, len(axes))


def spread(size: Sequence[int], count: int) -> Points:
    """A lattice of `count` points a side, from corner to corner of a grid."""
    return lattice([np.linspace(0, length - 1, count) for length in size])


def hats(length: int, count: int) -> Array:
    """The matrix that interpolates `length` values linearly from `count` with the same first and last."""
    distances = np.abs(np.linspace(0, count - 1, length)[:, None] - np.arange(count))
    return np.maximum(1 - distances, 0).astype(np.float32)


def along_axes(field: Array, matrices: Sequence[Array]) -> Array:
    """Multiply the last axes of `field` by one matrix each, given in the order x, y[, z]."""
    field = field @ matrices[0].T
    for axis, matrix in enumerate(matrices[1:], start=1):
        outer, inner = field.shape[: -axis - 1], field.shape[-axis:]
        field = (matrix @ field.reshape(*outer, matrix.shape[1], -1)).reshape(*outer, len(matrix), *inner)
    return field
