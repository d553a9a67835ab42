"""Where a frame lies on another, to a coarse pixel: cross-correlation at every shift."""

from collections.abc import Sequence

import cv2
import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.pyramid import Level
from itk_retina.tracking.frame import Frame
from itk_retina.transforms.fit import affine_matrix, rotation_matrix

# Frames are sought up to this fraction of a side apart, where they share at least that fraction of one.
REACH, MIN_OVERLAP = 0.7, 0.2
# The search's level is the coarsest with this many pixels.
MIN_PIXELS = 96**2


def search_level(frame: Frame) -> int:
    return max((i for i, level in enumerate(frame.levels) if level.pixels.size >= MIN_PIXELS), default=0)


def located(frame: Frame, key: Frame, rotations: Sequence[float]) -> tuple[float, Array]:
    """The best score, in standard deviations of chance, and its matrix from `frame` to `key`."""
    own, theirs = (each.levels[search_level(frame)] for each in (frame, key))
    spectrum, area = _spectra(own, np.eye(3))
    found = []
    for degrees in rotations:
        middle = (np.array(theirs.size) - 1) / 2
        turn = affine_matrix(rotation_matrix(degrees), middle, middle)
        if degrees not in key.spectra:
            key.spectra[degrees] = _spectra(theirs, turn)
        sums, shared = (
            cv2.idft(
                cv2.mulSpectrums(first, second, 0, conjB=True), flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT
            )
            for first, second in zip(key.spectra[degrees], (spectrum, area), strict=True)
        )
        enough = shared > max(MIN_OVERLAP * shared.max(), 1)
        scores = sums / np.sqrt(np.maximum(shared, 1)) * enough
        _, best, _, peak = cv2.minMaxLoc(scores)
        chance = np.sqrt(np.vdot(scores, scores) / max(np.count_nonzero(enough), 1)) + 1e-12
        span = np.array(scores.shape[::-1])
        shift = scaling_matrix((1, 1), (peak + span // 2) % span - span // 2)
        found.append((float(best / chance), theirs.to_full @ turn @ shift @ own.from_full))
    return max(found, key=lambda each: each[0])


def _spectra(level: Level, turn: Array) -> tuple[Array, Array]:
    """Of the pixels and of the mask, with room for the shifts."""
    span = [cv2.getOptimalDFTSize(round((1 + REACH) * length)) for length in level.size]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels, mask = (
        cv2.dft(cv2.warpAffine(each, turn[:2], span, flags=flags))
        for each in (level.pixels, level.mask.astype(np.float32))
    )
    return pixels, mask
