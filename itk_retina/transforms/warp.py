"""The final resampling of an image onto another's grid, by SimpleITK."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from itk_retina._util.threads import small_arrays
from itk_retina._util.types import Array
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.images.regions import Regions, is_binary
from itk_retina.transforms.base import Transform
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import along_axes, hats, over_box, spread, whole_box
from itk_retina.transforms.shrinking import averaged, footprint, restore_small
from itk_retina.transforms.table import over_pixels

# The map is tabulated at about this many points and interpolated linearly, far faster than ITK's B-spline.
FIELD_POINTS = 60_000
# The displacement of this many pixels is held at once.
SLAB_PIXELS = 2**18
# The displacement of a pixel that has no source.
NOWHERE_PX = -1e9
# With more source pixels than this to one of the grid, a region can lie between the samples.
MIN_SHRINKING = 1.001

# Some rows or slices of the output, and the function that resamples a SimpleITK image onto them.
Slab = tuple[slice, Callable[[Any], Any]]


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
            _resample(source, target, to_source, low, high, widths)
    return Image(warped, grid, image.eye, segmentation=image.segmentation)


def _warp_labels(
    source: Array, target: Array, to_source: Transform, low: Array, high: Array, widths: Array
) -> None:
    regions = Regions.of(source) if widths.max() > MIN_SHRINKING else None
    if regions is None:
        _resample(source, target, to_source, low, high)
        return
    index = np.zeros(target.shape[:-1], regions.index.dtype)
    _resample(regions.index[..., None], index[..., None], to_source, low, high)
    restore_small(index, regions, to_source)
    target[...] = np.insert(regions.values, 0, 0, axis=0)[index]


def _resample(
    source: Array, target: Array, to_source: Transform, low: Array, high: Array, widths: Array | None = None
) -> None:
    """Fill a box of `target` with means over `widths` source pixels, or else with the nearest ones."""
    import SimpleITK as sitk

    interpolator = sitk.sitkNearestNeighbor if widths is None else sitk.sitkLinear
    # ITK truncates to integers, which darkens an image by half a level, so it gets floats to round here.
    rounded = widths is not None and source.dtype.kind in "iu"
    kind = np.result_type(source.dtype, np.float32) if widths is not None else source.dtype
    channels = []
    # One at a time, channels are several times faster than as vectors.
    for channel in np.moveaxis(source, -1, 0):
        pixels, origin = channel.astype(kind), np.zeros(len(low))
        if widths is not None:
            pixels, origin = averaged(pixels, widths)
        channels.append(Image(pixels, Geometry.of_pixels(pixels.shape[::-1])).to_sitk())
        channels[-1].SetOrigin(origin.tolist())
    box = target[tuple(map(slice, low[::-1], high[::-1]))]
    slabs = _at_once if to_source.is_linear else _by_slabs
    for rows, resample in slabs(to_source, low, high, interpolator):
        for index, channel in enumerate(channels):
            resampled = resample(channel)
            values = sitk.GetArrayViewFromImage(resampled)
            box[rows, ..., index] = np.rint(values) if rounded else values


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


def _at_once(to_source: Transform, low: Array, high: Array, interpolator: int) -> Iterator[Slab]:
    import SimpleITK as sitk

    origin, *units = to_source(low + np.vstack([np.zeros(len(low)), np.eye(len(low))]))
    affine = sitk.AffineTransform((units - origin).T.ravel().tolist(), origin.tolist())
    yield slice(None), lambda source: sitk.Resample(source, (high - low).tolist(), affine, interpolator)


def _by_slabs(to_source: Transform, low: Array, high: Array, interpolator: int) -> Iterator[Slab]:
    import SimpleITK as sitk

    size = high - low
    step = max(float(np.prod(size) / FIELD_POINTS) ** (1 / len(size)), 1)
    displacements = (_interpolated if to_source.is_smooth else _looked_up)(to_source, low, high, step)
    height = max(SLAB_PIXELS // int(np.prod(size[:-1])), 1)
    for first in range(0, size[-1], height):
        rows = slice(first, min(first + height, size[-1]))
        dense = displacements(rows)
        field = sitk.GetImageFromArray(np.stack(list(dense), axis=-1), isVector=True)
        field.SetOrigin([*map(float, low[:-1]), float(low[-1] + first)])
        warper = sitk.WarpImageFilter()
        warper.SetInterpolator(interpolator)
        warper.SetOutputParameteresFromImage(field)
        yield rows, partial(warper.Execute, displacementField=field)


def _interpolated(to_source: Transform, low: Array, high: Array, step: float) -> Callable[[slice], Array]:
    """The displacement of some rows or slices of a box, from a lattice."""
    counts = np.ceil((high - low - 1) / step).astype(int) + 1
    points = over_box(low, high - 1, counts)
    coarse = np.nan_to_num(to_source(points) - points, nan=NOWHERE_PX)
    coarse = coarse.T.reshape(-1, *counts[::-1]).astype(np.float32)
    *within, across = map(hats, high - low, counts)

    def displacements(rows: slice) -> Array:
        used = across[rows].any(axis=0)
        return along_axes(coarse[:, used], [*within, across[rows, used]])

    return displacements


def _looked_up(to_source: Transform, low: Array, high: Array, step: float) -> Callable[[slice], Array]:
    """As `_interpolated`, pixel by pixel."""
    table = to_source.tabulated(np.array([low, high]), step)
    return lambda rows: over_pixels(
        lambda points: np.fmax(table(points) - points, NOWHERE_PX),
        np.add(low, [0, rows.start]),
        (high[0] - low[0], rows.stop - rows.start),
    )
