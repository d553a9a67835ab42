"""How far off a map may be, at any point."""

from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array, Points

# Radii are written with this many significant digits.
DIGITS = 3
# A radius is written as at least this, and one that is read may be at most that.
LEAST_PX, MOST_PX = 1e-6, 1e15


@dataclass(frozen=True, eq=False)
class ErrorField:
    """The radius, in moving pixels, that holds the true match of a fixed pixel 19 times in 20.

    `radii` is an array, indexed `[z,] y, x`, on a lattice from the fixed pixel `low` to `high`. A radius is
    infinite where nothing supports the map, as it is outside the lattice. `Result.error_px` reads it.
    """

    low: Points
    high: Points
    radii: Array

    def __call__(self, points: Points) -> Array:
        """Infinite if the nearest node is, and otherwise interpolated linearly between the finite ones."""
        last = np.array(self.radii.shape[::-1]) - 1
        with np.errstate(over="ignore"):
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

    def is_consistent(self) -> bool:
        """Whether numbers that came from a file describe a field."""
        corners, known = np.array([*self.low, *self.high]), self.radii[self.radii != np.inf]
        return bool(
            len(self.low) == len(self.high) == self.radii.ndim
            and min(self.radii.shape, default=0) > 1
            and (np.abs(corners) < MOST_PX).all()
            and (self.high - self.low > LEAST_PX).all()
            and ((known >= 0) & (known < MOST_PX)).all()
        )


@dataclass(frozen=True)
class ErrorSummary:
    """The radii of `Result.error_px` over the part of the overlap where they are finite.

    Attributes:
        typical_error_px, worst_error_px: the median and the largest, in moving pixels, or None.
        typical_error_um, worst_error_um: the same in micrometres; None too if neither image has a scale.
        supported_fraction: that part, as a fraction of where the two frames overlap, surrounds included.
    """

    typical_error_px: float | None = None
    worst_error_px: float | None = None
    typical_error_um: float | None = None
    worst_error_um: float | None = None
    supported_fraction: float = 0.0

    @property
    def typical(self) -> str:
        """In words, with its units."""
        return _in_words(self.typical_error_px, self.typical_error_um)

    @property
    def worst(self) -> str:
        return _in_words(self.worst_error_px, self.worst_error_um)

    def __str__(self) -> str:
        if self.typical_error_px is None:
            return "unknown"
        part = f"{self.supported_fraction:.0%} of the overlap"
        return f"typically {self.typical}, at worst {self.worst}, over {part}"


def rounded_up(radii: Array, digits: int = DIGITS) -> Array:
    """To so many significant digits, so that a radius never holds less than it did."""
    finite = np.isfinite(radii)
    kept = np.where(finite, np.maximum(radii, LEAST_PX), 1).astype(np.float64)
    places = digits - 1 - np.floor(np.log10(kept))
    # Whole powers of ten are exact, so the result prints with no more digits than that.
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    return np.where(finite, np.ceil(kept * up / down - 1e-9) * down / up, np.inf)


def _in_words(pixels: float | None, micrometres: float | None) -> str:
    if pixels is None:
        return "unknown"
    short = rounded_up(np.array([pixels, micrometres or 0]), 2)
    return f"{short[0]:g} px" + (f" ({short[1]:g} \N{MICRO SIGN}m)" if micrometres else "")
