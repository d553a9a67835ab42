"""An aperture whose surround is not flat, as after equalising: a round step around all the vessels."""

import logging

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.features.ridges import clear_vessels
from itk_retina.features.vessels import blur
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import erode, resize_mask, sample, sample_mask

log = logging.getLogger(__name__)

SIZE = 256
RAYS = 96
# An aperture's radius is at least this fraction of the field of view's width.
MIN_RADIUS = 0.3
# The steepest fall on this fraction of the rays lies within this many pixels of one ellipse.
ON_RIM, RIM_PX = 0.6, 2.0
# Lines beyond it are under this fraction as dense as those within.
SPARSE = 0.35
# The rim is blurred, and often has a fringe.
FRINGE_PX = 4


def within_aperture(image: Pyramid) -> Pyramid:
    """The image with its mask cut down to such an aperture; as it is if it has none."""
    level = image.level(max(np.sqrt(np.prod(image.geometry.size)) / SIZE, 1))
    if np.count_nonzero(level.mask) < (SIZE / 4) ** 2:
        return image
    rim = _ellipse(_steepest_falls(level.pixels, level.mask))
    if rim is None:
        return image
    inside = cv2.ellipse(np.zeros(level.mask.shape, np.uint8), rim, 1, -1).view(np.bool_)
    within, beyond = (erode(level.mask & side, FRINGE_PX) for side in (inside, ~inside))
    if not (within.any() and beyond.any()):
        return image
    vessels = [clear_vessels(level.pixels, side, 1.2)[side].mean() for side in (within, beyond)]
    if vessels[1] >= SPARSE * vessels[0]:
        return image
    log.info("an aperture holds %.0f%% of an image", 100 * within.mean())
    size = np.maximum(level.size, image.mask.shape[::-1]).tolist()
    return image.with_mask(resize_mask(within, size) & resize_mask(image.mask, size))


def _steepest_falls(pixels: Array, mask: Mask) -> Points:
    """On rays from the middle of the mask, where the brightness falls most."""
    moments = cv2.moments(mask.view(np.uint8))
    middle = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    radii = np.arange(MIN_RADIUS * np.sqrt(moments["m00"]), np.hypot(*mask.shape) / 2)
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    places = (middle[:, None, None] + np.array([np.cos(angles), np.sin(angles)])[..., None] * radii).astype(
        np.float32
    )
    profiles, known = sample(blur(pixels, 1), places), sample_mask(mask, places)
    falls = (profiles[:, :-2] - profiles[:, 2:]) * (known[:, :-2] & known[:, 2:])
    return places[:, np.arange(RAYS), falls.argmax(axis=1) + 1].T


def _ellipse(points: Points) -> cv2.typing.RotatedRect | None:
    """The ellipse that most of the points lie on, by least trimmed squares, if there is one."""
    kept = points
    for fraction in (0.9, 0.8, 0.7, ON_RIM, ON_RIM, ON_RIM):
        found = centre, axes, degrees = cv2.fitEllipse(kept)
        if not min(axes) > max(axes) / 2 > 0:
            return None
        turned = ((points - centre) @ [1, 1j]) * np.exp(-1j * np.radians(degrees))
        misses = np.abs(np.hypot(turned.real / axes[0], turned.imag / axes[1]) - 0.5) * np.mean(axes)
        order = np.argsort(misses)[: round(fraction * len(points))]
        kept = points[order]
    return found if misses[order].max() < RIM_PX else None
