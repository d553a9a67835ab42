"""The inverse of a transform that has none in closed form, by damped Newton steps."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.base import Transform
from itk_retina.transforms.chain import Chain
from itk_retina.transforms.lattice import bounds
from itk_retina.transforms.map import Map
from itk_retina.transforms.table import Table

TOLERANCE_PX = 1e-7
MAX_STEPS = 40
# Under row motion, a point that is not solved in this many steps is stuck at a jump.
STEPS_BEFORE_SEARCH = 6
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

    @property
    def row_frames(self) -> tuple[Array, ...]:
        return tuple(frame @ self.affine for frame in self.transform.row_frames)

    def tabulated(self, box: Points, step: float) -> Table:
        if self.is_smooth or not isinstance(self.transform, Map):
            return super().tabulated(box, step)
        rest, rows = self.transform.split_rows()
        return partial(
            rows.undone, rest.inverse.tabulated(box - bounds(rows.motion.coefficients)[::-1], step)
        )

    def __call__(self, targets: Points) -> Points:
        points = apply_matrix(self.affine, targets)
        if not self.is_smooth and isinstance(self.transform, Map):
            stuck = self._improve(points, targets, STEPS_BEFORE_SEARCH) > UNSOLVED_PX
            if stuck.any():
                rest, rows = self.transform.split_rows()
                found = rows.undone(lambda shifted: rest.inverse(shifted.T).T, targets[stuck].T).T
                points[stuck] = np.where(np.isfinite(found), found, points[stuck])
        points[self._improve(points, targets, MAX_STEPS) > UNSOLVED_PX] = np.nan
        return points

    def is_consistent(self) -> bool:
        """Each inverse within another would multiply the time a hundredfold, and `inverse` makes none."""
        return not _holds_inverse(self.transform)

    def _improve(self, points: Points, targets: Points, steps: int) -> Array:
        """Move the points in place, and give by how much each still misses."""
        transform = self.transform
        miss = targets - transform(points)
        damping = np.ones((len(points), 1))
        for _ in range(steps):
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
        return np.abs(miss).max(axis=1, initial=0)


def _holds_inverse(transform: Transform) -> bool:
    steps = transform.steps if isinstance(transform, Chain) else ()
    return isinstance(transform, Inverse) or any(map(_holds_inverse, steps))
