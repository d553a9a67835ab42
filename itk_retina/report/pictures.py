"""Images as a screen shows them: 8-bit pictures, each over a box of an image's pixels."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix, scaling_matrix
from itk_retina.images.image import Image
from itk_retina.images.resample import sample
from itk_retina.io.images.write import jpeg_bytes
from itk_retina.transforms import Transform
from itk_retina.transforms.lattice import whole_box
from itk_retina.transforms.tiles import coordinates_within, slices, tiles

# The fraction of values, in percent, shown as black and as white where an image has no tones of its own.
CLIPPED = 0.1
# An 8-bit image that never reaches this level is too dark to show as it is.
DIM = 128
# The level to which a dark image of a series is raised.
BRIGHT = 200
# On a screen, a map that is evaluated this many pixels apart looks exact.
LATTICE_STEP = 16
# JPEG qualities to try in turn. Below the last, blocks hide vessels, so the pictures shrink instead.
QUALITIES = (88, 70)
_OPENCV_TYPES = ("uint8", "uint16", "int16", "int32", "float32", "float64")


@dataclass(frozen=True, eq=False)
class Picture:
    """Grey or RGB pixels that fill `box`: the x, y of two opposite edges, in the pixels of an image."""

    pixels: Array
    box: Points

    @classmethod
    def of(cls, image: Image) -> Self:
        """A whole 2D image, black where it is transparent."""
        pixels = displayable(image)
        if image.channels in (2, 4) and (opaque := image.pixels[..., -1] > 0).any():
            pixels = cv2.copyTo(pixels, opaque.view(np.uint8))
        return cls(pixels, whole_box(image.geometry.size))

    @property
    def size(self) -> tuple[int, ...]:
        return self.pixels.shape[1::-1]

    @property
    def to_image(self) -> Array:
        return _filling(self.box, self.size)

    def from_image(self, points: Points) -> Points:
        return apply_matrix(np.linalg.inv(self.to_image), points)

    def part(self, box: Points, longest: int) -> "Picture":
        """The pixels within a box, shrunk if need be to `longest` a side."""
        step = (self.box[1] - self.box[0]) / self.size
        low = np.clip(np.floor((box[0] - self.box[0]) / step), 0, np.subtract(self.size, 1)).astype(int)
        high = np.clip(np.ceil((box[1] - self.box[0]) / step), low + 1, self.size).astype(int)
        pixels = _shrunk(self.pixels[low[1] : high[1], low[0] : high[0]], longest / (high - low).max())
        return Picture(pixels, self.box[0] + step * [low, high])

    def only(self, polygon: Points | None, without: Sequence[Points]) -> "Picture":
        """Black beyond a convex polygon, if there is one, and within some boxes."""
        if polygon is None and not without:
            return self

        def own(points: Points) -> Array:
            return self.from_image(points).round().astype(np.int32)

        mask = np.full(self.pixels.shape[:2], polygon is None, np.uint8)
        if polygon is not None:
            cv2.fillConvexPoly(mask, own(polygon), 1)
        for box in without:
            cv2.rectangle(mask, *own(box).tolist(), 0, cv2.FILLED)
        return Picture(cv2.copyTo(self.pixels, mask), self.box)

    def seen_through(self, to_own: Transform, box: Points, size: Sequence[int]) -> "Picture":
        """This picture over a box of another image, whose pixels `to_own` maps to this one's image."""
        direct = to_own.between(_filling(box, size), np.linalg.inv(self.to_image))
        low, high = np.zeros(2, int), np.array(size)
        coordinates = coordinates_within(direct, low, high, LATTICE_STEP)
        pixels = np.empty((*size[::-1], *self.pixels.shape[2:]), np.uint8)
        for tile in tiles(low, high):
            pixels[slices(*tile)] = sample(self.pixels, coordinates(*tile).astype(np.float32, copy=False))
        return Picture(pixels, box)


def colours(image: Image) -> Array:
    """The pixels as RGB, or else the first channel alone."""
    if image.channels == 1:
        return image.pixels.reshape(image.geometry.shape)
    return image.pixels[..., :3] if image.channels in (3, 4) else image.pixels[..., 0]


def displayable(image: Image) -> Array:
    """The `colours` of a 2D image in 8 bits: as they are if they have 8, and else over their range."""
    pixels = colours(image)
    if pixels.dtype == np.uint8 and pixels.max() >= DIM:
        return np.ascontiguousarray(pixels)
    low, high = _usual_range(pixels)
    if high <= low:  # nearly flat, as a mask with a small label is
        low, high = _range_of(pixels, 0)
    gain = 255 / (high - low) if high > low else 0.0
    pixels = np.ascontiguousarray(pixels, pixels.dtype.name if pixels.dtype.name in _OPENCV_TYPES else float)
    if pixels.dtype.kind == "f":
        pixels = np.fmin(np.fmax(pixels, low), high)  # which makes NaN black
    return cv2.addWeighted(pixels, gain, pixels, 0, -gain * low, dtype=cv2.CV_8U)


def brightened(image: Image) -> Image:
    """A dark 8-bit image times a gain. In a series, `displayable` would make frames around `DIM` flash."""
    if image.pixels.dtype != np.uint8 or not 0 < (high := _usual_range(colours(image))[1]) < BRIGHT:
        return image
    levels = np.minimum(np.arange(256) * BRIGHT / high, 255).round().astype(np.uint8)
    return replace(image, pixels=cv2.LUT(np.ascontiguousarray(image.pixels), levels))


def as_urls(pictures: Sequence[Array], most_bytes: int) -> list[str]:
    """JPEG data URLs that together take at most `most_bytes`."""
    while True:
        for quality in QUALITIES:
            urls = [_as_url(pixels, quality) for pixels in pictures]
            total = sum(map(len, urls))
            if total <= most_bytes:
                return urls
        pictures = [_shrunk(pixels, 0.95 * (most_bytes / total) ** 0.5) for pixels in pictures]


def _usual_range(pixels: Array) -> Array:
    step = max(pixels.shape) // 256 + 1
    return _range_of(pixels[::step, ::step], CLIPPED)


def _range_of(pixels: Array, clipped: float) -> Array:
    finite = pixels[np.isfinite(pixels)].astype(np.float64)
    return np.percentile(finite, [clipped, 100 - clipped]) if finite.size else np.zeros(2)


def _as_url(pixels: Array, quality: int) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg_bytes(pixels, quality)).decode()


def _filling(box: Points, size: Sequence[int]) -> Array:
    """The matrix from the pixels of a picture of this size to those of the image whose box it fills."""
    step = (box[1] - box[0]) / size
    return scaling_matrix(step, box[0] + step / 2)


def _shrunk(pixels: Array, factor: float) -> Array:
    if factor >= 1:
        return pixels
    size = np.maximum(np.round(np.multiply(pixels.shape[1::-1], factor)), 1).astype(int)
    # Linear steps of at most a half miss no pixel, and are several times faster than one step by area.
    for halvings in range(int(-np.log2(factor) - 1e-9), -1, -1):
        pixels = cv2.resize(pixels, (size << halvings).tolist(), interpolation=cv2.INTER_LINEAR)
    return pixels
