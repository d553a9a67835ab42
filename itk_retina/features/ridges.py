"""The vessels that are beyond doubt in one image: long ridges, all dark or all bright."""

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.features.filters import magnitude
from itk_retina.features.vessels import blur, quantile

# Noise, cones and most of a lesion's texture have no ridge that is this long.
MIN_LENGTH_PX = 20
# A ridge is this many times as curved as the typical pixel.
CONTRAST = 1.3
# The middles of the widest vessels are the pixels above this quantile.
STRONGEST = 0.985


def clear_vessels(pixels: Array, inside: Mask, sigma_px: float) -> Mask:
    """The pixels along the middle of vessels that are about twice `sigma_px` wide."""
    dark, bright, anisotropy = _curvatures(pixels, sigma_px)
    least = CONTRAST * quantile(anisotropy, inside, 0.5)
    found = (_long(inside & (each > least)) for each in (dark, bright))
    return max(found, key=lambda each: anisotropy[each].sum())


def ridge_depth(pixels: Array, inside: Mask, sigma_px: float) -> float:
    """The curvature of the strongest long ridges, dark or bright, normalised so that scales compare."""
    dark, bright, anisotropy = _curvatures(pixels, sigma_px)
    least = CONTRAST * quantile(anisotropy, inside, 0.5)
    long = (each * _long(inside & (each > least)) for each in (dark, bright))
    return sigma_px**2 * max(quantile(each, inside, STRONGEST) for each in long)


def ridges(pixels: Array, sigma_px: float, least: float, length_px: int = MIN_LENGTH_PX) -> list[Mask]:
    """The long dark ridges and the bright ones, of at least this curvature."""
    return [_long(each > least, length_px) for each in _curvatures(pixels, sigma_px)[:2]]


def _curvatures(pixels: Array, sigma_px: float) -> tuple[Array, Array, Array]:
    """Across dark lines, across bright ones, and across whatever is there."""
    smooth = blur(pixels, sigma_px)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *orders, scale=1 / 4) for orders in ((2, 0), (0, 2), (1, 1)))
    # The sum and the difference of the Hessian's eigenvalues: alike on a line, not on a spot or a saddle.
    laplacian, anisotropy = xx + yy, magnitude([xx - yy, 2 * xy])
    # An edge curves too, on either side, but has no depth.
    square = np.ones((2 * round(3 * sigma_px) + 1,) * 2, np.uint8)
    dark, bright = (
        np.minimum(
            np.minimum(sign * laplacian, anisotropy),
            cv2.morphologyEx(smooth, hat, square) / (2 * sigma_px**2),
        )
        for sign, hat in ((1, cv2.MORPH_BLACKHAT), (-1, cv2.MORPH_TOPHAT))
    )
    return dark, bright, anisotropy


def _long(found: Mask, length_px: int = MIN_LENGTH_PX) -> Mask:
    # Grana's algorithm takes half as long as OpenCV's default to measure many specks.
    _, labels, boxes, _ = cv2.connectedComponentsWithStatsWithAlgorithm(
        found.view(np.uint8), 8, cv2.CV_32S, cv2.CCL_BBDT
    )
    long = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]) > length_px
    return long.take(labels) & found
