"""Where an image, such as a mask or a label map, lies on another that was registered."""

from dataclasses import replace

import numpy as np

from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry, apply_matrix, scaling_matrix
from itk_retina.images.image import Image

# Two grids whose corners are this near, in pixels, are one. Headers round their numbers.
SAME_PX = 0.01


def lying_on(image: Image, own: Geometry, called: str, other: str, advice: str) -> tuple[Image, Array]:
    """The image, and the matrix from the pixels of the grid `own` to its pixels.

    A picture or an array lies on that grid pixel for pixel, and any other image where its geometry puts it.
    In messages, `called` names the image and `other` the grid, and `advice` is for a size that does not fit.
    """
    if own.ndim == 3 and image.geometry.volume:  # a segmentation that is cropped to one slice
        image = _as_volume(image)
    grid = image.geometry
    matrix = _matrix(grid, own, image.segmentation) if grid.ndim == own.ndim else None
    if matrix is None:
        raise InputError(f"{called}: is {size_of(grid)} pixels, but {other} is {size_of(own)}; {advice}")
    if not np.isfinite(matrix).all():
        raise InputError(f"{called}: is a slice that is tilted against {other}; resample it onto that image")
    corners = apply_matrix(matrix, _corners(own))
    if (corners.max(axis=0) < -0.5).any() or (corners.min(axis=0) > np.subtract(grid.size, 0.5)).any():
        raise InputError(
            f"{called}: lies wholly outside {other}; give it that image's origin, spacing and direction"
        )
    return image, np.eye(own.ndim + 1) if _is_identity(matrix, own) else matrix


def size_of(grid: Geometry) -> str:
    return " x ".join(map(str, grid.size))


def is_same_grid(first: Geometry, second: Geometry) -> bool:
    """In the space that ITK gives them."""
    if first.size != second.size:
        return False
    return _is_identity(first.in_itk.physical_to_pixels @ second.in_itk.pixels_to_physical, second)


def _matrix(grid: Geometry, own: Geometry, cropped: bool) -> Array | None:
    """None if only the same size could place it. One that is `cropped` may be so at the origin too."""
    identity = np.eye(own.ndim + 1) if grid.size == own.size else None
    # ITK may have read the other from this very picture, and then it has not been turned upright.
    if grid.picture and (own.picture or own.is_plain or not grid.itk_grid):
        return identity
    physical = _through_space(grid, own)
    spanning = _spanning(grid.in_itk, own.in_itk)
    if spanning is not None and _is_identity(np.linalg.inv(spanning) @ physical, own):
        return spanning
    if (grid.picture or grid.is_plain) and not (cropped and identity is None):  # it was given no geometry
        return identity
    # A picture has no physical size, so one that another program gave it says nothing of where it lies.
    rescaled = not np.allclose(np.linalg.norm(physical[:-1, :-1], axis=0), 1, rtol=1e-3)
    if spanning is not None and rescaled and (_is_unscaled(own) or _is_unscaled(grid)):
        return spanning
    return physical


def _through_space(grid: Geometry, own: Geometry) -> Array:
    """By ITK's physical space, or by another in which the pixels' sizes are more alike.

    That is true millimetres, or one unit a pixel, as ITK has many a DICOM photograph whose spacing we know.
    """
    spaces = [(grid.in_itk, own.in_itk), *[(grid, own)] * (grid.calibrated and own.calibrated)]
    if own.calibrated and own.ndim == 2 and not own.volume and not any(own.origin):
        per_pixel = own.in_itk.pixels_to_physical @ scaling_matrix(1 / np.array(own.in_itk.spacing))
        per_pixel[:-1, -1] /= np.abs(np.reshape(own.in_itk.direction, (2, 2))) @ own.in_itk.spacing
        spaces.append((grid.in_itk, Geometry.of_frame(per_pixel, list(own.size))))
    grid, own = min(spaces, key=lambda both: abs(np.log(np.prod(both[0].spacing) / np.prod(both[1].spacing))))
    if not (grid.volume and own.volume):
        return grid.physical_to_pixels @ own.pixels_to_physical
    matrix = (grid.volume.physical_to_pixels @ own.volume.pixels_to_physical)[:, [*own.volume.plane_axes, 3]]
    across = np.delete(matrix[:3], grid.volume.plane_axes, axis=0)[0, :2]
    tilted = np.abs(across) @ own.size > 1
    return np.full((3, 3), np.nan) if tilted else matrix[[*grid.volume.plane_axes, 3]]


def _spanning(grid: Geometry, own: Geometry) -> Array | None:
    """The matrix if the two have the same pixels, in the order that their directions say."""
    first, second = (np.reshape(each.direction, (own.ndim, -1)) for each in (grid, own))
    turn = np.sign(np.round(first.T @ second))
    reorders = np.array_equal(turn @ turn.T, np.eye(own.ndim))
    if not reorders or not np.array_equal(np.abs(turn) @ own.size, grid.size):
        return None
    matrix = scaling_matrix(np.ones(own.ndim), (turn.sum(axis=1) < 0) * np.subtract(grid.size, 1))
    matrix[:-1, :-1] = turn
    return matrix


def _is_unscaled(grid: Geometry) -> bool:
    """Whether it is a picture's grid, also as ITK read or reordered it."""
    at_origin = np.allclose(grid.to_physical(_corners(grid)).min(axis=0), 0, atol=SAME_PX * min(grid.spacing))
    return grid.picture or grid.is_plain or (grid.ndim == 2 and not grid.calibrated and at_origin)


def _is_identity(matrix: Array, own: Geometry) -> bool:
    return np.allclose(apply_matrix(matrix, _corners(own)), _corners(own), rtol=0, atol=SAME_PX)


def _corners(grid: Geometry) -> Array:
    return np.indices((2,) * grid.ndim).reshape(grid.ndim, -1).T * np.subtract(grid.size, 1)


def _as_volume(image: Image) -> Image:
    whole, itk_grid = image.geometry.volume, image.geometry.itk_grid
    assert whole is not None
    pixels = image.pixels.reshape(whole.shape + image.pixels.shape[2:])
    return replace(image, pixels=pixels, geometry=replace(whole, itk_grid=itk_grid and itk_grid.volume))
