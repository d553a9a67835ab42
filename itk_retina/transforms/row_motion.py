"""The displacement of a scanned image's rows by the eye's motion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.bspline import cubic
from itk_retina.transforms.displacement import Displacement

# The spline is looked up at the nearest of this many times to a knot: within 0.02 px in a jump of 50.
TABLE_TIMES = 1024
# The search for a point's time ends within this many knots. Past its first steps every other one bisects.
TIME_TOLERANCE = 1e-3
SECANT_STEPS, MAX_STEPS = 6, 48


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

    @cached_property
    def _table(self) -> Array:
        """A row of x over a row of y, from time -1 to one past the last knot."""
        padded = np.pad(self.coefficients.T.astype(np.float32), ((0, 0), (2, 3)), "edge")
        weights = cubic(np.arange(TABLE_TIMES) / TABLE_TIMES - np.arange(-1, 3)[:, None]).astype(np.float32)
        return (sliding_window_view(padded, 4, axis=1).reshape(-1, 4) @ weights).reshape(2, -1)

    def at_times(self, times: Array) -> Array:
        """The displacement by look-up, with x and y along a new first axis."""
        with np.errstate(invalid="ignore"):  # NaN takes any entry
            places = (times * TABLE_TIMES + (TABLE_TIMES + 0.5)).astype(np.intp)
        return self._table.take(places, axis=1, mode="clip")

    def times_at(self, x: Array, y: Array) -> Array:
        """`times` for coordinates that broadcast, in their own precision."""
        by_x, by_y, first = self.frame[1].tolist()
        return by_x * x + (by_y * y + first)

    def on_grid(self, size: Sequence[int]) -> Array:
        """The displacement of every pixel of a grid: one float32 image for each of x and y."""
        x, y = (np.arange(count, dtype=np.float32) for count in size)
        return self.at_times(self.times_at(x, y[:, None]))

    def undone(self, rest_inverse: Callable[[Array], Array], targets: Array) -> Array:
        """The points that a map plus this motion takes to `targets`, given the inverse of that map alone.

        Points are a row of x over a row of y. Each has one unknown, the time at which it was scanned. Secant
        steps within a bracket find it across any jump.
        """
        end, found = len(self.coefficients), rest_inverse(targets)
        which, times = np.arange(targets.shape[1]), np.clip(self.times_at(*found), -1, end)
        early, late = np.full_like(times, -1), np.full_like(times, end)
        earlier_times, earlier_lags = times, None
        a_knot = np.linalg.inv(self.frame)[:2, [1]].astype(found.dtype)
        for step in range(MAX_STEPS):
            points = rest_inverse(targets.take(which, axis=1) - self.at_times(times))
            lags = np.clip(self.times_at(*points), -1, end) - times
            # Within a jump the least lag is a long way along the rows, so each point is put on its row.
            found[0, which], found[1, which] = points - a_knot * lags
            early, late = np.where(lags > 0, times, early), np.where(lags > 0, late, times)
            (left,) = np.nonzero(np.minimum(np.abs(lags), late - early) > TIME_TOLERANCE)
            if not len(left):
                break
            with np.errstate(all="ignore"):
                slopes = -1 if earlier_lags is None else (lags - earlier_lags) / (times - earlier_times)
                secant = times - lags / slopes
            trusted = (secant >= early) & (secant <= late) & (step < SECANT_STEPS or step % 2 == 1)
            earlier_times, earlier_lags = times[left], lags[left]
            times = np.where(trusted, secant, (early + late) / 2)[left]
            which, early, late = which[left], early[left], late[left]
        return found

    def penalty(self) -> Array:
        steps = np.diff(np.eye(len(self.coefficients)), 2, axis=0)
        return steps.T @ steps

    def is_consistent(self) -> bool:
        return self.frame.shape == (3, 3) and np.linalg.det(self.frame) != 0 and super().is_consistent()
