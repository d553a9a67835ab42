"""Smooth displacements that are linear in their coefficients: quadratic, thin-plate spline and B-spline."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, Self

import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.images.geometry import apply_matrix, scaling_matrix

# Points evaluated at once, which bounds memory and keeps the basis in the cache.
CHUNK = 4096
# A quadratic levels off within this share of its box's half-width beyond the box.
LEVELLING = 0.5


@dataclass(frozen=True, eq=False)
class Bend(ABC):
    """A displacement ``basis(points) @ coefficients``. `frame` maps pixels to the bend's own coordinates."""

    kind: ClassVar[str]
    frame: Array
    coefficients: Array

    @abstractmethod
    def basis(self, points: Points) -> Array:
        """A row for each point and a column for each coefficient."""

    @abstractmethod
    def penalty(self) -> Array:
        """The matrix P for which ``c @ P @ c`` is the bending energy, in the bend's own coordinates."""

    def __call__(self, points: Points) -> Points:
        chunks = np.split(points, range(CHUNK, len(points), CHUNK))
        return np.concatenate([self._displace(chunk) for chunk in chunks])

    def _displace(self, points: Points) -> Points:
        return self.basis(points) @ self.coefficients

    def with_coefficients(self, coefficients: Array) -> Self:
        return replace(self, coefficients=coefficients)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind} | {
            f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)
        }

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Bend":
        kind: Any = {kind.kind: kind for kind in (Quadratic, ThinPlate, BSpline)}[stored["kind"]]
        bend: Bend = kind(**{f.name: np.array(stored[f.name], dtype=np.float64) for f in fields(kind)})
        n = len(bend.frame) - 1
        finite = all(np.isfinite(getattr(bend, f.name)).all() for f in fields(bend))
        if not finite or bend.frame.shape != (n + 1, n + 1) or bend(np.zeros((1, n))).shape != (1, n):
            raise ValueError("a bend's numbers do not fit together")
        return bend


@dataclass(frozen=True, eq=False)
class Quadratic(Bend):
    """Second-order terms, which model the curve of the eye inside a box and level off outside it."""

    kind = "quadratic"

    @classmethod
    def over(cls, low: Points, high: Points) -> Self:
        """No displacement yet, over the box between two corners."""
        n, half = len(low), (high - low) / 2
        return cls(scaling_matrix(1 / half, -(low + half) / half), np.zeros((n * (n + 1) // 2, n)))

    def basis(self, points: Points) -> Array:
        u = apply_matrix(self.frame, points)
        inside = np.clip(u, -1, 1)
        u = inside + LEVELLING * np.tanh((u - inside) / LEVELLING)
        first, second = np.triu_indices(u.shape[1])
        return u[:, first] * u[:, second]

    def penalty(self) -> Array:
        first, second = np.triu_indices(len(self.frame) - 1)
        return np.diag(np.where(first == second, 4.0, 2.0) * 2 ** (len(self.frame) - 1))


@dataclass(frozen=True, eq=False)
class ThinPlate(Bend):
    """The thin-plate spline's non-linear part, with the kernel r^2 log r (thesis 6.2). It is 2D."""

    kind = "tps"
    centres: Array

    @classmethod
    def through(cls, centres: Points) -> Self:
        """No displacement yet, with its centres at these pixels."""
        half = max(np.ptp(centres, axis=0).max() / 2, 1)
        frame = scaling_matrix([1 / half] * 2, -centres.mean(axis=0) / half)
        return cls(frame, np.zeros_like(centres, dtype=np.float64), apply_matrix(frame, centres))

    @cached_property
    def _projector(self) -> Array:
        """Enforces the side conditions, under which the spline grows no faster than log r."""
        linear = np.column_stack([np.ones(len(self.centres)), self.centres])
        return np.eye(len(linear)) - linear @ np.linalg.pinv(linear)

    def _kernel(self, u: Points) -> Array:
        squared = (u[:, :1] - self.centres[:, 0]) ** 2 + (u[:, 1:] - self.centres[:, 1]) ** 2
        return 0.5 * squared * np.log(squared + 1e-300)

    def basis(self, points: Points) -> Array:
        return self._kernel(apply_matrix(self.frame, points)) @ self._projector

    def _displace(self, points: Points) -> Points:
        return self._kernel(apply_matrix(self.frame, points)) @ (self._projector @ self.coefficients)

    def penalty(self) -> Array:
        # The second term pins the three directions that the projector ignores.
        energy = self._projector @ self._kernel(self.centres) @ self._projector
        return 8 * np.pi * energy + np.eye(len(energy)) - self._projector


@dataclass(frozen=True, eq=False)
class BSpline(Bend):
    """A cubic B-spline that fades to nothing beyond its grid.

    Control point (i, j[, k]) lies at those coordinates of `frame`. `counts` runs x, y[, z], and x runs
    fastest through the coefficients, as in ITK.
    """

    kind = "bspline"
    counts: Array

    @classmethod
    def over(cls, low: Points, high: Points, step: float | Array) -> Self:
        """No displacement yet, with control points `step` pixels apart that cover a box."""
        cells = np.maximum(np.ceil((high - low) / step - 1e-9), 1)
        first = (low + high - cells * step) / 2 - step
        frame = scaling_matrix(np.ones(len(low)) / step, -first / step)
        return cls(frame, np.zeros((int(np.prod(cells + 3)), len(low))), cells + 3)

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid's size in NumPy's order."""
        return tuple(int(count) for count in self.counts[::-1])

    def axis_basis(self, axis: int, pixels: Array) -> Array:
        """The basis along one axis, for an upright grid: the whole basis is their tensor product."""
        u = pixels * self.frame[axis, axis] + self.frame[axis, -1]
        return cubic(u[:, None] - np.arange(self.counts[axis]))

    def basis(self, points: Points) -> Array:
        u = apply_matrix(self.frame, points)
        axes = [cubic(u[:, [axis]] - np.arange(count)) for axis, count in enumerate(self.counts)]
        return reduce(lambda fast, slow: (slow[:, :, None] * fast[:, None]).reshape(len(u), -1), axes)

    def _displace(self, points: Points) -> Points:
        u = apply_matrix(self.frame, points).T
        first = np.floor(np.clip(np.nan_to_num(u), -3, self.counts[:, None] + 2)) - 1
        knots = first[:, None] + np.arange(4)[:, None]
        kept = np.clip(knots, 0, self.counts[:, None, None] - 1)
        weights = cubic(u[:, None] - knots) * (kept == knots)
        offsets = (kept * np.cumprod([1, *self.counts[:-1]])[:, None, None]).astype(np.intp)
        weight, index = weights[0], offsets[0]
        for axis in range(1, len(u)):
            weight = (weights[axis][:, None] * weight).reshape(4 * len(weight), -1)
            index = (offsets[axis][:, None] + index).reshape(weight.shape)
        grid = self.coefficients.reshape(np.prod(self.shape), len(u))
        return np.column_stack([np.einsum("kp,kp->p", weight, column[index]) for column in grid.T])

    def penalty(self) -> Array:
        """By second differences of the coefficients, which is close to the integral for a smooth spline."""
        total: Any = 0
        for axes in itertools.product(range(len(self.shape)), repeat=2):
            steps = [
                np.diff(np.eye(count), axes.count(axis), axis=0) for axis, count in enumerate(self.shape)
            ]
            squares: list[Any] = [step.T @ step for step in steps]
            total = total + reduce(np.kron, squares)
        return total


def cubic(t: Array) -> Array:
    """The centred cubic B-spline."""
    outer = np.maximum(2 - np.abs(t), 0)
    inner = np.maximum(outer - 1, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6
