"""An image as registration sees it: one channel with a mask, at any resolution."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.images.field_of_view import find_field_of_view
from itk_retina.images.geometry import Geometry, scaling_matrix
from itk_retina.images.image import Image
from itk_retina.images.overlay import filled, without_lines
from itk_retina.images.resample import reduced, resize, resize_mask, sample, sample_mask

# Vessels are darkest in green; it is passed over only when it has under this fraction of another's spread.
FLAT_GREEN = 0.2
# The longer side at which the field of view is sought.
THUMBNAIL_PX = 256


@dataclass(frozen=True, eq=False)
class Level:
    """Float32 pixels, those of them that count, and the matrix from these pixels to the full image's."""

    pixels: Array
    mask: Mask
    to_full: Array

    @property
    def size(self) -> tuple[int, ...]:
        return self.pixels.shape[::-1]

    @property
    def from_full(self) -> Array:
        return np.linalg.inv(self.to_full)

    def sampled(self, coordinates: Array, to_full: Array) -> "Level":
        """On another grid, whose pixels lie at these `coordinates` of this one."""
        return Level(sample(self.pixels, coordinates), sample_mask(self.mask, coordinates), to_full)


class Pyramid:
    """The levels of one image.

    A `retinal` 2D image is seen through its green channel and, unless a mask is given, its field of view. Any
    other is seen whole, by the mean of its colours. Transparent and non-finite pixels never count.
    """

    def __init__(self, image: Image, mask: Mask | None = None, *, retinal: bool = True) -> None:
        self.image = image
        self.geometry: Geometry = image.geometry
        self.retinal = retinal = retinal and image.geometry.ndim == 2
        colours, valid = _colours(image)
        self._octaves = self._unpainted = {0: _grey(colours, image.geometry.ndim, retinal)}
        if retinal and (painted := without_lines(colours)) is not colours:
            colours, self._octaves = painted, {0: _grey(painted, 2, retinal)}
        if mask is None and retinal:
            mask = find_field_of_view(_thumbnail(colours, valid))
            mask = mask if valid is None else resize_mask(mask, self.geometry.size)
        if valid is not None:
            mask = valid if mask is None else mask & valid
        # It spans the image, but may have fewer pixels.
        self.mask: Mask = (
            np.ones((1,) * image.geometry.ndim, bool) if mask is None else np.ascontiguousarray(mask)
        )
        self._masks: dict[int, Mask] = {}

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The first and the last corner of the box around the mask, in the full image's pixels."""
        axes = range(self.mask.ndim)
        used = [np.ravel(self.mask.any(axis=tuple(set(axes) - {axis}))) for axis in reversed(axes)]
        low, high = np.array([(line.argmax(), len(line) - line[::-1].argmax()) for line in used]).T
        factors = np.divide(self.geometry.size, self.mask.shape[::-1])
        return low * factors, high * factors - 1

    @cached_property
    def extent(self) -> float:
        """The side, in pixels, of a square or cube as large as the mask."""
        return float((self.mask.mean() * np.prod(self.geometry.size)) ** (1 / self.geometry.ndim))

    def within(self, low: Array, high: Array) -> Self:
        """The image with the field of view of one panel: the pixels from `low` up to `high`."""
        crop = tuple(map(slice, low[::-1], high[::-1]))
        colours, valid = _colours(Image.from_array(self.image.pixels[crop]))
        mask = np.zeros(self.geometry.shape, bool)
        mask[crop] = resize_mask(find_field_of_view(_thumbnail(colours, valid)), (high - low).tolist())
        mask[crop] &= True if valid is None else valid
        return self.with_mask(mask)

    def with_mask(self, mask: Mask) -> Self:
        other = copy(self)
        for cached in ("bounds", "extent"):
            vars(other).pop(cached, None)
        other.mask, other._masks = mask, {}
        return other

    def without_colours(self) -> Self:
        """The same levels, in the memory of one channel."""
        other = copy(self)
        other.image = replace(self.image, pixels=self._unpainted[0])
        return other

    @property
    def unpainted(self) -> Self:
        """The image with all of its marks."""
        other = copy(self)
        other._octaves = self._unpainted
        return other

    def painted_over(self, marks: Mask) -> Self:
        """The image with these pixels filled in from around them. `marks` spans it, as `mask` does."""
        other = copy(self)
        other._octaves = {0: filled(self._octaves[0], marks, self.mask)}
        return other

    def contains(self, points: Points) -> Mask:
        """Which of the full image's points lie in the mask."""
        inside, index = np.ones(len(points), bool), np.zeros(len(points), np.intp)
        for along, count, length in zip(points.T[::-1], self.mask.shape, self.geometry.shape, strict=True):
            cell = np.rint((along + 0.5) * (count / length) - 0.5)
            inside &= (cell >= 0) & (cell < count)
            index = index * count + np.where(inside, cell, 0).astype(np.intp)
        return inside & self.mask.take(index)

    def level(self, shrink: float | Sequence[float], box: tuple[Array, Array] | None = None) -> Level:
        """The image with pixels about `shrink` times as large, by axis if several; within a box if given."""
        full = self.geometry.size
        factors = np.full(len(full), shrink, float)
        depth = int(min(max(math.log2(factors.min()) + 1e-6, 0), max(math.log2(min(full)) - 1, 0)))
        pixels, mask, step = self._octave(depth), self._octave_mask(depth), 2**depth
        low, high = np.zeros(len(full), int), np.array(pixels.shape[::-1])
        if box is not None:
            low = np.minimum(np.maximum(np.floor(box[0] / step), 0), high - 1).astype(int)
            high = np.minimum(np.maximum(np.ceil((box[1] + 1) / step), low + 1), high).astype(int)
        crop, spanned = tuple(map(slice, low[::-1], high[::-1])), (high - low) * step
        size = np.maximum(np.rint(spanned / factors), 1).astype(int).tolist()
        to_full = scaling_matrix(spanned / size, low * step + (spanned / size - 1) / 2)
        pixels = reduced(pixels[crop].astype(np.float32, copy=False), size)
        return Level(pixels, resize_mask(mask[crop], size), to_full)

    def _octave(self, depth: int) -> Array:
        if depth not in self._octaves:
            self._octaves[depth] = _halved(self._octave(depth - 1))
        return self._octaves[depth]

    def _octave_mask(self, depth: int) -> Mask:
        if depth not in self._masks:
            self._masks[depth] = resize_mask(self.mask, self._octave(depth).shape[::-1])
        return self._masks[depth]


def octave(shrink: float) -> int:
    """The nearest power of two, at which a level costs no resampling and keeps its edges sharp."""
    return 2 ** round(math.log2(max(shrink, 1)))


def _halved(pixels: Array) -> Array:
    size = [count // 2 for count in pixels.shape[::-1]]
    even = pixels[tuple(slice(2 * count) for count in size[::-1])]
    # Large 8-bit images are halved as they are, for speed; smaller ones keep the fractions.
    return resize(even if even.size > 4e6 else even.astype(np.float32, copy=False), size)


def _colours(image: Image) -> tuple[Array, Mask | None]:
    """The pixels without alpha, in a type that OpenCV takes, and which are valid unless all are."""
    pixels, valid = image.pixels, None
    if image.channels in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        valid = alpha > 0 if alpha.any() and not alpha.all() else None
    if pixels.dtype != np.uint8:
        pixels, finite = _as_floats(pixels)
        if finite is not None:
            finite = np.asarray(finite.all(axis=-1)) if finite.ndim > image.geometry.ndim else finite
            valid = finite if valid is None else valid & finite
    return np.ascontiguousarray(pixels), valid


def _as_floats(pixels: Array) -> tuple[Array, Mask | None]:
    with np.errstate(over="ignore"):
        floats = pixels.astype(np.float32)
    finite = np.isfinite(floats)
    if finite.all():
        return floats, None
    floats[~finite] = np.median(floats[finite]) if finite.any() else 0
    return floats, finite


def _grey(colours: Array, ndim: int, retinal: bool) -> Array:
    if colours.ndim == ndim:
        return colours
    if retinal and colours.shape[-1] == 3:
        step = max(colours.shape) // 64 + 1
        spreads = colours[::step, ::step].std(axis=(0, 1), dtype=np.float64)
        return cv2.extractChannel(
            colours, 1 if spreads[1] > FLAT_GREEN * spreads.max() else int(spreads.argmax())
        )
    return colours @ np.full(colours.shape[-1], 1 / colours.shape[-1], np.float32)


def _thumbnail(colours: Array, valid: Mask | None) -> Array:
    if valid is not None:  # shown as a black surround
        colours = np.where(valid.reshape(*valid.shape, *[1] * (colours.ndim - 2)), colours, colours.min())
    size = np.array(colours.shape[1::-1])
    size = np.maximum(size * min(THUMBNAIL_PX / size.max(), 1), 1).astype(int)
    # Averaging four samples a pixel calms the noise, at a fraction of the cost of averaging them all.
    if colours.shape[1] > 2 * size[0]:
        colours = cv2.resize(colours, (2 * size).tolist(), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.atleast_3d(resize(colours, size.tolist())).astype(np.float32)
