"""The final resampling of an image onto another's grid, by SimpleITK."""

from collections.abc import Callable
from typing import Any

import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.maps import lattice, spread

# The map is tabulated at about this many points and interpolated linearly, far faster than ITK's B-spline.
FIELD_POINTS = 60_000


def warp(
    image: Image, to_source: Callable[[Points], Points], grid: Geometry, *, linear: bool, labels: bool
) -> Image:
    """Resample `image` onto `grid`, whose pixels `to_source` maps to the image's. Outside it is zero.

    `linear` promises that the map is. Channels and pixel type stay. An image of two values is a mask, and
    is treated as labels.
    """
    import SimpleITK as sitk

    pixels, n = image.pixels, grid.ndim
    warped = np.zeros(grid.shape + pixels.shape[n:], pixels.dtype.name)
    low, high = _reach(image.geometry, to_source, grid)
    if (high <= low).any():
        return Image(warped, grid, image.eye)
    nearest = labels or _is_binary(pixels)
    source = Image(pixels, Geometry.of_pixels(image.geometry.size)).to_sitk()
    # ITK truncates to integers, which darkens an image by half a level, so it gives floats to round here.
    rounded = not nearest and pixels.dtype.kind in "iu"
    floats = "Vector" * (image.channels > 1) + ("Float32" if pixels.itemsize <= 2 else "Float64")
    resampled = sitk.Resample(
        source,
        (high - low).tolist(),
        _linear(to_source, grid) if linear else _tabulated(to_source, low, high),
        sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        low.astype(float).tolist(),
        (1.0,) * n,
        np.eye(n).ravel().tolist(),
        0.0,
        getattr(sitk, "sitk" + floats) if rounded else source.GetPixelID(),
    )
    values, box = sitk.GetArrayViewFromImage(resampled), warped[tuple(map(slice, low[::-1], high[::-1]))]
    if rounded:
        np.rint(values, out=box, casting="unsafe")
    else:
        box[...] = values
    return Image(warped, grid, image.eye)


def _reach(source: Geometry, to_source: Callable[[Points], Points], grid: Geometry) -> tuple[Array, Array]:
    """The box of `grid` that the source can cover."""
    count = 48 if grid.ndim == 2 else 16
    points = spread(grid.size, count)
    mapped = to_source(points)
    cell = np.array(grid.size) / (count - 1)
    steps = np.abs(fit_linear("affine", points, np.nan_to_num(mapped))[:-1, :-1]) @ cell
    near = points[((mapped > -steps - 1) & (mapped < source.size + steps)).all(axis=1)]
    low, high = near.min(axis=0, initial=max(grid.size)) - cell, near.max(axis=0, initial=-np.inf) + cell + 1
    return np.clip(low, 0, grid.size).astype(int), np.clip(high, 0, grid.size).astype(int)


def _linear(to_source: Callable[[Points], Points], grid: Geometry) -> Any:
    import SimpleITK as sitk

    origin, *units = to_source(np.vstack([np.zeros(grid.ndim), np.eye(grid.ndim)]))
    return sitk.AffineTransform((units - origin).T.ravel().tolist(), origin.tolist())


def _tabulated(to_source: Callable[[Points], Points], low: Array, high: Array) -> Any:
    import SimpleITK as sitk

    step = max(float(np.prod(high - low) / FIELD_POINTS) ** (1 / len(low)), 1)
    axes = [np.arange(first, last + step, step) for first, last in zip(low, high, strict=True)]
    points = lattice(axes)
    displacement = np.nan_to_num(to_source(points) - points, nan=-1e9).reshape(*map(len, axes[::-1]), -1)
    field = sitk.GetImageFromArray(displacement, isVector=True)
    field.SetOrigin(low.astype(float).tolist())
    field.SetSpacing((step,) * len(low))
    return sitk.DisplacementFieldTransform(field)


def _is_binary(pixels: Array) -> bool:
    if len(np.unique(pixels.flat[:: pixels.size // 1000 + 1])) > 2:
        return False
    return bool(((pixels == pixels.min()) | (pixels == pixels.max())).all())
