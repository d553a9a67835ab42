"""The thesis's optic disc finder (section 7.1, after Mahfouz and Fahmy): two searches in one dimension."""

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask

# The thesis's windows of 20 and 50 pixels, as fractions of the longer side of its 564 x 367 photographs.
COLUMN_WINDOW = 20 / 564
ROW_WINDOW = 50 / 564


def projection_centre(grey: Array, mask: Mask | None = None) -> tuple[float, float]:
    """A pixel x, y on the disc: the column with most vertical edges, then its row with most horizontal ones.

    Vessels leave the disc upwards and downwards, and its upper and lower rims cross that column. Only pixels
    of `mask`, which has the shape of `grey`, count. There is always an answer, even with no disc in view.
    """
    inside = np.ones(grey.shape, np.uint8) if mask is None else mask.astype(np.uint8)
    # Sobel's operator must not reach the aperture's edge.
    inside = cv2.erode(inside, np.ones((3, 3), np.uint8))
    pixels = grey.astype(np.float32)
    across, down = (np.abs(cv2.Sobel(pixels, cv2.CV_32F, *order)) * inside for order in ((1, 0), (0, 1)))
    width, height = (int(fraction * max(grey.shape)) | 1 for fraction in (COLUMN_WINDOW, ROW_WINDOW))
    x = _fullest_window(across.sum(axis=0), width)
    y = _fullest_window(down[:, max(x - width // 2, 0) : x + width // 2 + 1].sum(axis=1), height)
    return float(x), float(y)


def _fullest_window(profile: Array, width: int) -> int:
    """The middle of the window with the largest sum, and of the run of such windows if there are several."""
    sums = np.convolve(np.pad(profile.astype(np.float64), width // 2), np.ones(width), "valid")
    best = np.flatnonzero(sums >= sums.max() * (1 - 1e-9))
    return int(best[len(best) // 2])
