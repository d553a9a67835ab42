"""A smooth displacement that is linear in its coefficients, as a `Map` adds to its matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.transforms.stored import Stored, is_homogeneous

# Points evaluated at once, which bounds memory and keeps the basis in the cache.
CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Displacement(Stored, ABC):
    """``basis(points) @ coefficients``. `frame` maps pixels to the displacement's own coordinates."""

    frame: Array
    coefficients: Array

    @abstractmethod
    def basis(self, points: Points) -> Array:
        """A row for each point and a column for each coefficient."""

    @abstractmethod
    def penalty(self) -> Array:
        """The matrix P for which ``c @ P @ c`` is the bending energy, in its own coordinates."""

    def __call__(self, points: Points) -> Points:
        return in_chunks(self._displace, points)

    def _displace(self, points: Points) -> Points:
        return self.basis(points) @ self.coefficients

    def with_coefficients(self, coefficients: Array) -> Self:
        return replace(self, coefficients=coefficients)

    def is_consistent(self) -> bool:
        n = len(self.frame) - 1
        shaped = is_homogeneous(self.frame) and self.coefficients.shape[1:] == (n,)
        return shaped and self(np.zeros((1, n))).shape == (1, n)


def in_chunks(function: Callable[[Points], Points], points: Points) -> Points:
    """A function of points, for `CHUNK` of them at a time."""
    starts = range(0, max(len(points), 1), CHUNK)
    return np.concatenate([function(points[start : start + CHUNK]) for start in starts])
