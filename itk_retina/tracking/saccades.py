"""Starts for the fit of a frame in which the eye jumps."""

from dataclasses import replace

import cv2
import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.pyramid import Level
from itk_retina.tracking.check import SACCADE_SLOPE
from itk_retina.tracking.fit import Comparison, Fit
from itk_retina.tracking.motion import ROWS, motion_of
from itk_retina.tracking.row_path import row_path

# Knots down such a frame.
DENSE_KNOTS = 85
# Wandering through noise gains less than this.
SACCADE_NATS = 8.0
# A jump is sought this many knots before and after where the path has it.
LEEWAY = 10


def through_saccades(fit: Fit, seen: Comparison, key: Level, fractions: Array) -> Fit | None:
    """A new start from the likeliest path of the rows, if that is clearly no straight one."""
    level = seen.level
    reach = np.round(fractions * level.size).astype(int)
    matrix = fit.motion.matrix(fit.coefficients)
    # A jump passes for a shear or a stretch, so only the rows' own direction and length are kept.
    (a, b), middle = matrix[:2, 0], (np.array(fit.motion.size) - 1) / 2
    agreeing = np.maximum(seen.row_moments[2].sum(axis=1), 0)
    middle[1] = level.to_full[1] @ [0, cv2.blur(agreeing[:, None], (1, len(agreeing) // 4)).argmax(), 1]
    matrix[:2, :2] = [[a, -b], [b, a]]
    matrix[:2, 2] = (fit.motion.basis(middle[None]) @ fit.coefficients)[0] - matrix[:2, :2] @ middle
    around = np.array([[1, 0, -reach[0] // 2], [0, 1, -reach[1]], [0, 0, 1]])
    own = np.pad(level.pixels, -around[1::-1, [2, 2]])
    to_key = (key.from_full @ matrix @ level.to_full @ around)[:2]
    other = cv2.warpAffine(key.pixels, to_key, own.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    own, other = (np.dstack([each, cv2.Sobel(each, -1, 1, 0, ksize=1)]) for each in (own, other))
    gain, shifts = row_path(own, other, reach)
    if gain < SACCADE_NATS:
        return None
    motion = motion_of(fit.motion.size, DENSE_KNOTS)
    rows = (motion.knot_rows - level.to_full[1, 2]) / level.to_full[1, 1] + reach[1]
    path = shifts[rows.round().astype(int).clip(0, len(shifts) - 1)] @ (matrix @ level.to_full)[:2, :2].T
    coefficients = motion.of_matrix(matrix)
    coefficients[ROWS] = path - path.mean(axis=0)
    coefficients[2] += path.mean(axis=0)
    return Fit(motion, coefficients)


def with_jump_timed(fit: Fit, level: Level, key: Level) -> Fit:
    """With its largest jump on the row that suits a fine level best. The path has seen only a coarse one."""
    motion, rows = fit.motion, fit.coefficients[ROWS]
    speeds = motion.speeds(fit.coefficients)
    slow, peak = np.flatnonzero(speeds < SACCADE_SLOPE), speeds.argmax()
    if speeds[peak] < SACCADE_SLOPE:
        return fit
    first, last = slow[slow < peak].max(initial=0), slow[slow > peak].min(initial=len(speeds) - 1) + 1
    knots = np.arange(max(first - LEEWAY, 0), min(last + LEEWAY + 1, len(rows)))

    def jumping_at(knot: int) -> Array:
        coefficients = fit.coefficients.copy()
        own = np.where(knots < knot, np.minimum(knots, first), np.maximum(knots, last))
        coefficients[ROWS][knots] = rows[own]
        return coefficients

    def agreement(coefficients: Array) -> Array:
        """Summed from the top down to each knot."""
        _, rr, fr = Comparison.of(level, key, motion.coordinates(coefficients, level)).row_moments.sum(axis=2)
        return np.interp(
            motion.knot_rows, level.to_full[1, 1] * (np.arange(len(fr)) + 0.5), np.cumsum(fr - rr / 2)
        )

    before, after = agreement(jumping_at(len(rows))), agreement(jumping_at(0))
    timed = jumping_at(knots[((before - after)[knots] + (before - after)[knots - (knots > 0)]).argmax()])
    return replace(fit, coefficients=timed) if agreement(timed)[-1] > agreement(fit.coefficients)[-1] else fit
