"""The inverse of a transform that has none in closed form, by damped Newton steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.base import Transform

TOLERANCE_PX = 1e-7
MAX_STEPS = 40
# A point that still misses by more than this has no inverse.
UNSOLVED_PX = 0.01


@dataclass(frozen=True, eq=False)
class Inverse(Transform):
    """The points that `transform` maps to the given ones; NaN where there is none."""

    kind = "inverse"
    transform: Transform

    @cached_property
    def affine(self) -> Array:
        return np.linalg.inv(self.transform.affine)

    @property
    def nonlinear_parameters(self) -> int:
        return self.transform.nonlinear_parameters

    @property
    def model(self) -> str:
        return self.transform.model

    @property
    def inverse(self) -> Transform:
        return self.transform

    def jacobian(self, points: Points) -> Array:
        return np.linalg.inv(self.transform.jacobian(self(points)))

    def __call__(self, targets: Points) -> Points:
        transform, points = self.transform, apply_matrix(self.affine, targets)
        miss = targets - transform(points)
        damping = np.ones((len(points), 1))
        for _ in range(MAX_STEPS):
            (unsolved,) = np.nonzero(np.abs(miss).max(axis=1, initial=0) > TOLERANCE_PX)
            if not len(unsolved):
                break
            jacobian = transform.jacobian(points[unsolved])
            jacobian[np.linalg.det(jacobian) == 0] = transform.affine[:-1, :-1]
            step = np.linalg.solve(jacobian, miss[unsolved, :, None])[..., 0]
            trial = points[unsolved] + damping[unsolved] * step
            left = targets[unsolved] - transform(trial)
            better = (left**2).sum(axis=1) < (miss[unsolved] ** 2).sum(axis=1)
            points[unsolved[better]], miss[unsolved[better]] = trial[better], left[better]
            damping[unsolved] = np.where(better[:, None], 1, damping[unsolved] / 2)
        points[np.abs(miss).max(axis=1, initial=0) > UNSOLVED_PX] = np.nan
        return points
