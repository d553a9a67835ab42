"""2D images and maps in the 3D space of Slicer, where an image is the one slice of a volume."""

from dataclasses import replace

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.transforms import BSpline, Map, Transform
from itk_retina.transforms.map import last_displacement
from itk_retina.transforms.physical import with_one_spline

# The rows and columns of a 3D homogeneous matrix that a 2D one has.
_IN_PLANE = np.ix_([0, 1, 3], [0, 1, 3])


def frame_in_3d(geometry: Geometry) -> Array:
    """The matrix from pixels to 3D positions. A 2D image's third coordinate is the distance from it."""
    if geometry.ndim == 3:
        return geometry.pixels_to_physical
    frame = np.eye(4)
    if geometry.volume:
        frame[:, [0, 1, 3]] = geometry.volume.pixels_to_physical[:, [*geometry.volume.plane_axes, 3]]
        normal = np.cross(frame[:3, 0], frame[:3, 1])
        frame[:3, 2] = normal / np.linalg.norm(normal)
    else:
        frame[_IN_PLANE] = geometry.pixels_to_physical
    return frame


def as_volume(image: Image) -> Image:
    """The image, which is written as a volume of one slice if it is 2D."""
    geometry = image.geometry.in_itk
    if geometry.ndim == 3 or geometry.volume:
        return image
    direction = np.eye(3)
    direction[:2, :2] = np.reshape(geometry.direction, (2, 2))
    # Slicer turns the slices of a left-handed volume round as it loads them.
    direction[2, 2] = np.sign(np.linalg.det(direction))
    grid = (*geometry.size, 1), (*geometry.spacing, 1.0), (*geometry.origin, 0.0)
    return replace(image, geometry=Geometry.of_grid(*grid, tuple(direction.ravel().tolist())))


def physical_in_3d(transform: Transform, fixed: Geometry, moving: Geometry) -> Map:
    """The map between 3D positions, with at most one B-spline. A 2D one keeps distances from the plane."""
    fixed, moving = fixed.in_itk, moving.in_itk
    pixel_map = with_one_spline(transform, fixed, moving)
    before, after = np.linalg.inv(frame_in_3d(fixed)), frame_in_3d(moving)
    if pixel_map.ndim == 3:
        return pixel_map.between(before, after)
    matrix = np.eye(4)
    matrix[_IN_PLANE] = pixel_map.matrix
    matrix[2, 2] = np.sign(np.linalg.det(after @ matrix @ before))
    if (spline := last_displacement(pixel_map, BSpline)) is None:
        return Map(matrix).between(before, after)
    # Four equal planes of control points are exact between the middle two, which lie this far apart.
    depth = max(np.multiply(fixed.size, fixed.spacing).max(), *(fixed.volume or fixed).spacing, 1)
    frame = np.eye(4)
    frame[_IN_PLANE] = spline.frame
    frame[2, 2:] = 1 / depth, 1.5
    coefficients = np.tile(np.pad(spline.coefficients, ((0, 0), (0, 1))), (4, 1))
    return Map(matrix, (BSpline(frame, coefficients, np.append(spline.counts, 4)),)).between(before, after)
