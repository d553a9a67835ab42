"""The thin-plate spline (thesis 6.2)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix, scaling_matrix
from itk_retina.transforms.displacement import Displacement

# Its matrices grow with the square of the centres, so a small file could ask for hours. A fit has far fewer.
MAX_STORED_CENTRES = 5000


@dataclass(frozen=True, eq=False)
class ThinPlate(Displacement):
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

    def is_consistent(self) -> bool:
        sized = self.centres.shape == self.coefficients.shape and len(self.centres) <= MAX_STORED_CENTRES
        return sized and self.frame.shape == (3, 3) and super().is_consistent()
