"""An image as the montage knows it between two readings: where it shows retina, and a thumbnail of that."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.eye.montage.shown import shown_in
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Placement
from itk_retina.features.vessels import blur
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.image import Image
from itk_retina.images.resample import resizing_matrix, sample
from itk_retina.report.pictures import Picture, colours
from itk_retina.transforms.lattice import bounds, whole_box
from itk_retina.transforms.table import CHUNK, Table

# The side of a thumbnail, and the longer side at which the depth is found for it.
THUMBNAIL_PX, DEPTH_PX = 64, 128
# A map is tabulated at this many points across its field.
NODES = 32
# This fraction of an image's mean is added before a logarithm, which would otherwise magnify dark noise.
FLOOR = 0.02
# The rim, where images are dark, flared and blurred, is this fraction of a field's radius wide.
RIM = 0.2
# Its middle begins at this depth.
MIDDLE = 0.7
# In a colour image, the logarithms of the channels differ by more than this.
COLOURFUL = 0.05
# The place of a point that has none.
NOWHERE_PX = -1e4
# OpenCV resamples these. Any other type becomes the last.
_TYPES = ("uint8", "uint16", "int16", "float32")


@dataclass(frozen=True)
class Tones:
    """What an image's values mean: `black` is no light, and the mean lies `level` above it."""

    black: float
    level: float

    def light(self, pixels: Array) -> Array:
        """Positive, and about 1."""
        return np.maximum((pixels.astype(np.float32) - self.black) / self.level, 0) + FLOOR

    def values(self, light: Array) -> Array:
        return (light - FLOOR) * self.level + self.black


@dataclass(frozen=True, eq=False)
class Depth:
    """The signed distance into an outline from each point of an image, as a fraction of its radius."""

    distances: Array
    from_image: Array

    @classmethod
    def of(cls, outline: Outline, longest: int) -> Self:
        shrink = max(max(outline.size) / longest, 1)
        size, margin = tuple(max(round(length / shrink), 1) for length in outline.size), 8
        inside = np.pad(outline.mask(size), margin)
        inwards, outwards = (
            cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (inside, ~inside)
        )
        radius = math.sqrt((np.count_nonzero(inside) or 1) / math.pi)
        signed = np.where(inside, inwards - 0.5, 0.5 - np.minimum(outwards, longest)) / radius
        # The blur smooths the steps of the mask that the outline was traced on.
        return cls(
            blur(signed, longest / 256), scaling_matrix((1, 1), margin) @ resizing_matrix(outline.size, size)
        )

    def at(self, places: Array) -> Array:
        return sample(self.distances, moved(self.from_image, places))


@dataclass(frozen=True, eq=False)
class Field:
    """One image of a montage.

    Attributes:
        index, placement: the image in its eye.
        shown: the retina in it, without margins, banners, panels or text.
        extent, box: the box around that on the canvas, and the same with a margin.
        from_canvas: to the image's pixels, within the box.
        dtype, peak, tones: its type of pixel, its highest value, and what the values mean.
        thumbnail: over the box, the logarithm of each channel's light, and then the depth.
    """

    index: int
    placement: Placement
    shown: Outline
    extent: Points
    box: Points
    from_canvas: Table
    dtype: np.dtype
    peak: float
    tones: Tones
    thumbnail: Array

    @classmethod
    def of(cls, index: int, placement: Placement) -> Self:
        image = placement.source.read()
        shown, pixels = shown_in(image, placement.outline), plain_pixels(image)
        edge = [np.linspace(ring, np.roll(ring, 1, axis=0), 64 // len(ring) + 1) for ring in shown.rings]
        extent = bounds(placement.to_canvas(np.concatenate([each.reshape(-1, 2) for each in edge])))
        step = np.ptp(extent, axis=0).max() / NODES
        box = extent + np.array([[-step], [step]]) / 2
        from_canvas = placement.to_canvas.inverse.tabulated(box, step)
        places = places_in(from_canvas, _from_thumbnail(box), (THUMBNAIL_PX,) * 2)
        depth = Depth.of(shown, DEPTH_PX).at(places)
        # Oblong pixels are shrunk only as far as their longer side allows.
        longest = round(THUMBNAIL_PX * np.linalg.cond(placement.to_canvas.affine[:2, :2]))
        small = Picture(pixels, whole_box(shown.size)).part(shown.box, longest)
        values = np.atleast_3d(sample(small.pixels, moved(np.linalg.inv(small.to_image), places)))
        black = min(float(pixels.min()), 0.0)
        level = float(values[depth >= min(depth.max(), 0)].mean(dtype=np.float64)) - black
        tones = Tones(black, level if level > 0 else 1.0)
        thumbnail = np.dstack([np.log(tones.light(values)), depth]).astype(np.float16)
        return cls(
            index,
            placement,
            shown,
            extent,
            box,
            from_canvas,
            pixels.dtype,
            float(pixels.max()),
            tones,
            thumbnail,
        )

    @property
    def channels(self) -> int:
        return self.thumbnail.shape[2] - 1

    @property
    def width(self) -> float:
        """The longer side of its box."""
        return float(np.ptp(self.box, axis=0).max())

    @property
    def logs(self) -> Array:
        return self.thumbnail[..., :-1].astype(np.float32)

    @property
    def depth(self) -> Array:
        return self.thumbnail[..., -1].astype(np.float32)

    @property
    def is_colour(self) -> bool:
        return bool(np.ptp(self.logs[self.depth >= min(self.depth.max(), 0)], axis=1).mean() > COLOURFUL)

    @property
    def points(self) -> Array:
        """Where the thumbnail's pixels lie on the canvas."""
        return moved(_from_thumbnail(self.box), np.indices((THUMBNAIL_PX,) * 2, np.float32)[::-1])

    def at(self, thumbnail: Array, points: Array) -> Array:
        """An image of the thumbnail's size, at points of the canvas."""
        return sample(thumbnail, moved(np.linalg.inv(_from_thumbnail(self.box)), points))

    def meets(self, box: Points) -> bool:
        return bool((self.box[0] < box[1]).all() and (box[0] < self.box[1]).all())


def fineness(placement: Placement) -> float:
    """About how many of its pixels span one of the reference's, as a power of two."""
    return float(2.0 ** -round(np.log2(placement.to_canvas.scale)))


def off_rim(depth: Array) -> Array:
    """0 at the edge of a field and beyond, rising to 1 where its rim ends."""
    return np.clip(depth / RIM, 0, 1)


def centrality(depth: Array) -> Array:
    """Likewise, rising to 1 near the middle, which a photographer has aimed at and focused on."""
    return np.clip(depth / MIDDLE, 0, 1)


def plain_pixels(image: Image) -> Array:
    """Grey or RGB, finite, and of a type that OpenCV resamples."""
    pixels = colours(image)
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    with np.errstate(over="ignore"):
        pixels = np.ascontiguousarray(
            pixels, pixels.dtype.name if pixels.dtype.name in _TYPES else _TYPES[-1]
        )
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        pixels = np.where(finite, pixels, np.median(pixels[finite]))
    return pixels


def moved(matrix: Array, points: Array) -> Array:
    """An image of x and an image of y, under a matrix that scales and shifts."""
    factors, offset = np.array([matrix.diagonal()[:2], matrix[:2, 2]], np.float32)[..., None, None]
    return points * factors + offset


def places_in(
    from_canvas: Table, to_canvas: Array, size: tuple[int, ...], shifts: Array | None = None
) -> Array:
    """Where in an image a grid's pixels lie, each first moved by its `shifts`. Far outside, if nowhere."""
    points = np.indices(size[::-1], np.float32)[::-1]
    flat = moved(to_canvas, points if shifts is None else points + shifts).reshape(2, -1)
    for first in range(0, flat.shape[1], CHUNK):
        flat[:, first : first + CHUNK] = from_canvas(flat[:, first : first + CHUNK])
    return np.fmax(flat, NOWHERE_PX).reshape(points.shape)


def green(pixels: Array) -> Array:
    """The channel in which vessels are clearest, of one or three."""
    return np.ascontiguousarray(pixels[..., pixels.shape[2] // 2])


def local_mean(values: Array, known: Mask | Array, sigma: float) -> Array:
    """A blur that takes in the `known` pixels alone."""
    weights = known.astype(np.float32)
    total = blur(weights, sigma) + 1e-6
    if values.ndim == 3:
        weights, total = weights[..., None], total[..., None]
    return blur(values * weights, sigma).reshape(values.shape) / total


def _from_thumbnail(box: Points) -> Array:
    return Picture(np.empty((THUMBNAIL_PX,) * 2, bool), box).to_image
