"""Features that look alike in every retinal modality, since they ignore lighting, contrast and its sign.

All lengths are in pixels of the level that they are computed on, where a large vessel is a few pixels wide.
"""

import math

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.features.filters import magnitude
from itk_retina.images.resample import erode

# What varies more slowly is lighting; the grain of a texture and the contrast are taken over wider parts.
LIGHTING_SIGMA_PX, GRAIN_SIGMA_PX, CONTRAST_SIGMA_PX = 3.7, 5.3, 6.1
# What two steps down a Gaussian pyramid and two steps up blur by, in square pixels.
PYRAMID_VARIANCE = 10.0
# Detail is cut off at this many times its mean size, so that no mark or reflex drowns the vessels beside it.
MAX_DETAIL = 3.0
# Smoothing before the gradient and after squaring it.
EDGE_SIGMA_PX = 0.8
POOL_SIGMA_PX = 1.0
# This close to a mask's edge, a filter sees only one side.
MARGIN_PX = 2
# Single precision leaves ripples of up to this fraction of the brightness in a flat image.
ROUNDING = 1e-5
SAMPLE = 12_000

_DIFFERENCE = np.array([[-0.5, 0, 0.5]], np.float32)


def detail(pixels: Array, mask: Mask, limit: float = MAX_DETAIL) -> Array:
    """The image less its lighting, scaled to about unit size, and zero outside the mask."""
    inside = mask.astype(np.float32)
    largest = cv2.norm(pixels, cv2.NORM_INF) + 1e-30
    pixels = cv2.multiply(pixels, inside, scale=1 / largest)  # so that no sum overflows
    lighting = _coarse(pixels, LIGHTING_SIGMA_PX) / (_coarse(inside, LIGHTING_SIGMA_PX) + 1e-20)
    lighting = _enlarged(lighting, pixels.shape)
    rest = np.subtract(pixels, lighting, out=lighting)
    rest *= inside
    size = cv2.norm(rest, cv2.NORM_L1)
    if not size > ROUNDING * cv2.norm(pixels, cv2.NORM_L1):
        return np.zeros_like(rest)
    rest *= np.float32(np.count_nonzero(mask) / size)
    return np.clip(rest, -limit, limit, out=rest)


def orientation(details: Array, mask: Mask) -> Array:
    """The doubled-angle gradient (Lx + i Ly)^2 over the local energy, as two channels.

    Doubling the angle makes both flanks of a vessel, bright or dark, point the same way.
    """
    inside = erode(mask, MARGIN_PX, border=True).astype(np.float32)
    x, y = gradient(blur(details, EDGE_SIGMA_PX), ksize=3)
    x *= inside
    y *= inside
    xx, yy = x * x, y * y
    energy = blur(xx + yy, POOL_SIGMA_PX)
    floor = 0.1 * cv2.mean(energy)[0] + 1e-12
    gain = inside / cv2.addWeighted(energy, 1, _low_pass(energy, CONTRAST_SIGMA_PX), 0.5, floor)
    channels = [blur(part, POOL_SIGMA_PX) * gain for part in (xx - yy, 2 * x * y)]
    # Without its local mean, texture that merely runs the same way in two eyes does not match.
    return cv2.merge([(part - _low_pass(part, GRAIN_SIGMA_PX)) * inside for part in channels])


def band(details: Array, mask: Mask) -> Array:
    """One band-pass at the width of vessels, divided by the local contrast. It keeps their sign."""
    fine = blur(details, EDGE_SIGMA_PX)
    passed = (fine - blur(fine, 2.0)) * erode(mask, MARGIN_PX, border=True)
    return passed * _gain(passed, mask)


def bands(details: Array, mask: Mask) -> Array:
    """Three band-passes and two gradient magnitudes along the first axis, each over the local contrast.

    All are symmetric filters, so no mix of them can stand in for a shift.
    """
    fine = blur(details, EDGE_SIGMA_PX)
    middle = blur(fine, 1.4)
    coarse = blur(middle, 2.0)
    gain = _gain(fine - coarse, mask)
    slopes = [magnitude(gradient(each)) for each in (fine, middle)]
    for slope in slopes:
        slope -= _low_pass(slope, CONTRAST_SIGMA_PX)
    fine -= middle
    middle -= coarse
    stack = np.empty((5, *details.shape), np.float32)
    for feature, plane in zip((fine, middle, coarse, *slopes), stack, strict=True):
        np.multiply(feature, gain, out=plane)
    return stack


def gradient(image: Array, ksize: int = 1) -> tuple[Array, Array]:
    """By x and by y, for each channel: central differences, or with `ksize` 3 Sobel's, more isotropic."""
    if ksize == 1:
        return cv2.filter2D(image, -1, _DIFFERENCE), cv2.filter2D(image, -1, _DIFFERENCE.T)
    return cv2.Sobel(image, -1, 1, 0, None, ksize, 1 / 8), cv2.Sobel(image, -1, 0, 1, None, ksize, 1 / 8)


def quantile(image: Array, inside: Mask, fraction: float) -> float:
    """Of a sample of the pixels `inside`, some thousands strong; zero if there are none."""
    step = int(np.sqrt(inside.size / SAMPLE)) + 1
    values = image[::step, ::step][inside[::step, ::step]]
    rank = int(fraction * (len(values) - 1))
    return float(np.partition(values, rank)[rank]) if len(values) else 0.0


def _gain(passed: Array, mask: Mask) -> Array:
    contrast = np.sqrt(_coarse(passed * passed, CONTRAST_SIGMA_PX))
    typical = cv2.mean(contrast, np.ascontiguousarray(mask[::4, ::4]).view(np.uint8))[0]
    return _enlarged(1 / (contrast + (0.5 * typical + 1e-12)), passed.shape)


def blur(image: Array, sigma: float) -> Array:
    width = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (width, width), sigma)


def _low_pass(image: Array, sigma: float) -> Array:
    return _enlarged(_coarse(image, sigma), image.shape)


def _coarse(image: Array, sigma: float) -> Array:
    """A sixteenth of the pixels, such that `_enlarged` makes them the image under a wide blur."""
    return blur(cv2.pyrDown(cv2.pyrDown(image)), math.sqrt(sigma**2 - PYRAMID_VARIANCE) / 4)


def _enlarged(coarse: Array, shape: tuple[int, ...]) -> Array:
    half = cv2.pyrUp(coarse, dstsize=[-(-length // 2) for length in shape[::-1]])
    return cv2.pyrUp(half, dstsize=shape[::-1])
