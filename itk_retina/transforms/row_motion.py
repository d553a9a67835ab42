"""The displacement of a scanned image's rows by the eye's motion."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.bspline import cubic
from itk_retina.transforms.displacement import Displacement


@dataclass(frozen=True, eq=False)
class RowMotion(Displacement):
    """A cubic B-spline along the slow axis of a scan, which is constant beyond its first and last knot.

    Knot j lies where the second coordinate of `frame` is j. The first runs along the rows, and has no effect.
    """

    kind = "rows"

    @classmethod
    def over(cls, points: Points, slow: Array, knots: int) -> Self:
        """No displacement yet, with `knots` that span the points in the direction `slow`."""
        slow = slow / np.linalg.norm(slow)
        times = points @ slow
        step = np.ptp(times) / (knots - 1)
        frame = np.array([[slow[1], -slow[0], 0], [*slow, -times.min()], [0, 0, step]]) / step
        return cls(frame, np.zeros((knots, 2)))

    def times(self, points: Points) -> Array:
        """When each point was scanned, in knots."""
        return apply_matrix(self.frame, points)[:, 1]

    def taps(self, points: Points) -> tuple[Array, Array]:
        """The four knots that move each point, and their weights."""
        last = len(self.coefficients) - 1
        times = np.clip(np.nan_to_num(self.times(points)), -1, last + 1)[:, None]
        knots = np.floor(times) + np.arange(-1, 3)
        return np.clip(knots, 0, last).astype(np.intp), cubic(times - knots)

    def basis(self, points: Points) -> Array:
        knots, weights = self.taps(points)
        basis = np.zeros((len(points), len(self.coefficients)))
        np.add.at(basis, (np.arange(len(points))[:, None], knots), weights)
        return basis

    def _displace(self, points: Points) -> Points:
        knots, weights = self.taps(points)
        return np.einsum("pk,pkc->pc", weights, self.coefficients[knots])

    def penalty(self) -> Array:
        steps = np.diff(np.eye(len(self.coefficients)), 2, axis=0)
        return steps.T @ steps

    def is_consistent(self) -> bool:
        return self.frame.shape == (3, 3) and super().is_consistent()
