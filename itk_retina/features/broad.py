"""Broad structure, such as a lesion, the disc or an aperture's rim, as against thin lines."""

import cv2
import numpy as np

from itk_retina._util.types import Mask
from itk_retina.features.filters import masked_mean
from itk_retina.features.vessels import blur, quantile
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import reduced

# Pixels across a field of view at which the widest vessel is too thin to survive a median of 5 x 5.
BROAD_SIZE = 100
# Where there are hardly any lines, a step still has to reach this fraction of their typical energy.
FLOOR = 0.2
# The wider vessels take up about this fraction of a retina, and a patch is measured against this surround.
VESSEL_FRACTION, SURROUND_PX = 0.05, 6


class Broad:
    """A level, shrunk so much, and split into what survives a median filter and the lines that do not."""

    def __init__(self, level: Level, shrink: float) -> None:
        self._size = level.size
        size = [max(round(length / max(shrink, 1)), 1) for length in level.size]
        inside = level.mask.astype(np.float32)
        weight, total = reduced(inside, size), reduced(level.pixels * inside, size)
        total /= np.float32(cv2.norm(total, cv2.NORM_INF) or 1)  # so that no square overflows
        self._counts = counts = weight > 0.5
        # Continued smoothly beyond the mask, whose edge is no step.
        small = np.where(counts, total / np.maximum(weight, 0.5), blur(total, 2) / (blur(weight, 2) + 1e-6))
        self._broad = cv2.medianBlur(small, 5)
        self._lines = (small - self._broad) * counts

    @property
    def steps(self) -> Mask:
        """Where more of the detail is broad than thin."""
        lines, steps = blur(self._lines**2, 1.5), blur((self._broad - blur(self._broad, 1.2)) ** 2, 0.8)
        return cv2.resize(steps - lines, self._size) > FLOOR * quantile(lines, self._counts, 0.5)

    @property
    def patches(self) -> Mask:
        """Where a broad area stands out more than the vessels do."""
        relief = np.abs(self._broad - masked_mean(self._broad, self._counts, SURROUND_PX)) * self._counts
        vessels = quantile(np.abs(self._lines), self._counts, 1 - VESSEL_FRACTION)
        return cv2.resize(blur(relief, 2), self._size) > vessels
