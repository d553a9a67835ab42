"""An image that a user gives, carried from one side of a result to the other if it lies where it should."""

from typing import Any

import numpy as np

from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image, ImageLike
from itk_retina.io.images.read import as_image, toolkit_of
from itk_retina.io.source import Source
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.lattice import spread
from itk_retina.transforms.warp import warp


def carried_image(
    given: ImageLike, source: Source, target: Source, target_to_source: Transform, labels: bool
) -> Any:
    """Resample an image that lies on `source` onto the grid of `target`, as the kind of image that it is."""
    own = source.geometry
    image = _lying_on(given, own, labels)
    _check_direction(image, source, target)
    if not _pixel_for_pixel(image.geometry, own):
        _check_overlap(image, own)
        target_to_source = target_to_source.then(
            Map(image.geometry.physical_to_pixels @ own.pixels_to_physical)
        )
    warped = warp(image, target_to_source, target.geometry, labels=labels)
    if isinstance(given, Image):
        return warped
    if toolkit_of(given) == "SimpleITK":
        return warped.to_sitk()
    return warped.to_itk() if toolkit_of(given) == "itk" else warped.pixels


def _is_plain(geometry: Geometry) -> bool:
    return np.array_equal(geometry.pixels_to_physical, np.eye(geometry.ndim + 1))


def _pixel_for_pixel(geometry: Geometry, own: Geometry) -> bool:
    """A picture has no physical size, so one that another program gave it says nothing of where it lies."""
    rescaled = _is_plain(own) and not np.allclose(geometry.spacing, 1)
    return geometry.size == own.size and (_is_plain(geometry) or rescaled)


def _same_grid(first: Geometry, second: Geometry) -> bool:
    return first.size == second.size and np.allclose(first.pixels_to_physical, second.pixels_to_physical)


def _check_direction(image: Image, source: Source, target: Source) -> None:
    file = image.source and (image.source.resolve(), image.part)
    is_target = file == (target.path, target.part) != (source.path, source.part)
    # A picture's grid says no more than its size, which has been checked.
    on_target = not _is_plain(image.geometry) and _same_grid(image.geometry, target.geometry)
    if is_target or (on_target and not _same_grid(image.geometry, source.geometry)):
        raise InputError(
            f"{image.source or 'image'}: already has the grid that it would be carried onto; "
            "check the direction"
        )


def _check_overlap(image: Image, own: Geometry) -> None:
    corners = own.to_pixels(image.geometry.to_physical(spread(image.geometry.size, 2)))
    if (corners.max(axis=0) < -1).any() or (corners.min(axis=0) > own.size).any():
        raise InputError(
            f"{image.source or 'image'}: lies wholly outside the registered image that it should lie on; "
            "give it that image's origin, spacing and direction"
        )


def _lying_on(given: ImageLike, own: Geometry, labels: bool) -> Image:
    """The image, which must have the size of the registered one unless both have a physical place."""
    if isinstance(given, np.ndarray) and given.dtype.kind in "buif":
        channels = given.shape[own.ndim :]  # here any number, which `as_image` would take for a volume
        if given.shape[: own.ndim] == own.shape and len(channels) == 1 and channels[0] > 1:
            return Image(given, Geometry.of_pixels(own.size))
    image = as_image(given, labels=labels)
    size = image.geometry.size
    if size != own.size and (len(size) != own.ndim or _is_plain(image.geometry)):
        raise InputError(
            f"{image.source or 'image'}: is {' x '.join(map(str, size))} pixels, but the registered image "
            f"that it should lie on is {' x '.join(map(str, own.size))}; check the direction"
        )
    return image
