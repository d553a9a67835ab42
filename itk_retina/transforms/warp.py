"""The final resampling of an image onto another's grid, by SimpleITK."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.transforms.base import Transform
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import along_axes, hats, over_box, spread, whole_box
from itk_retina.transforms.table import over_pixels

# The map is tabulated at about this many points and interpolated linearly, far faster than ITK's B-spline.
FIELD_POINTS = 60_000
# The displacement of this many pixels is held at once.
SLAB_PIXELS = 2**18
# The displacement of a pixel that has no source.
NOWHERE_PX = -1e9

# Some rows or slices of the output, and the function that resamples a SimpleITK image onto them.
Slab = tuple[slice, Callable[[Any], Any]]


def warp(image: Image, to_source: Transform, grid: Geometry, *, labels: bool) -> Image:
    """Resample `image` onto `grid`, whose pixels `to_source` maps to the image's. Outside it is zero.

    Channels and pixel type stay. An image of two values is a mask, and is treated as labels.
    """
    import SimpleITK as sitk

    pixels, n = image.pixels, grid.ndim
    warped = np.zeros(grid.shape + pixels.shape[n:], pixels.dtype.name)
    low, high = _reach(image.geometry, to_source, grid)
    if (high <= low).any():
        return Image(warped, grid, image.eye)
    nearest = labels or _is_binary(pixels)
    interpolator = sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear
    # ITK truncates to integers, which darkens an image by half a level, so it gets floats to round here.
    rounded = not nearest and pixels.dtype.kind in "iu"
    kind = (np.float32 if pixels.itemsize <= 2 else np.float64) if rounded else pixels.dtype
    # One at a time, channels are several times faster than as vectors.
    plain = Geometry.of_pixels(image.geometry.size)
    channels = np.moveaxis(pixels.reshape(*plain.shape, -1), -1, 0)
    sources = [Image(channel.astype(kind), plain).to_sitk() for channel in channels]
    box = warped.reshape(*grid.shape, -1)[tuple(map(slice, low[::-1], high[::-1]))]
    for rows, resample in (_at_once if to_source.is_linear else _by_slabs)(
        to_source, low, high, interpolator
    ):
        for index, source in enumerate(sources):
            resampled = resample(source)
            values = sitk.GetArrayViewFromImage(resampled)
            box[rows, ..., index] = np.rint(values) if rounded else values
    return Image(warped, grid, image.eye)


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


def _is_binary(pixels: Array) -> bool:
    if len(np.unique(pixels.flat[:: pixels.size // 1000 + 1])) > 2:
        return False
    return bool(((pixels == pixels.min()) | (pixels == pixels.max())).all())
