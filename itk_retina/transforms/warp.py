"""The final resampling of an image onto another's grid, tile by tile."""

import numpy as np

from itk_retina._util.threads import side_by_side, small_arrays
from itk_retina._util.types import Array
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.images.lookup import linear, nearest
from itk_retina.images.regions import Regions, is_binary
from itk_retina.transforms.base import Transform
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import spread, whole_box
from itk_retina.transforms.shrinking import averaged, footprint, overhang, restore_small
from itk_retina.transforms.tiles import coordinates_within, slices, tiles

# The map is tabulated at about this many points and interpolated linearly, far faster than ITK's B-spline.
FIELD_POINTS = 60_000
# With more source pixels than this to one of the grid, a region can lie between the samples.
MIN_SHRINKING = 1.001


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
    step = max(float(np.prod(high - low) / FIELD_POINTS) ** (1 / n), 1)
    coordinates_of = coordinates_within(to_source, low, high, step)
    margin = np.ceil(widths / 2) + 2
    origin = np.zeros(n) if labels else -overhang(widths)
    begin, end = origin - 0.5, size - origin - 0.5
    steps = to_source.affine[:-1, :-1] if to_source.is_linear else None

    def fill(tile: tuple[Array, Array]) -> None:
        coordinates = coordinates_of(*tile)
        least, most = coordinates.reshape(n, -1).min(axis=1), coordinates.reshape(n, -1).max(axis=1)
        if (most < begin).any() or (least >= end).any():
            return
        start, stop = np.clip([least - margin, most + margin], 0, size).astype(int)
        pixels = source[slices(start, stop)]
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
        target[slices(*tile)] = values

    side_by_side(fill, tiles(low, high, cost=np.maximum(widths, 1).prod()))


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
