"""How far off a map may be, at any point."""

from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array, Points


@dataclass(frozen=True, eq=False)
class ErrorField:
    """The radius, in moving pixels, that holds the true match of a fixed pixel 19 times in 20.

    `radii` is an array, indexed `[z,] y, x`, on a lattice from the fixed pixel `low` to `high`. A radius is
    infinite where nothing supports the map, as it is outside the lattice.
    """

    low: Points
    high: Points
    radii: Array

    def __call__(self, points: Points) -> Array:
        """Infinite if the nearest node is, and otherwise interpolated linearly between the finite ones."""
        last = np.array(self.radii.shape[::-1]) - 1
        at = np.nan_to_num((points - self.low) / (self.high - self.low) * last, nan=-1)
        inside, at = ((at >= -0.5) & (at <= last + 0.5)).all(axis=1), np.clip(at, 0, last)
        first = np.minimum(at.astype(np.intp), last - 1)
        total, weight = np.zeros((2, len(points)))
        for corner in np.ndindex(*[2] * len(last)):
            radii = self.radii[*(first + corner).T[::-1]]
            share = np.prod(1 - np.abs(at - first - corner), axis=1) * np.isfinite(radii)
            total += share * np.nan_to_num(radii, posinf=0)
            weight += share
        inside &= np.isfinite(self.radii[*np.rint(at).astype(np.intp).T[::-1]])
        return np.divide(total, weight, out=np.full(len(points), np.inf), where=inside)
