"""The layer that two images share under one map. Marks are such a layer, and the retina is another."""

import logging
from dataclasses import replace

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.features.vessels import ROUNDING, blur, quantile
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.overlay import filled
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import erode, sample_mask
from itk_retina.stages.overlap import View
from itk_retina.stages.pair import Pair
from itk_retina.transforms import Map, Transform

log = logging.getLogger(__name__)

# Pixels across a field of view: to see whether there is a layer, and to take it out.
GLANCE_SIZE, SIZE = 200, 560
# The band-passes for thin and for wide marks.
SIGMAS_PX = (0.6, 1.2)
# Detail is shared if it is this well correlated, with this many times the energy of the calmest quarter.
CORRELATION, ENERGY = 0.7, 2.5
# Unrelated vessels cross in specks of fewer pixels than this, in the finer band.
MIN_PIXELS = 12
# A layer's correlation has fallen off at these shifts, and it stands this factor above what is left there.
NEARBY_PX = ((0, 3), (2, 2), (3, 0), (2, -2))
PEAK = 1.3
# One chance crossing of two vessels amounts to fewer perfectly matching pixels than this.
MIN_MATCHES = 40


def shares_layer(pair: Pair, current: Transform) -> bool:
    """Whether the images' fine detail matches better under this very map than a few pixels to its sides."""
    view = _view(pair, current, GLANCE_SIZE)
    inside = erode(view.both, 3, border=True)
    first, second = (
        each * inside / np.sqrt(energy + quantile(energy, inside, 0.5) + 1e-30)
        for each in _details(view, SIGMAS_PX[0])
        for energy in [blur(each * each, 2)]
    )

    def shared(y: int, x: int) -> float:
        # The fourth power counts a few strong matches, in either sign, above many weak ones.
        local = cv2.blur(first * np.roll(second, (y, x), (0, 1)), (5, 5))
        return cv2.norm(local * local, cv2.NORM_L2SQR)

    # A straight line matches along itself, so one direction is let off.
    beside = sorted(max(shared(y, x), shared(-y, -x)) for y, x in NEARBY_PX)[-2]
    return shared(0, 0) > PEAK * beside + MIN_MATCHES


def likeliest_shift(pair: Pair, current: Transform) -> Transform:
    """The map after the shift under which most detail coincides, in either sign, by phase correlation."""
    view = _view(pair, current, SIZE)
    first, second = (
        np.fft.rfft2(detail * erode(level.mask, 4, border=True))
        for detail, level in zip(_details(view, SIGMAS_PX[0]), (view.fixed, view.moving), strict=True)
    )
    cross = first.conj() * second
    peaks = np.fft.fftshift(np.fft.irfft2(cross / np.sqrt(np.abs(cross) + 1e-30), view.both.shape))
    shift = np.subtract(cv2.minMaxLoc(np.abs(peaks))[3], np.array(view.fixed.size) // 2)
    return Map(scaling_matrix((1, 1), view.fixed.to_full[:2, :2] @ shift)).then(current)


def without_layer(pair: Pair, current: Transform, sparing: Transform | None = None) -> Pair:
    """Both images with what they share under a map painted over, unless they share it under another too."""
    view = _view(pair, current, SIZE)
    shared = [_shared(view, sigma) for sigma in SIGMAS_PX]
    if sparing is not None:
        other = _view(pair, sparing, SIZE)
        shared = [
            each & erode(~_shared(other, sigma), 1) for each, sigma in zip(shared, SIGMAS_PX, strict=True)
        ]
    around = cv2.morphologyEx(np.logical_or(*shared).view(np.uint8), cv2.MORPH_CLOSE, _disc(4))
    around = cv2.dilate(around, _disc(1)).view(np.bool_)
    # The filters spread a mark far beyond its width, but only its own pixels stand out in both images.
    first, second = (_standing_out(level, around) for level in (view.fixed, view.moving))
    layer = cv2.dilate((first & second).view(np.uint8), _disc(1)).view(np.bool_)
    log.info("%.1f%% of the fixed image is painted over", 100 * layer.mean())
    level = _level(pair.moving, SIZE)
    back = current.inverse.between(level.to_full, view.fixed.from_full).on_grid(level.size, 16)
    fixed, moving = pair.fixed.painted_over(layer), pair.moving.painted_over(sample_mask(layer, back))
    return replace(pair, fixed=fixed, moving=moving)


def _level(image: Pyramid, size: int) -> Level:
    return image.level(max(image.extent / size, np.sqrt(np.prod(image.geometry.size)) / (3 * size), 1))


def _view(pair: Pair, current: Transform, size: int) -> View:
    fixed = _level(pair.fixed, size)
    return View.of(fixed, pair.moving.level(max(current.scale * Map(fixed.to_full).scale, 1)), current, 16)


def _details(view: View, sigma: float) -> list[Array]:
    """Band-passed, scaled so that no product overflows, and without rounding error, which is shared too."""
    details = []
    for level in (view.fixed, view.moving):
        pixels = level.pixels / np.float32(cv2.norm(level.pixels, cv2.NORM_INF) or 1)
        band = blur(pixels, sigma) - blur(pixels, 2 * sigma)
        details.append(band * (np.abs(band) > ROUNDING))
    return details


def _shared(view: View, sigma: float) -> Mask:
    """Where the images' detail agrees, in either sign. A mark may lie beyond either field of view."""
    first, second = _details(view, sigma)
    own, other, cross = (
        blur(product, 2 * sigma) for product in (first * first, second * second, first * second)
    )
    found = cross * cross > CORRELATION**2 * own * other
    for energy in (own, other):
        found &= energy > ENERGY * quantile(energy, view.both, 0.25)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
    return found & (boxes[:, cv2.CC_STAT_AREA] >= MIN_PIXELS * (sigma / SIGMAS_PX[0]) ** 2)[labels]


def _standing_out(level: Level, holes: Mask) -> Mask:
    ripple = quantile(np.abs(level.pixels - blur(level.pixels, 2)), level.mask & ~holes, 0.5)
    return np.abs(level.pixels - filled(level.pixels, holes, level.mask)) > ripple


def _disc(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
