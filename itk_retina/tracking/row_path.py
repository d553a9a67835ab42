"""The eye's path through a scan: each row is matched alone, and Viterbi's algorithm joins the matches."""

import math
from itertools import pairwise

import cv2
import numpy as np

from itk_retina._util.types import Array, Points

# The features are smooth, so this many rows make one independent sample.
ROWS_PER_SAMPLE = 3
# The typical score of a row that truly matches, which makes a score a log-likelihood ratio.
MATCH_SCORE = 3.0
# What it costs, in nats, to move by one pixel from a row to the next.
STEP_NATS = 1.0
SMOOTHING_ROWS = 2.0


def row_path(fixed: Array, moving: Array, reach: Array) -> tuple[float, Points]:
    """By how many nats the likeliest path beats rest, and its shift in each row. Images have two channels."""
    ratios = _log_ratios(_row_sums(fixed, moving, reach))
    total, path = _viterbi(ratios)
    return total - float(ratios[:, reach[1], reach[0]].sum()), _smoothed(path - reach)


def _row_sums(fixed: Array, moving: Array, reach: Array) -> Array:
    """For each row of two images of two channels, the sum of their products at each shift in y and x."""
    height, width = fixed.shape[:2]
    spare = 2 * cv2.getOptimalDFTSize(-(-width // 2)) - width  # a real transform is slow at an odd length
    # OpenCV transforms two real rows several times as fast as one complex row.
    own, other = (
        [cv2.dft(np.pad(plane, ((rows, rows), (0, spare))), flags=cv2.DFT_ROWS) for plane in cv2.split(image)]
        for image, rows in ((fixed, 0), (np.roll(moving, reach[0], axis=1), reach[1]))
    )
    sums = np.empty((height, *(2 * reach[::-1] + 1)), np.float32)
    for shift in range(sums.shape[1]):
        first, second = (
            cv2.mulSpectrums(shifted[shift : shift + height], still, cv2.DFT_ROWS, conjB=True)
            for shifted, still in zip(other, own, strict=True)
        )
        sums[:, shift] = cv2.idft(first + second, flags=cv2.DFT_ROWS)[:, : sums.shape[2]]
    return sums


def _log_ratios(sums: Array) -> Array:
    """The log-likelihood ratio of a match against none. Chance is a row's own size where the images meet."""
    least = 1e-4 * max(sums.max(), -sums.min())
    counts = [np.count_nonzero(np.abs(row) > least) for row in sums]
    chance = np.sqrt(np.einsum("rij,rij->r", sums, sums) / np.maximum(counts, 1))
    # A row of a few pixels would score high on any of them.
    chance = np.maximum(chance, np.median(chance[chance > 0]) / 2 if chance.any() else 1).astype(np.float32)
    ratios = np.empty_like(sums)
    for row, size, ratio in zip(sums, chance, ratios, strict=True):  # a row stays in the cache
        scores = np.minimum(row / size, 2 * MATCH_SCORE)
        # As likely as not, a row shows nothing that the other image has.
        ratio[:] = cv2.log(0.5 + 0.5 * cv2.exp(MATCH_SCORE * (scores - MATCH_SCORE / 2))) / ROWS_PER_SAMPLE
    return ratios


def _viterbi(ratios: Array) -> tuple[float, Points]:
    """The best total, and its shift in each row as x, y. The eye rests, moves by a pixel, or jumps."""
    # By chance, the best of all the jumps gains the logarithm of their number.
    jump, square = 2 * math.log(ratios.size), np.ones((3, 3), np.uint8)
    totals = ratios.copy()
    for before, row in pairwise(totals):
        row += np.maximum(np.maximum(before, cv2.dilate(before, square) - STEP_NATS), before.max() - jump)
    path = [cv2.minMaxLoc(totals[-1])[3]]
    for row in totals[-2::-1]:
        (x, y), options = path[-1], row - jump
        near = slice(max(y - 1, 0), y + 2), slice(max(x - 1, 0), x + 2)
        options[near], options[y, x] = row[near] - STEP_NATS, row[y, x]
        path.append(cv2.minMaxLoc(options)[3])
    return float(totals[-1].max()), np.array(path[::-1], float)


def _smoothed(path: Points) -> Points:
    """Without the staircase of whole pixels, but with its jumps."""
    steps = np.diff(path, axis=0, prepend=path[:1])
    jumps = np.cumsum(steps * (np.abs(steps).max(axis=1, keepdims=True) > 1), axis=0)
    return jumps + cv2.GaussianBlur(
        path - jumps, (1, 0), 0, sigmaY=SMOOTHING_ROWS, borderType=cv2.BORDER_REPLICATE
    )
