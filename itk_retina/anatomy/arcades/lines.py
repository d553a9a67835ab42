"""The vessels of an image as oriented lines, whether they are dark or bright."""

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.anatomy.disc.photograph import Patch
from itk_retina.features.filters import magnitude
from itk_retina.features.vessels import ROUNDING, blur, gradient
from itk_retina.images.resample import erode

# Contrast is equalised over a box this wide, and no further than to this fraction of the whole image's.
CONTRAST_PX, LEAST_CONTRAST = 49, 0.3
# The foot of a step curves as a line does, but it also slopes.
SLOPE_COST = 0.5
# This close to the field of view's edge, the aperture's fringe passes for a line.
MARGIN_PX = 3
# Twice the blur about halves the curvature of vessels. That of a smooth map falls by less than this factor.
SMOOTH = 1.2


def find_lines(patch: Patch, sigmas_px: tuple[float, ...]) -> tuple[Array, Array, Mask]:
    """The dark lines, the bright ones, and where they were sought.

    Lines are complex: the size says how much like a line a pixel is, and the angle is twice the line's.
    """
    inside = erode(patch.mask, MARGIN_PX)
    # Without the logarithm an image and its negative give the same lines.
    pixels = np.exp(patch.logs[0])
    dark, bright = np.zeros((2, *inside.shape), np.complex64)
    curvatures = []
    for sigma_px in sigmas_px if inside.any() else ():
        x, y = gradient(blur(pixels, sigma_px), ksize=3)
        (xx, xy), (_, yy) = gradient(x), gradient(y)
        laplacian, anisotropy = xx + yy, magnitude([yy - xx, 2 * xy]) + np.float32(1e-12)
        strength = np.minimum(np.abs(laplacian), anisotropy) - SLOPE_COST / sigma_px * magnitude([x, y])
        curvatures.append(anisotropy[inside].mean())
        usual = mean_around(anisotropy, inside, CONTRAST_PX) + LEAST_CONTRAST * curvatures[-1]
        gain = np.maximum(strength - ROUNDING, 0) * inside / (anisotropy * usual)
        lines = (yy - xx - 2j * xy) * gain
        dark += lines * (laplacian > 0)
        bright -= lines * (laplacian < 0)
    if len(curvatures) > 1 and curvatures[0] < SMOOTH * curvatures[-1]:
        dark[:] = bright[:] = 0
    # Noise has no steady direction, and cancels.
    return pooled(dark, 1.0), pooled(bright, 1.0), inside


def along_edge(inside: Mask, width_px: float) -> Array:
    """As lines, the course of the field of view's edge: of size 1 within `width_px` of it, and else 0."""
    distance = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    x, y = gradient(blur(distance, 3.0))
    return -((x + 1j * y) ** 2) / (x * x + y * y + np.float32(1e-6)) * (distance < width_px)


def pooled(lines: Array, sigma_px: float) -> Array:
    return blur(lines[..., None].view(np.float32), sigma_px).view(np.complex64)[..., 0]


def mean_around(values: Array, inside: Mask, width_px: int) -> Array:
    """The mean of the values `inside`, weighted by a box applied twice."""
    box, weights = (width_px | 1,) * 2, inside.astype(np.float32)
    total, count = (cv2.blur(cv2.blur(each, box), box) for each in (values * weights, weights))
    return total / (np.maximum(count, 0) + np.float32(1e-6))


def share(strength: Array, inside: Array, percentiles: tuple[int, int]) -> Array:
    """How much each pixel counts as a vessel: 0 up to the first percentile, and 1 from the second."""
    low, high = np.percentile(strength[inside][::3], percentiles) if inside.any() else (0, 0)
    return (np.clip((strength - low) / max(high - low, 1e-12), 0, 1) * inside).astype(np.float32)
