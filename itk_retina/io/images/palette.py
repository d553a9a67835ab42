"""Pixels that are stored as one thing and shown as another: palettes and inverting look-up tables."""

from typing import Literal

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.regions import is_binary

# What an image is read for: to be seen, as a label map, or as a mask that is non-zero where pixels count.
Use = Literal["view", "labels", "mask"]


def through_palette(indices: Array, colours: Array, use: Use) -> Array:
    """The colours of a palette image, or its indices where those are what its author meant.

    `colours` has a row for each index, of 8-bit RGB or RGBA.
    """
    if use == "labels":
        return indices
    ramp = np.arange(256)[:, None]
    if np.array_equal(colours[:, :3], np.tile(255 - ramp, 3)):  # ImageJ's inverting look-up table
        if use == "mask" or is_binary(indices):
            return indices
    elif use == "mask":
        # An optimiser puts a palette in any order, so black or transparent is the background before index 0.
        used = colours[np.flatnonzero(np.bincount(indices.ravel()))]
        if len(used) > 1 and used[:, :3].any(axis=1).all() and used[:, 3:].all():
            return indices
    pixels = colours[indices]
    colourless = colours.shape[1] == 3 and (pixels == pixels[..., :1]).all()
    return np.ascontiguousarray(pixels[..., 0]) if colourless else pixels
