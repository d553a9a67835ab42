"""The outcome of a registration: its verdict, and its map for points and images."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from itk_retina.arrays import Points
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.images.read import as_image, toolkit_of
from itk_retina.images.source import Source
from itk_retina.transforms import Map
from itk_retina.transforms.maps import spread
from itk_retina.transforms.physical import to_sitk
from itk_retina.transforms.warp import warp
from itk_retina.verdict import Status, Verdict

SIDES: tuple[Literal["fixed", "moving"], ...] = ("fixed", "moving")


@dataclass(frozen=True, eq=False)
class Registration:
    """`map` takes fixed pixels to moving ones, and `model` names the transform model that it reached.

    `settings` holds the keyword arguments of `register` as plain values.
    """

    fixed: Source = field(repr=False)
    moving: Source = field(repr=False)
    map: Map = field(repr=False)
    model: str
    verdict: Verdict
    settings: dict[str, Any] = field(repr=False)
    seconds: float = field(default=0.0, repr=False)

    @property
    def status(self) -> Status:
        """One of "ok", "uncertain" and "failed"."""
        return self.verdict.status

    @property
    def confidence(self) -> float:
        """From 0 to 1."""
        return self.verdict.confidence

    @property
    def reason(self) -> str:
        return self.verdict.reason

    @property
    def transform(self) -> Any:
        """A new SimpleITK transform in physical space, from fixed to moving as in ITK."""
        return to_sitk(self.map, self.fixed.geometry, self.moving.geometry)

    def fixed_to_moving(self, points: Any) -> Points:
        """Map (N, 2) pixels as x, y, or (N, 3) in a volume; (0, 0) is the centre of the top-left pixel."""
        return self._mapped(self.map, points)

    def moving_to_fixed(self, points: Any) -> Points:
        """The inverse of `fixed_to_moving`."""
        return self._mapped(self.map.inverse, points)

    def warp(self, image: Any = None, labels: bool = False) -> Any:
        """Resample the moving image, or another that lies on it, onto the fixed grid.

        Channels and pixel type stay. With `labels`, and for any image of two values, no new value appears
        but zero outside. A SimpleITK or ITK image comes back as one, and a path or an array as an array.
        """
        image = self.moving.image.pixels if image is None else image
        return self._warped(image, self.moving, self.fixed, self.map, labels)

    def warp_to_moving(self, image: Any = None, labels: bool = False) -> Any:
        """As `warp`, from the fixed image onto the moving grid."""
        image = self.fixed.image.pixels if image is None else image
        return self._warped(image, self.fixed, self.moving, self.map.inverse, labels)

    def _mapped(self, function: Callable[[Points], Points], given: Any) -> Points:
        n = self.map.ndim
        try:
            points = np.asarray(given, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"points: expected an array of numbers of shape (N, {n})") from error
        if not points.size:
            return np.empty((0, n))
        if points.shape[-1:] != (n,):
            raise InputError(f"points: expected the shape (N, {n}), got {points.shape}")
        rows = points.reshape(-1, n)
        finite = np.isfinite(rows).all(axis=1)
        mapped = np.full(rows.shape, np.nan)
        mapped[finite] = function(rows[finite])
        return mapped.reshape(points.shape)

    def _warped(
        self, given: Any, source: Source, target: Source, to_own: Callable[[Points], Points], labels: bool
    ) -> Any:
        own, grid = source.geometry, target.geometry
        image = _lying_on(given, own, labels)
        _check_direction(image, source, target)
        if _pixel_for_pixel(image.geometry, own):
            to_source = to_own
        else:
            _check_overlap(image, own)
            to_source = lambda points: image.geometry.to_pixels(own.to_physical(to_own(points)))  # noqa: E731
        warped = warp(image, to_source, grid, linear=not self.map.bends, labels=labels)
        if isinstance(given, Image):
            return warped
        toolkit = toolkit_of(given)
        return (
            warped.to_sitk()
            if toolkit == "SimpleITK"
            else warped.to_itk()
            if toolkit == "itk"
            else warped.pixels
        )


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


def _lying_on(given: Any, own: Geometry, labels: bool) -> Image:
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
