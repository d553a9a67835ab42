"""The scenes of a result: its two images, or the three middle slices of its volumes."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import Geometry, apply_matrix
from itk_retina.images.image import Image
from itk_retina.report.pictures import colours
from itk_retina.report.scene import Scene, Side, agreeing_places, centred
from itk_retina.transforms import Map
from itk_retina.transforms.lattice import lattice

if TYPE_CHECKING:
    from itk_retina.result import Result


def method_of(result: "Result") -> str:
    """The method's name without its options, which can hold paths."""
    return str(result.settings.get("method") or "several").partition(":")[0]


def scenes_of(result: "Result") -> list[Scene]:
    before = centred(result.fixed.geometry, result.moving.geometry)
    if result.map.ndim == 3:
        return [_slice(result, before, axes) for axes in itertools.combinations(range(3), 2)]
    matched = agreeing_places(result.verdict)
    fixed = Side(result.fixed.image, result.fixed.retinal, matched)
    moving = Side(result.moving.image, result.moving.retinal, np.nan_to_num(result.fixed_to_moving(matched)))
    side_by_side(lambda side: side.whole, (fixed, moving))  # both are kept, so this halves the wait
    return [Scene(fixed, moving, result.map, moving, before)]


def _slice(result: "Result", before: Array, physical_axes: tuple[int, ...]) -> Scene:
    """The fixed volume's middle slice that lies nearest to two physical axes, with z upwards."""
    geometry = result.fixed.geometry
    direction = np.reshape(geometry.direction, (3, 3))
    nearest = max(
        itertools.permutations(range(3)), key=lambda order: np.abs(direction[range(3), order]).sum()
    )
    axes = [nearest[physical] for physical in physical_axes]
    to_volume = np.zeros((4, 3))
    to_volume[:, 2] = *(np.array(geometry.size) // 2), 1
    for column, (physical, axis) in enumerate(zip(physical_axes, axes, strict=True)):
        backwards = (direction[physical, axis] < 0) != (physical == 2)
        to_volume[axis, [column, 2]] = (-1, geometry.size[axis] - 1) if backwards else (1, 0)
    size = tuple(geometry.size[axis] for axis in axes)
    plane = Geometry.of_pixels(size, tuple(geometry.spacing[axis] for axis in axes))
    points = apply_matrix(to_volume, lattice([np.arange(count) for count in size]))

    def side(volume: Image, voxels: Points) -> Side:
        values = _interpolated(volume, voxels)
        return Side(Image(values.reshape(plane.shape + values.shape[1:]), plane), retinal=False, sliced=True)

    return Scene(
        side(result.fixed.image, points),
        side(result.moving.image, result.map(points)),
        Map.identity(),
        side(result.moving.image, apply_matrix(before, points)),
        np.eye(3),
        "\N{EN DASH}".join("xyz"[physical] for physical in physical_axes),
        to_volume,
    )


def _interpolated(volume: Image, points: Points) -> Array:
    """Trilinear values, and NaN outside. A slice is not worth the half second that SciPy takes to load."""
    pixels, last = colours(volume), np.subtract(volume.geometry.size, 1)
    inside = np.clip(points, 0, last)
    low = inside.astype(int)
    values = np.zeros((*pixels.shape[3:], len(points)))
    with np.errstate(invalid="ignore"):
        for corner in itertools.product((0, 1), repeat=3):
            weights = np.where(corner, inside - low, 1 - inside + low).prod(axis=1)
            values += weights * pixels[tuple(np.minimum(low + corner, last).T[::-1])].T
    values[..., (np.abs(points - inside) > 0.5).any(axis=1)] = np.nan
    return values.T
