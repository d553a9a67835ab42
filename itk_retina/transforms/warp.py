"""The final resampling of an image onto another's grid, tile by tile."""

import itertools
from collections.abc import Callable

import numpy as np

from itk_retina._util.threads import side_by_side, small_arrays
from itk_retina._util.types import Array
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.images.lookup import linear, nearest
from itk_retina.images.regions import Regions, is_binary
from itk_retina.transforms.base import Transform
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import along_axes, hats, over_box, spread, whole_box
from itk_retina.transforms.shrinking import averaged, footprint, overhang, restore_small
from itk_retina.transforms.table import over_pixels

# The map is tabulated at about this many points and interpolated linearly, far faster than ITK's B-spline.
FIELD_POINTS = 60_000
# A tile holds about this many pixels, of the grid or of the source, which bounds memory.
TILE_PIXELS = 2**18
# Where a pixel goes that has no source.
NOWHERE_PX = -1e9
# With more source pixels than this to one of the grid, a region can lie between the samples.
MIN_SHRINKING = 1.001

# From a tile's first corner and the one past its last, to where its pixels go: an image for each axis.
Coordinates = Callable[[Array, Array], Array]


@small_arrays()
def warp(image: Image, to_source: Transform, grid: Geometry, *, labels: bool) -> Image:
    """Resample `image` onto `grid`, whose pixels `to_source` maps to the image's. Outside it is zero.

    Channels and pixel type stay. Where the grid is coarser, a pixel is the mean of the area that it covers.
    Labels, a segmentation and an image of two values are not interpolated: their large regions keep their
    area, and small ones at least a pixel.
    """
    pixels, n = image.pixels, grid.ndim
    warped = np.zeros(grid.shape + pixels.shape[n:], pixels.dtype.name)
    low, high = _reach(image.geometry, to_source, grid)
    if (high > low).all():
        widths = footprint(to_source, np.array([low, high - 1]), image.geometry)
        source, target = pixels.reshape(*image.geometry.shape, -1), warped.reshape(*grid.shape, -1)
        if image.segmentation:  # its layers overlap, and each has regions of its own
            for layer in range(image.channels):
                one = np.s_[..., layer : layer + 1]
                _warp_labels(source[one], target[one], to_source, low, high, widths)
        elif labels or is_binary(pixels):
            _warp_labels(source, target, to_source, low, high, widths)
        else:
            _resample(source, target, to_source, low, high, widths, labels=False)
    return Image(warped, grid, image.eye, segmentation=image.segmentation)


def _warp_labels(
    source: Array, target: Array, to_source: Transform, low: Array, high: Array, widths: Array
) -> None:
    regions = Regions.of(source) if widths.max() > MIN_SHRINKING else None
    if regions is None:
        _resample(source, target, to_source, low, high, widths, labels=True)
        return
    index = np.zeros(target.shape[:-1], regions.index.dtype)
    _resample(regions.index[..., None], index[..., None], to_source, low, high, widths, labels=True)
    restore_small(index, regions, to_source)
    target[...] = np.insert(regions.values, 0, 0, axis=0)[index]


def _resample(
    source: Array,
    target: Array,
    to_source: Transform,
    low: Array,
    high: Array,
    widths: Array,
    *,
    labels: bool,
) -> None:
    """Fill a box of `target` with means over `widths` source pixels, or for labels with the nearest ones."""
    n, size = len(low), np.array(source.shape[-2::-1])
    coordinates_of = _coordinates(to_source, low, high)
    side = max(round((TILE_PIXELS / np.maximum(widths, 1).prod()) ** (1 / n)), 1)
    margin = np.ceil(widths / 2) + 2
    origin = np.zeros(n) if labels else -overhang(widths)
    begin, end = origin - 0.5, size - origin - 0.5
    steps = to_source.affine[:-1, :-1] if to_source.is_linear else None

    def fill(first: Array) -> None:
        last = np.minimum(first + side, high)
        coordinates = coordinates_of(first, last)
        least, most = coordinates.reshape(n, -1).min(axis=1), coordinates.reshape(n, -1).max(axis=1)
        if (most < begin).any() or (least >= end).any():
            return
        start, stop = np.clip([least - margin, most + margin], 0, size).astype(int)
        pixels = source[_slices(start, stop)]
        outside = [
            (coordinates[axis] < float(begin[axis])) | (coordinates[axis] >= float(end[axis]))
            for axis in np.flatnonzero((least < begin) | (most >= end))
        ]
        coordinates -= (start + origin).astype(coordinates.dtype).reshape(n, *[1] * n)
        if labels:
            values = nearest(pixels, coordinates)
        else:
            values = linear(averaged(pixels, widths), coordinates, source.dtype, steps)
        if outside:
            values[np.any(outside, axis=0).nonzero()] = 0
        target[_slices(first, last)] = values

    side_by_side(fill, [*map(np.array, itertools.product(*map(range, low, high, [side] * n)))])


def _slices(start: Array, stop: Array) -> tuple[slice, ...]:
    return tuple(map(slice, start[::-1], stop[::-1]))


def _reach(source: Geometry, to_source: Transform, grid: Geometry) -> tuple[Array, Array]:
    """The box of `grid` that the source can cover."""
    count = 48 if grid.ndim == 2 else 16
    points = spread(grid.size, count)
    mapped = to_source(points)
    cell = np.array(grid.size) / (count - 1)
    steps = np.abs(fit_linear("affine", points, np.nan_to_num(mapped))[:-1, :-1]) @ cell
    near = points[((mapped > -steps - 1) & (mapped < source.size + steps)).all(axis=1)]
    if not to_source.is_smooth:  # a few rows may reach out between the probes
        near = np.vstack([near, to_source.inverse.box_around(whole_box(source.size))])
    low, high = near.min(axis=0, initial=max(grid.size)) - cell, near.max(axis=0, initial=-np.inf) + cell + 1
    return np.clip(low, 0, grid.size).astype(int), np.clip(high, 0, grid.size).astype(int)


def _coordinates(to_source: Transform, low: Array, high: Array) -> Coordinates:
    """For the tiles of a box."""
    if to_source.is_linear:
        return lambda first, last: _straight(to_source.affine, first, last)
    step = max(float(np.prod(high - low) / FIELD_POINTS) ** (1 / len(low)), 1)
    return (_interpolated if to_source.is_smooth else _looked_up)(to_source, low, high, step)


def _straight(matrix: Array, first: Array, last: Array) -> Array:
    """In double precision, so that a shift by whole pixels changes no value."""
    *columns, total = matrix[:-1].T.reshape(len(matrix), -1, *[1] * len(first))
    for column, along in zip(columns[::-1], np.ogrid[_slices(first, last)], strict=True):
        total = total + column * along
    return total


def _interpolated(to_source: Transform, low: Array, high: Array, step: float) -> Coordinates:
    """From a lattice over the box."""
    counts = np.ceil((high - low - 1) / step).astype(int) + 1
    coarse = np.nan_to_num(to_source(over_box(low, high - 1, counts)), nan=NOWHERE_PX)
    coarse = coarse.T.reshape(-1, *counts[::-1]).astype(np.float32)
    weights = [*map(hats, high - low, counts)]

    def coordinates(first: Array, last: Array) -> Array:
        own = [each[start:stop] for each, start, stop in zip(weights, first - low, last - low, strict=True)]
        start, stop = np.array([np.flatnonzero(each.any(axis=0))[[0, -1]] + [0, 1] for each in own]).T
        used = [each[:, begin:end] for each, begin, end in zip(own, start, stop, strict=True)]
        return along_axes(coarse[:, *_slices(start, stop)], used)

    return coordinates


def _looked_up(to_source: Transform, low: Array, high: Array, step: float) -> Coordinates:
    """Pixel by pixel."""
    table = to_source.tabulated(np.array([low, high]), step)
    return lambda first, last: np.fmax(over_pixels(table, first, last - first), NOWHERE_PX)
