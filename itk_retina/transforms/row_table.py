"""A row motion by look-up, for every pixel of an image, and undone across its jumps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina._util.types import Array
from itk_retina.transforms.bspline import cubic
from itk_retina.transforms.row_motion import RowMotion

# The spline is looked up at the nearest of this many times to a knot: within 0.02 px in a jump of 50.
TABLE_TIMES = 1024
# The search for a point's time ends within this many knots. Past its first steps every other one bisects.
TIME_TOLERANCE = 1e-3
SECANT_STEPS, MAX_STEPS = 6, 48


@dataclass(frozen=True, eq=False)
class RowTable:
    """Times are in knots, as `RowMotion.times` gives them."""

    motion: RowMotion

    @cached_property
    def _table(self) -> Array:
        """A row of x over a row of y, from time -1 to one past the last knot."""
        padded = np.pad(self.motion.coefficients.T.astype(np.float32), ((0, 0), (2, 3)), "edge")
        weights = cubic(np.arange(TABLE_TIMES) / TABLE_TIMES - np.arange(-1, 3)[:, None]).astype(np.float32)
        return (sliding_window_view(padded, 4, axis=1).reshape(-1, 4) @ weights).reshape(2, -1)

    def at_times(self, times: Array) -> Array:
        """The displacement by look-up, with x and y along a new first axis."""
        with np.errstate(invalid="ignore"):  # NaN takes any entry
            places = (times * TABLE_TIMES + (TABLE_TIMES + 0.5)).astype(np.intp)
        return self._table.take(places, axis=1, mode="clip")

    def times_at(self, x: Array, y: Array) -> Array:
        """The times of coordinates that broadcast, in their own precision."""
        by_x, by_y, first = self.motion.frame[1].tolist()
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
        end, found = len(self.motion.coefficients), rest_inverse(targets)
        which, times = np.arange(targets.shape[1]), np.clip(self.times_at(*found), -1, end)
        early, late = np.full_like(times, -1), np.full_like(times, end)
        earlier_times, earlier_lags = times, None
        a_knot = np.linalg.inv(self.motion.frame)[:2, [1]].astype(found.dtype)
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
