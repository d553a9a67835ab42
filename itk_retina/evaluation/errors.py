"""How far an alignment is from the truth (thesis 3.4), and FIRE's area under the success curve."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.evaluation.truth import Truth, placement
from itk_retina.images.geometry import apply_matrix

# The thresholds over which FIRE averages the fraction of successes (Hernandez-Matas et al., 2017).
AUC_THRESHOLDS_PX = np.arange(1, 26)
# An "ok" is false beyond this many tolerances; just over one, the landmarks' own noise may be to blame.
FALSE_OK_TOLERANCES = 2


@dataclass(frozen=True)
class Errors:
    """How far a map is from the truth, in moving pixels and degrees.

    Attributes:
        translation_error_px, rotation_error_deg, corner_error_px: the thesis's T_err, R_err and Reg_err. They
            compare where the truth and the map lay the template, by a linear fit to each.
        landmark_error_px: the mean distance of the mapped landmarks from their partners.
    """

    translation_error_px: float
    rotation_error_deg: float
    corner_error_px: float
    landmark_error_px: float


LOST = Errors(math.inf, math.inf, math.inf, math.inf)


def measure_errors(fixed_to_moving: Callable[[Points], Points], truth: Truth) -> Errors:
    found = fixed_to_moving(truth.fixed)
    if not np.isfinite(found).all():
        return LOST
    true, own = (placement(truth.fixed, side, like=truth.moving) for side in (truth.moving, found))
    misses = apply_matrix(own - true, truth.corners)
    return Errors(
        float(np.linalg.norm(misses.mean(axis=0))),
        _degrees_between(own, true),
        float(np.linalg.norm(misses, axis=1).mean()),
        float(np.linalg.norm(found - truth.moving, axis=1).mean()),
    )


def success_curve(errors_px: Sequence[float], thresholds_px: Array) -> Array:
    """The fraction of errors under each threshold."""
    return np.searchsorted(np.sort(errors_px), thresholds_px) / len(errors_px)


def auc(errors_px: Sequence[float]) -> float:
    return float(success_curve(errors_px, AUC_THRESHOLDS_PX).mean())


def _degrees_between(first: Array, second: Array) -> float:
    """The angle of the rotation nearest to the one that takes one linear part to the other."""
    u, _, vt = np.linalg.svd(first[:-1, :-1] @ np.linalg.pinv(second[:-1, :-1]))
    # The chord keeps its precision at small angles, where the trace's arc cosine does not.
    chord = np.linalg.norm(u @ vt - np.eye(len(u))) / np.sqrt(8)
    return float(np.degrees(2 * np.arcsin(min(chord, 1))))
