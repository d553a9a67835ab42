"""The protocol of every transform: call, inverse, Jacobian, chain and stored form."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.lattice import along_axes, bounds, hats, lattice, outline, whole_box
from itk_retina.transforms.stored import Stored
from itk_retina.transforms.table import Table, matrix_table, over_pixels, smooth_table

# What is smooth in a transform is evaluated this many pixels apart and interpolated in between.
LATTICE_STEP = 8
# The step of a Jacobian's finite differences.
DIFFERENCE_PX = 1e-3


@dataclass(frozen=True, eq=False)
class Transform(Stored, ABC):
    """A map from one image's pixels to another's: call it with (N, 2) or (N, 3) points as x, y[, z].

    A new kind is a frozen dataclass with a `kind`, `__call__` and `affine`. All else has a general form here,
    which a kind may replace by a closed one.

    Examples:
        >>> import numpy as np
        >>> from itk_retina.transforms import Map
        >>> double = Map(np.diag([2.0, 2.0, 1.0]))
        >>> double.then(double).inverse(np.array([[8.0, 4.0]])).tolist()
        [[2.0, 1.0]]
    """

    @abstractmethod
    def __call__(self, points: Points) -> Points: ...

    @property
    @abstractmethod
    def affine(self) -> Array:
        """The homogeneous matrix of an affine map that is near this one."""

    @property
    def nonlinear_parameters(self) -> int:
        """The degrees of freedom beyond those of `affine`; by default, all the stored numbers."""
        return sum(np.size(getattr(self, each.name)) for each in fields(self))

    @property
    def model(self) -> str:
        """What kind of map it is, as `Result.model` names it."""
        return self.kind

    @property
    def is_linear(self) -> bool:
        """Whether `affine` is all of it."""
        return not self.nonlinear_parameters

    @property
    def row_frames(self) -> tuple[Array, ...]:
        """For each `RowMotion` in it, the matrix from source pixels to about that motion's coordinates."""
        return ()

    @property
    def is_smooth(self) -> bool:
        """Whether a coarse lattice can stand for it. Row motion may jump from one row to the next."""
        return not self.row_frames

    @property
    def ndim(self) -> int:
        return len(self.affine) - 1

    @cached_property
    def scale(self) -> float:
        """Target pixels per source pixel, of `affine`."""
        return float(abs(np.linalg.det(self.affine)) ** (1 / self.ndim))

    @property
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self.affine) < 0)

    @property
    def inverse(self) -> "Transform":
        """The transform the other way. It gives NaN for a point that nothing maps to."""
        from itk_retina.transforms.inverse import Inverse

        return Inverse(self)

    def then(self, other: "Transform") -> "Transform":
        """This transform, and after it `other`."""
        from itk_retina.transforms.chain import chained

        return chained([self, other])

    def between(self, before: Array, after: Array) -> "Transform":
        """The matrix `before`, then this transform, then the matrix `after`."""
        from itk_retina.transforms.map import Map

        return Map(before).then(self).then(Map(after))

    def jacobian(self, points: Points) -> Array:
        """For each point, the matrix of derivatives: a row for each target coordinate."""
        shifted = points + DIFFERENCE_PX * np.vstack([np.zeros(self.ndim), np.eye(self.ndim)])[:, None]
        mapped = self(shifted.reshape(-1, self.ndim)).reshape(shifted.shape)
        return (mapped[1:] - mapped[0]).transpose(1, 2, 0) / DIFFERENCE_PX

    def area_change(self, points: Points) -> Array:
        """How much more than `affine` it enlarges areas at each point. At zero or below, it folds."""
        return np.linalg.det(self.jacobian(points)) / np.linalg.det(self.affine)

    def on_grid(self, size: Sequence[int], step: int = LATTICE_STEP) -> Array:
        """Where every pixel of a grid goes: one float32 image for each of x, y[, z].

        What is smooth in it is evaluated every `step` pixels at most, and interpolated linearly in between.
        """
        if not self.is_smooth:
            return over_pixels(self.tabulated(whole_box(size), step), np.zeros(2), size)
        counts = [min(count, 2) if self.is_linear else -(-(count - 1) // step) + 1 for count in size]
        axes = [np.linspace(0, length - 1, count) for length, count in zip(size, counts, strict=True)]
        coarse = self(lattice(axes)).T.reshape(self.ndim, *counts[::-1]).astype(np.float32)
        return along_axes(coarse, list(map(hats, size, counts)))

    def tabulated(self, box: Points, step: float) -> Table:
        """A quick stand-in for a 2D transform within a box; `step` is as for `on_grid`."""
        if not self.is_smooth:
            return lambda points: self(points.T.astype(np.float64)).T.astype(np.float32)
        return matrix_table(self.affine) if self.is_linear else smooth_table(self, self.affine, box, step)

    def or_affine(self, points: Points) -> Points:
        """The mapped points, by `affine` for those that an inverse has no answer for."""
        mapped = self(points)
        return np.where(np.isfinite(mapped), mapped, apply_matrix(self.affine, points))

    def box_around(self, box: Points) -> Points:
        """The box around where a 2D box goes."""
        return bounds(self.or_affine(outline(box)))
