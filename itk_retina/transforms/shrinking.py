"""What a warp needs where its pixels are larger than the source's: averaging, and keeping small regions."""

import math

import cv2
import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import Geometry
from itk_retina.images.regions import Regions
from itk_retina.transforms.base import Transform
from itk_retina.transforms.lattice import over_box

# Up to this footprint, linear interpolation alone calms noise about as much as averaging by area.
MIN_AVERAGED_PX = 1.25
# A footprint that is this near to a whole number of pixels is taken for it.
WHOLE_PX = 0.05
# A region gives at most this fraction of its pixels to small ones in it; more of them are a texture.
MAX_GIVEN_FRACTION = 0.1


def footprint(to_source: Transform, box: Points, source: Geometry) -> Array:
    """How many source pixels along each axis a pixel of a box spans, typically."""
    points = over_box(box[0], box[1], 7)
    jacobians = to_source.jacobian(points[source.contains(to_source(points))])
    jacobians = jacobians[np.isfinite(jacobians).all(axis=(1, 2))]
    spans = np.linalg.norm(jacobians if len(jacobians) else to_source.affine[None, :-1, :-1], axis=2)
    return np.minimum(np.median(spans, axis=0), source.size)


def overhang(widths: Array) -> Array:
    """How far `averaged` pixels reach beyond each edge. A kernel of even length is centred between pixels."""
    return np.array([0 if len(_kernel(width)) % 2 else 0.5 for width in widths])


def averaged(pixels: Array, widths: Array) -> Array:
    """Pixels whose linear interpolation is the mean over a box of these widths.

    For a whole width that is exact; for any other, the kernel calms noise as much as the box. The last
    axis is for channels.
    """
    kernels = [_kernel(width) for width in widths]
    even = (2 * overhang(widths)).astype(int)
    if all(len(kernel) == 1 for kernel in kernels):
        return pixels
    pixels = pixels.astype(np.result_type(pixels.dtype, np.float32))
    pixels = np.pad(pixels, [(0, more) for more in (*even[::-1], 0)], "edge") if even.any() else pixels
    if len(widths) == 2:
        smooth = (
            cv2.sepFilter2D(channel, -1, *kernels, borderType=cv2.BORDER_REPLICATE)
            for channel in np.moveaxis(pixels, -1, 0)
        )
        return np.dstack([*smooth])
    from scipy.ndimage import correlate1d

    for axis, kernel in enumerate(kernels[::-1]):
        pixels = correlate1d(pixels, kernel, axis, mode="nearest") if len(kernel) > 1 else pixels
    return pixels


def _kernel(width: float) -> Array:
    if width <= MIN_AVERAGED_PX:
        return np.ones(1)
    if abs(width - round(width)) < WHOLE_PX:
        return np.full(round(width), 1 / round(width))
    inner = max(math.ceil(width), 3) - 2
    ends = np.linspace(1, 0, 50)
    # The variance of white noise after the kernel and linear interpolation, and after the box.
    noise = (inner - 1 / 3 + 2 / 3 * ends + 4 / 3 * ends**2) / (inner + 2 * ends) ** 2
    end = np.interp((width - 1 / 3) / width**2, noise, ends)
    return np.array([end, *[1] * inner, end]) / (inner + 2 * end)


def restore_small(index: Array, regions: Regions, to_source: Transform) -> None:
    """In `regions.index` as it was sampled, give each region that lies between the samples its nearest pixel.

    The commonest value is the background: its specks are holes in regions, and closing those keeps the area.
    """
    counts = np.bincount(index.ravel(), minlength=len(regions.areas) + 1)
    kinds = np.unique(regions.values, axis=0, return_inverse=True)[1].ravel()
    lost = np.flatnonzero((counts[1:] == 0) & (kinds != np.bincount(kinds, regions.areas).argmax()))
    if not len(lost):
        return
    lost = lost[np.argsort(-regions.areas[lost], kind="stable")]
    pixels = np.rint(to_source.inverse(regions.centres[lost]))
    inside = Geometry.of_pixels(index.shape[::-1]).contains(pixels, margin_px=-0.25)
    places = np.ravel_multi_index(tuple(pixels[inside].astype(int).T[::-1]), index.shape)
    places, largest = np.unique(places, return_index=True)
    donors = index.flat[places]
    spare = np.minimum(np.ceil(MAX_GIVEN_FRACTION * counts), counts - 1)
    spare[0] = index.size  # beside the source's edge
    granted = (np.bincount(donors, minlength=len(counts)) <= spare)[donors]
    index.flat[places[granted]] = lost[inside][largest][granted] + 1
