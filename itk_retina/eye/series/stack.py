"""An eye's placed images on its reference's grid: one after another, and their average."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from itk_retina._util.threads import side_by_side, small_arrays
from itk_retina._util.types import Array, Mask
from itk_retina.eye.series.frames import is_tracked
from itk_retina.images.image import Image
from itk_retina.images.resample import sample_mask
from itk_retina.tracking.average import Average, as_type, coordinates_of, resampled
from itk_retina.tracking.series import batches
from itk_retina.transforms import Map
from itk_retina.transforms.warp import warp

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

# An image with more pixels than this to one of the reference's is averaged over them.
MAX_SCALE = 1.2


def stack_of(eye: "Eye") -> Array:
    """As (images, y, x[, 3]), in the order of `eye.placed`. Beyond an image's frame it is zero.

    All have the reference's pixel type, and are grey or colour as it is. Colour becomes grey by its green
    channel. An image of another pixel type is scaled to the reference's brightest value.
    """
    like = reference_image(eye).pixels
    stack = np.empty((len(eye.placed), *like.shape), like.dtype)
    for place, pixels in enumerate(layers_of(eye)):
        stack[place] = pixels
    return stack


def layers_of(eye: "Eye") -> Iterator[Array]:
    """The images of `stack_of`, one at a time."""
    like = reference_image(eye).pixels
    for values, inside in _aligned(eye, eye.placed, like, whole=True):
        values[~inside] = 0
        yield as_type(values, like.dtype)


def mean_of(eye: "Eye", dtype: DTypeLike | None = None) -> Array:
    """Each pixel's mean over the trusted images that show retina there; where none does, the reference's own.

    It has the reference's pixel type, unless `dtype` is another. The images count as in `stack_of`.
    """
    like = reference_image(eye).pixels
    # A frame is uncertain by its noise, and a still because part of it does not match.
    average, placements = Average(like), eye.placements
    trusted = [i for i in eye.placed if placements[i].verdict.status == "ok" or is_tracked(placements[i])]
    for each in _aligned(eye, trusted, like, whole=False):
        average.add(*each)
    return average.mean(like.dtype if dtype is None else dtype)


def reference_image(eye: "Eye") -> Image:
    """In grey or RGB."""
    image = eye.placements[eye.reference].source.read()
    pixels = image.pixels * np.uint8(255) if image.pixels.dtype == bool else image.pixels
    return replace(image, pixels=_as_channels(pixels, colour=image.channels > 2).astype(pixels.dtype.name))


def _aligned(eye: "Eye", images: list[int], like: Array, *, whole: bool) -> Iterator[tuple[Array, Mask]]:
    """Each image as floats, and where it has its frame if `whole`, or else its outline."""
    home = eye.placements[eye.reference]
    grid = home.source.geometry

    def aligned(index: int, image: Image) -> tuple[Array, Mask]:
        each, pixels = eye.placements[index], _as_channels(image.pixels, colour=like.ndim == 3)
        if pixels.dtype.name != like.dtype.name:
            pixels = np.maximum(
                pixels * np.float32(_peak(like) / _peak(pixels)), -np.inf if like.dtype.kind == "f" else 0
            )
        to_image = Map.identity() if each is home else home.to_canvas.then(each.to_canvas.inverse)
        shown = np.ones(pixels.shape[:2], bool) if whole else each.outline.mask(each.outline.size)
        if to_image.scale <= MAX_SCALE:
            return resampled(pixels, shown, to_image, grid.size)
        values = warp(replace(image, pixels=pixels.astype(np.float32)), to_image, grid, labels=False).pixels
        finite = np.isfinite(np.atleast_3d(values)).all(axis=2)
        return values, sample_mask(shown, coordinates_of(to_image, grid.size)) & finite

    for batch in batches(images, like.size):
        with small_arrays():
            found = side_by_side(
                lambda item: aligned(*item), [(i, eye.placements[i].source.read()) for i in batch]
            )
        yield from found


def _as_channels(pixels: Array, *, colour: bool) -> Array:
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] > 2:
        return pixels[..., :3] if colour else pixels[..., 1]
    return pixels[..., [0, 0, 0]] if colour else pixels[..., 0]


def _peak(pixels: Array) -> float:
    """The brightest value but for a few hot pixels."""
    values = np.abs(pixels[np.isfinite(pixels)].astype(np.float32))
    return float(np.quantile(values, 0.999) if values.size else 0) or 1.0
