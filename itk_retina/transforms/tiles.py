"""Where a transform takes the pixels of a large grid, one tile at a time so that they stay in the cache."""

import itertools
from collections.abc import Callable

import numpy as np

from itk_retina._util.types import Array
from itk_retina.transforms.base import Transform
from itk_retina.transforms.lattice import along_axes, hats, over_box
from itk_retina.transforms.table import over_pixels

TILE_PIXELS = 2**18
# Where a pixel goes that the transform takes nowhere.
NOWHERE_PX = -1e9

# From a tile's first corner and the one past its last, to where its pixels go: an image for each axis.
Coordinates = Callable[[Array, Array], Array]


def tiles(low: Array, high: Array, cost: float = 1) -> list[tuple[Array, Array]]:
    """The corners of those that cover a box. They are smaller if a pixel costs as much as several."""
    side = max(round((TILE_PIXELS / cost) ** (1 / len(low))), 1)
    firsts = map(np.array, itertools.product(*map(range, low, high, [side] * len(low))))
    return [(first, np.minimum(first + side, high)) for first in firsts]


def slices(first: Array, last: Array) -> tuple[slice, ...]:
    """The part of an array between two corners, which run x, y[, z]."""
    return tuple(map(slice, first[::-1], last[::-1]))


def coordinates_within(transform: Transform, low: Array, high: Array, step: float) -> Coordinates:
    """For the tiles of a box; `step` is as for `Transform.on_grid`."""
    if transform.is_linear:
        return lambda first, last: _straight(transform.affine, first, last)
    return (_interpolated if transform.is_smooth else _looked_up)(transform, low, high, step)


def _straight(matrix: Array, first: Array, last: Array) -> Array:
    """In double precision, so that a shift by whole pixels changes no value."""
    *columns, total = matrix[:-1].T.reshape(len(matrix), -1, *[1] * len(first))
    for column, along in zip(columns[::-1], np.ogrid[slices(first, last)], strict=True):
        total = total + column * along
    return total


def _interpolated(transform: Transform, low: Array, high: Array, step: float) -> Coordinates:
    """From a lattice over the box."""
    counts = np.ceil((high - low - 1) / step).astype(int) + 1
    coarse = np.nan_to_num(transform(over_box(low, high - 1, counts)), nan=NOWHERE_PX)
    coarse = coarse.T.reshape(-1, *counts[::-1]).astype(np.float32)
    weights = [*map(hats, high - low, counts)]

    def coordinates(first: Array, last: Array) -> Array:
        own = [each[start:stop] for each, start, stop in zip(weights, first - low, last - low, strict=True)]
        start, stop = np.array([np.flatnonzero(each.any(axis=0))[[0, -1]] + [0, 1] for each in own]).T
        used = [each[:, begin:end] for each, begin, end in zip(own, start, stop, strict=True)]
        return along_axes(coarse[:, *slices(start, stop)], used)

    return coordinates


def _looked_up(transform: Transform, low: Array, high: Array, step: float) -> Coordinates:
    """Pixel by pixel."""
    table = transform.tabulated(np.array([low, high]), step)
    return lambda first, last: np.fmax(over_pixels(table, first, last - first), NOWHERE_PX)
