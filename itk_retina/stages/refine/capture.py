"""Graduated optimisation on block matches of the orientation, which brings a map within reach of `refine`."""

import logging
from dataclasses import replace

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.refine.gauss_newton import GaussNewton, LocalLikelihoods, positive_part, spans_plane
from itk_retina.stages.vessels import WINDOWS, matched, orientations
from itk_retina.transforms import Transform

log = logging.getLogger(__name__)

# Pixels across a whole field of view at which the search's error is within a window's reach.
CAPTURE_SIZE = 180
DENSE_WINDOWS = replace(WINDOWS, step=WINDOWS.width * 2 // 3)
# The typical score of a window that truly matches, which makes a score a log-likelihood ratio.
MATCH_SCORE = 2.0
# The odds that a window shows nothing in common, such as a lesion that only one modality sees.
OUTLIER_ODDS = 1.0
# How far from the present map a window's match is sought, in pixels, step by step.
SPREADS = (4.0, 3.0, 2.0, 1.5, 1.0, 1.0)


def capture(overlap: Overlap, size: float, model: str) -> tuple[Transform, float]:
    """Draw a map that is within a few pixels of a grid of this `size` onto the vessels.

    The number is the windows' summed score there over the root of their count, by which maps can be ranked.
    """
    reach = DENSE_WINDOWS.reach
    view = overlap.view(size, reach)
    matches = matched(orientations(view), view.both, DENSE_WINDOWS)
    if not spans_plane(matches.centres):
        return overlap.map, 0.0
    fit, scores = GaussNewton(overlap, model, view.fixed.to_full, matches.centres), matches.scores
    # Beyond the reach, the likelihood ratio is taken to be 1, so only its excess over that counts.
    ratios = np.exp(MATCH_SCORE * (np.minimum(scores, 3 * MATCH_SCORE) - MATCH_SCORE / 2))
    excess = (ratios - 1).reshape(len(scores), 2 * reach + 1, -1).astype(np.float64)
    for spread in SPREADS:
        fit.step(_likelihoods(excess, fit.shifts, spread))
    at = np.clip(np.round(fit.shifts).astype(int) + reach, 0, 2 * reach) @ [1, 2 * reach + 1]
    score = float(scores[np.arange(len(at)), at].sum() / np.sqrt(len(at)))
    log.info("capture at scale %.3g: %d windows score %.1f", overlap.map.scale, len(at), score)
    return fit.map, score


def _likelihoods(excess: Array, shifts: Points, spread: float) -> LocalLikelihoods:
    """Of each window about its present shift, smoothed by a Gaussian of this `spread`.

    `excess` is, for each window, a small image of how far the likelihood ratio of each shift is above 1.
    """
    offsets = np.arange(-DENSE_WINDOWS.reach, DENSE_WINDOWS.reach + 1) - shifts[..., None]
    prior = np.exp(offsets * offsets / (-2 * spread**2)) / (np.sqrt(2 * np.pi) * spread)
    # The Gaussian is separable, so two products give the sums of y^i x^j for all i and j up to 2.
    powers = np.stack([prior, prior * offsets, prior * offsets * offsets], axis=2)
    sums = powers[:, 1] @ excess @ powers[:, 0].swapaxes(1, 2)
    sums /= sums[:, :1, :1] + 1 + OUTLIER_ODDS
    mean, total = sums[:, [0, 1], [1, 0]], sums[:, :1, :1] * np.eye(2)
    moment = sums[:, [[0, 1], [1, 2]], [[2, 1], [1, 0]]] - mean[:, :, None] * mean[:, None]
    hessian = positive_part(total * spread**2 - moment) + 0.2 * spread**2 * np.abs(total)
    return LocalLikelihoods(mean / spread**2, hessian / spread**4)
