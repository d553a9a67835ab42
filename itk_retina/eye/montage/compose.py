"""The montage of an eye."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.resample import sample, sample_mask
from itk_retina.transforms import Map
from itk_retina.transforms.lattice import bounds

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye


@dataclass(frozen=True, eq=False)
class Montage:
    """Attributes:
    pixels: the picture.
    sources: for each pixel, the index of the image that it came from, or -1.
    from_canvas: the matrix from the eye's canvas to these pixels.
    """

    pixels: Array
    sources: Array
    from_canvas: Array


def montage_of(eye: "Eye", *, size: int | None = None) -> Montage:
    """`size` is the most pixels that its longer side may have."""
    placed = [eye.placements[index] for index in eye.placed]
    low, high = bounds(np.vstack([each.outline.footprint(each.to_canvas) for each in placed]))
    zoom = min(size / (high - low).max(), 1) if size else 1
    from_canvas, grid = scaling_matrix((zoom, zoom), -zoom * low), ((high - low) * zoom).astype(int).tolist()
    pixels, sources = np.zeros((*grid[::-1], 3), np.uint8), np.full(grid[::-1], -1, np.int16)
    for index, each in zip(eye.placed, placed, strict=True):
        at = np.nan_to_num(each.to_canvas.then(Map(from_canvas)).inverse.on_grid(grid, 32), nan=-1)
        inside = sample_mask(each.outline.mask(each.outline.size), at)
        pixels[inside], sources[inside] = np.atleast_3d(sample(each.source.read().pixels, at))[inside], index
    return Montage(pixels, sources, from_canvas)
