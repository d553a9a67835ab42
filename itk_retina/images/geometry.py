"""Where an image's pixels lie in physical space. The one place that converts between the two."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.images.scale import is_scale


@dataclass(frozen=True)
class Geometry:
    """A pixel grid as ITK describes it. Every tuple runs x, y[, z].

    Attributes:
        size, spacing, origin: the count of pixels, their distance apart, and the first one's position.
        direction: the matrix whose columns are the axes, row by row.
        calibrated: whether the spacing is millimetres in the patient, and no stand-in or print resolution.
        volume: for a 2D image that came as the one slice of a volume, that volume's grid.
        picture: whether it is that of a picture or an array, which has no place in physical space.
        itk_grid: where ITK's readers put the same pixels, if elsewhere. See `in_itk`.
    """

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    direction: tuple[float, ...]
    calibrated: bool = False
    volume: "Geometry | None" = None
    picture: bool = field(default=False, compare=False)
    itk_grid: "Geometry | None" = field(default=None, compare=False)

    def __post_init__(self) -> None:
        # ITK's wrappers refuse whole numbers in a matrix, and most of NumPy's scalars anywhere.
        for name, kind in (("size", int), ("spacing", float), ("origin", float), ("direction", float)):
            object.__setattr__(self, name, tuple(map(kind, getattr(self, name))))

    @classmethod
    def of_pixels(cls, size: tuple[int, ...], spacing_mm: tuple[float, ...] | None = None) -> Self:
        """An upright grid at the origin, one unit a pixel unless the spacing is known."""
        n = len(size)
        direction = tuple(np.eye(n).ravel().tolist())
        return cls(tuple(size), spacing_mm or (1.0,) * n, (0.0,) * n, direction, spacing_mm is not None)

    @classmethod
    def of_grid(
        cls,
        size: tuple[int, ...],
        spacing: tuple[float, ...],
        origin: tuple[float, ...],
        direction: tuple[float, ...],
    ) -> Self:
        """The geometry of an ITK image, where a volume of one slice becomes a 2D image."""
        whole = cls(size, spacing, origin, direction, is_scale(spacing))
        if len(size) != 3 or 1 not in size:
            return whole
        axes = whole.plane_axes
        in_plane = np.reshape(direction, (3, 3))[:2, axes]
        # An oblique slice has no place in the x, y plane: it gets an upright frame of its own.
        axial = np.allclose(in_plane.T @ in_plane, np.eye(2), atol=1e-6)
        return cls(
            tuple(size[axis] for axis in axes),
            tuple(spacing[axis] for axis in axes),
            origin[:2] if axial else (0.0, 0.0),
            tuple((in_plane if axial else np.eye(2)).ravel().tolist()),
            is_scale([spacing[axis] for axis in axes]),
            whole,
        )

    @classmethod
    def of_frame(cls, frame: Array, size: list[int]) -> Self:
        """The grid whose `pixels_to_physical` is this matrix."""
        spacing = np.linalg.norm(frame[:-1, :-1], axis=0)
        direction = (frame[:-1, :-1] / spacing).ravel()
        return cls(
            tuple(size), tuple(spacing.tolist()), tuple(frame[:-1, -1].tolist()), tuple(direction.tolist())
        )

    def in_millimetres(self, units_mm: Sequence[float]) -> "Geometry":
        """The grid of a file that ITK read with no regard to its unit along each physical axis."""
        whole = self.volume or self
        scaled = self.of_frame(scaling_matrix(units_mm) @ whole.pixels_to_physical, list(whole.size))
        true = self.of_grid(scaled.size, scaled.spacing, scaled.origin, scaled.direction)
        return replace(true, itk_grid=self)

    @property
    def in_itk(self) -> "Geometry":
        """The grid as SimpleITK, elastix and Slicer have it: the space of all that we exchange with them.

        They take a picture's print resolution for spacing, and ignore its EXIF orientation, ImageJ's and
        OME's calibration, and the units of NRRD and MetaImage.
        """
        return self.itk_grid or self

    @property
    def without_unit(self) -> "Geometry":
        """The grid if its file had stated no unit. A picture keeps the shape of its pixels."""
        if not self.picture:
            return self.in_itk
        return replace(
            self, spacing=tuple(step / min(self.spacing) for step in self.spacing), calibrated=False
        )

    @property
    def is_plain(self) -> bool:
        """Whether physical positions are pixels."""
        return np.array_equal(self.pixels_to_physical, np.eye(self.ndim + 1))

    @property
    def ndim(self) -> int:
        return len(self.size)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size in NumPy's order."""
        return self.size[::-1]

    @property
    def plane_axes(self) -> list[int]:
        """Of a volume of one slice, the two axes that span the slice."""
        thin = max(axis for axis, count in enumerate(self.size) if count == 1)
        return [axis for axis in range(3) if axis != thin]

    @property
    def pixels_to_physical(self) -> Array:
        """The homogeneous matrix from pixel coordinates to physical ones."""
        matrix = np.eye(self.ndim + 1)
        matrix[:-1, :-1] = np.reshape(self.direction, (self.ndim, self.ndim)) * self.spacing
        matrix[:-1, -1] = self.origin
        return matrix

    @property
    def physical_to_pixels(self) -> Array:
        return np.linalg.inv(self.pixels_to_physical)

    def to_physical(self, pixels: Points) -> Points:
        """The physical positions of (N, ndim) pixels."""
        return apply_matrix(self.pixels_to_physical, pixels)

    def to_pixels(self, physical: Points) -> Points:
        """The inverse of `to_physical`."""
        return apply_matrix(self.physical_to_pixels, physical)

    def contains(self, pixels: Points, margin_px: float = 0.0) -> Mask:
        """Which of (N, ndim) pixels lie on the grid, or within a margin of its outer edge."""
        beyond = np.abs(pixels - np.subtract(self.size, 1) / 2) - np.divide(self.size, 2)
        return np.asarray((beyond <= margin_px).all(axis=1))

    def is_consistent(self) -> bool:
        """Whether numbers that came from a file describe a grid."""
        n = self.ndim
        lengths = len(self.spacing), len(self.origin), len(self.direction)
        if n not in (2, 3) or min(self.size) < 1 or lengths != (n, n, n * n):
            return False
        finite = np.isfinite(self.pixels_to_physical).all() and np.isfinite(self.physical_to_pixels).all()
        others = filter(None, (self.volume, self.itk_grid))
        return bool(finite) and self.in_itk.size == self.size and all(each.is_consistent() for each in others)


def apply_matrix(matrix: Array, points: Points) -> Points:
    """Map points by a homogeneous affine matrix."""
    return np.asarray(points, dtype=np.float64) @ matrix[:-1, :-1].T + matrix[:-1, -1]


def scaling_matrix(factors: Any, offset: Any = 0.0) -> Array:
    """The homogeneous matrix of ``x * factors + offset``, one factor an axis."""
    matrix = np.zeros((len(factors) + 1,) * 2)
    matrix.flat[:: len(matrix) + 1] = [*factors, 1.0]
    matrix[:-1, -1] = offset
    return matrix
