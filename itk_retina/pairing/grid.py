"""The grid that both images of a result are resampled onto."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import SIDES, Array, Mask, PathLike, Points, SideName
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry, scaling_matrix
from itk_retina.images.image import Image, ImageLike
from itk_retina.images.resample import erode
from itk_retina.io.source import Source
from itk_retina.pairing.folder import write_pair
from itk_retina.pairing.request import Crop, PairRequest, checked_size
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.lattice import bounds, whole_box
from itk_retina.transforms.shrinking import footprint
from itk_retina.transforms.warp import warp
from itk_retina.warping import carried_image

if TYPE_CHECKING:
    from itk_retina.result import Result


class NoPair(InputError):
    """The result has no pair to give, since it failed or its images do not meet."""


class AlignedPair(NamedTuple):
    """Two images on one grid.

    Attributes:
        fixed, moving: their pixels, with their own channels and type, and zero outside their frames.
        valid: true where both show retina.
    """

    fixed: Array
    moving: Array
    valid: Mask


@dataclass(frozen=True, eq=False)
class PairGrid:
    """The grid of `Result.pair`, which carries labels and points too. `Result.pair_grid` gives one.

    Attributes:
        result, crop: what it was made from.
        geometry: its size and spacing, in the moving image's space for that crop and else in the fixed one's.
        to_fixed, to_moving: the transforms from its pixels to each image's. Each has an `inverse`.
    """

    result: "Result" = field(repr=False)
    crop: Crop
    geometry: Geometry
    to_fixed: Transform = field(repr=False)
    to_moving: Transform = field(repr=False)

    def pair(self) -> AlignedPair:
        """Both images, and where both show retina."""
        fields = [self.imaged_field(side) for side in SIDES]
        fixed, moving = side_by_side(self._own_pixels, SIDES)
        return AlignedPair(fixed, moving, fields[0] & fields[1])

    def warp(self, image: ImageLike, *, on: SideName, labels: bool = False) -> Any:
        """Resample an image that lies `on` the "fixed" or the "moving" one, as `Result.warp` does."""
        source, other, to_source = self._side(on)
        return carried_image(image, source, other, to_source, labels, self.geometry)

    def imaged_field(self, side: SideName) -> Mask:
        """The pixels that are made only from where the "fixed" or the "moving" image shows retina."""
        source, _, to_source = self._side(side)
        width = footprint(to_source, whole_box(self.geometry.size), source.geometry).max()
        inner = erode(self.result.imaged_field(side), int(width / 2) + 1)
        return _carried_mask(inner, to_source, self.geometry)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write the two images, valid.png and pair.json, and return their paths.

        An unchanged pair of the same images in `folder` is replaced, and anything else only with `overwrite`.
        """
        return write_pair(self, Path(folder), overwrite=overwrite)

    def _own_pixels(self, side: SideName) -> Array:
        source, _, to_source = self._side(side)
        return warp(source.image, to_source, self.geometry, labels=False).pixels

    def _side(self, side: SideName) -> tuple[Source, Source, Transform]:
        """Its image, the other one, and the transform to it."""
        fixed, moving = self.result.fixed, self.result.moving
        return (
            (fixed, moving, self.to_fixed)
            if checked_side(side) == "fixed"
            else (moving, fixed, self.to_moving)
        )


def checked_side(side: SideName) -> SideName:
    if not isinstance(side, str) or side not in SIDES:
        raise InputError(f'expected "fixed" or "moving" as the side, got {side!r}')
    return side


def check_flat(result: "Result") -> None:
    if result.map.ndim != 2:
        raise InputError(
            f"{result.fixed.name or 'the fixed image'}: is a volume, and only 2D images have a pair and an "
            "imaged field; use the registered image, or register a slice or a projection"
        )


def grid_of(result: "Result", request: PairRequest) -> PairGrid:
    check_flat(result)
    if result.status == "failed":
        raise NoPair("the registration failed, so it gives no aligned pair; see the result's reason")
    on_moving = request.crop == "moving"
    base = (result.moving if on_moving else result.fixed).geometry
    matrix, size = _fitted(_box(result, request.crop), base, request.size)
    to_base = Map(matrix)
    to_other = to_base.then(result.map.inverse if on_moving else result.map)
    to_fixed, to_moving = (to_other, to_base) if on_moving else (to_base, to_other)
    return PairGrid(result, request.crop, _within(base, matrix, size), to_fixed, to_moving)


def _box(result: "Result", crop: Crop) -> Points:
    """On the edges of whole pixels: the moving image's for that crop, and else the fixed one's."""
    frame = whole_box((result.moving if crop == "moving" else result.fixed).geometry.size)
    if crop in SIDES:
        return frame
    moving = result.imaged_field("moving")
    if crop == "union":
        points = np.vstack([frame, result.moving_to_fixed(_ends_of_lines(moving))])
    else:
        shared = result.imaged_field("fixed") & _carried_mask(moving, result.map, result.fixed.geometry)
        if not shared.any():
            raise NoPair('the two images show no retina in common, so they have no overlap; crop to "union"')
        points = _ends_of_lines(shared)
    low, high = bounds(points[np.isfinite(points).all(axis=1)])
    return np.array([np.floor(low + 0.5) - 0.5, np.ceil(high - 0.5) + 0.5])


def _ends_of_lines(mask: Mask) -> Points:
    """The first and the last pixel of each row and column."""
    ends = []
    for lines, order in ((mask, 1), (mask.T, -1)):
        (used,) = np.nonzero(lines.any(axis=1))
        for along in (lines.argmax(axis=1), lines.shape[1] - 1 - lines[:, ::-1].argmax(axis=1)):
            ends.append(np.column_stack([along[used], used])[:, ::order])
    return np.vstack(ends).astype(np.float64)


def _fitted(box: Points, base: Geometry, size: tuple[int, int] | None) -> tuple[Array, tuple[int, int]]:
    """The matrix from square pixels that hold the box in their middle to those of `base`, and their count."""
    shape = np.divide(base.spacing, min(base.spacing))
    extent = np.ptp(box, axis=0) * shape
    step = (extent / size).max() if size else 1.0
    size = size or checked_size(np.rint(extent).astype(int))
    return scaling_matrix(step / shape, box.mean(axis=0) - step / shape * np.subtract(size, 1) / 2), size


def _within(base: Geometry, matrix: Array, size: tuple[int, int]) -> Geometry:
    grid = Geometry.of_frame(base.pixels_to_physical @ matrix, list(size))
    return replace(
        grid, calibrated=base.calibrated, itk_grid=base.itk_grid and _within(base.itk_grid, matrix, size)
    )


def _carried_mask(mask: Mask, to_source: Transform, grid: Geometry) -> Mask:
    return warp(Image(mask, Geometry.of_pixels(mask.shape[::-1])), to_source, grid, labels=True).pixels
