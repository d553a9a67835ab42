"""Making a new field meet the montage along its seam, in place and in tone. Both fade away from the seam."""

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.eye.montage.field import local_mean
from itk_retina.eye.montage.seam import distance_to
from itk_retina.features.vessels import blur
from itk_retina.images.overlay import filled
from itk_retina.images.resample import resize, sample

# In cells: how far from a seam the two are compared, and the blurs of a shift and of a tone along it.
BAND, SHIFT_SIGMA, TONE_SIGMA = 2, 3.0, 1.5
# As fractions of the field's width: how far a shift and a tone reach into it.
SHIFT_REACH, TONE_REACH = 0.12, 0.25
# The most that it is moved, in working pixels, and that its logarithm is changed.
MAX_SHIFT, MAX_TONE = 3.0, 0.7
STEPS = 4
# Against the band's mean squared gradient, the damping that keeps plain retina where it is.
DAMPING = 0.05
# A shift counts in full where the two then correlate by the second of these, and not at all below the first.
TRUSTED = (0.3, 0.6)


def shifts(reliefs: Array, seam: Mask, both: Mask) -> Array:
    """For each cell, the x and y in working pixels by which the new field's vessels are off from the old.

    By Lucas and Kanade's method, on the `reliefs` of the old and the new.
    """
    size, fine = seam.shape[::-1], reliefs.shape[:0:-1]
    band = both & (distance_to(seam) <= BAND)
    # A relief is unreliable at the very edge of the overlap.
    band &= distance_to(~both) > 1

    def around(product: Array) -> Array:
        return blur(resize(product, size) * band, SHIFT_SIGMA)

    old, new = reliefs / (np.sqrt((reliefs**2).mean(axis=(1, 2), keepdims=True)) + 1e-9)
    gx, gy = (cv2.Sobel(old, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, xy, yy = around(gx * gx), around(gx * gy), around(gy * gy)
    if not band.any() or not (damping := DAMPING * float((xx + yy)[band].mean())) > 0:
        return np.zeros((2, *seam.shape), np.float32)
    xx, yy = xx + damping, yy + damping
    found, pixels = np.zeros((2, *seam.shape), np.float32), np.indices(fine[::-1], np.float32)[::-1]
    shifted = new
    for _ in range(STEPS):
        bx, by = (around(gradient * (old - shifted)) for gradient in (gx, gy))
        found += np.array([yy * bx - xy * by, xx * by - xy * bx]) / (xx * yy - xy * xy)
        np.clip(found, -MAX_SHIFT, MAX_SHIFT, out=found)
        shifted = sample(new, pixels + np.array([resize(each, fine) for each in found]))
    correlation = around(old * shifted) / (np.sqrt(around(old * old) * around(shifted * shifted)) + 1e-9)
    found *= np.clip((correlation - TRUSTED[0]) / (TRUSTED[1] - TRUSTED[0]), 0, 1)
    return _spread(found, seam, SHIFT_REACH)


def tones(difference: Array, seam: Mask, both: Mask) -> Array:
    """For each cell and channel, what to add to the new logarithm, from the `difference` old less new."""
    along = local_mean(difference, both & (distance_to(seam) <= 1), TONE_SIGMA).clip(-MAX_TONE, MAX_TONE)
    return np.moveaxis(_spread(np.moveaxis(along, -1, 0), seam, TONE_REACH), 0, -1)


def _spread(planes: Array, seam: Mask, reach: float) -> Array:
    """Values on the seam, carried smoothly away from it and down to zero."""
    distance, everywhere = distance_to(seam), np.ones_like(seam)
    near = np.maximum(1 - distance / (reach * max(seam.shape)), 0)
    spread = [filled(np.ascontiguousarray(plane), distance > 1, everywhere) for plane in planes]
    return np.array(spread) * (near * near * (3 - 2 * near))
