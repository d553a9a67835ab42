"""A test against chance, window by window, of whether two retinal images agree under a map.

If the images were unrelated, a window would correlate no better where the map puts it than a few pixels
away, so the rank of that correlation among all nearby shifts is a p-value. Fisher's method sums them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.features.vessels import MARGIN_PX
from itk_retina.images.resample import erode
from itk_retina.stages.judge.windows import SLIDE_PX, SLOPE_RIPPLE, reported, slack
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.vessels import WINDOWS, matched, orientations, weighted_variates
from itk_retina.transforms import Transform
from itk_retina.verdict import Window

SIZE = 230
FLAT_PX = 11
# Orientation counts for less than the canonical variates, which are fitted to the two modalities.
ORIENTATION_WEIGHT = 0.6
# What searching and fitting gain by chance alone, in nats: a quadratic map, and a spline on top of it.
FITTED_NATS, SPLINE_NATS = 20.0, 20.0
QUADRATIC_PARAMETERS = 6
# A window agrees if its best score is at least CLEAR and lies near the map. It disagrees if a
# score of STRONG lies elsewhere, MARGIN above any near the map, as a few in a hundred do by chance.
CLEAR, STRONG, MARGIN = 2.5, 3.5, 1.5
CHANCE_DISAGREEMENT = 0.05
# Two apertures can coincide only in an overlap that is at least this fraction of the wider image's width.
APERTURE_FRACTION = 0.45


@dataclass(frozen=True)
class Agreement:
    """`evidence` is in standard deviations above chance, and `core_evidence` is that without the rim.

    `coverage` is the fraction of the overlap that agreeing windows span, and `slack` that of their score
    that they keep when the map slides or rotates in the way that they resist least.
    """

    evidence: float = 0.0
    core_evidence: float = 0.0
    coverage: float = 0.0
    windows: tuple[Window, ...] = ()
    slack: float = 0.0

    def count(self, agrees: bool) -> int:
        return sum(window.agrees is agrees for window in self.windows)

    @property
    def dissent(self) -> float:
        """Disagreeing windows, beyond what chance gives, for each one that agrees."""
        by_chance = CHANCE_DISAGREEMENT * (len(self.windows) - self.count(True))
        return max(self.count(False) - by_chance - by_chance**0.5, 0) / max(self.count(True), 1)


def examine(overlap: Overlap) -> Agreement:
    view = overlap.view(SIZE, WINDOWS.reach)
    found = weighted_variates(view, 2)
    if found is None:
        return Agreement()
    masks = (erode(level.mask, MARGIN_PX, border=True) for level in (view.fixed, view.moving))
    variates = [cv2.copyTo(image, mask.view(np.uint8)) for image, mask in zip(found, masks, strict=True)]
    inside = view.core & erode(_varies(view.fixed.pixels) & _varies(view.moving.pixels), FLAT_PX // 2)
    matches = matched(variates, inside)
    if not len(matches.centres):
        return Agreement()
    scores = matches.scores + ORIENTATION_WEIGHT * matched(orientations(view), inside).scores
    scores /= np.sqrt(1 + ORIENTATION_WEIGHT + ORIENTATION_WEIGHT**2)  # the two correlate by about a half
    # Fisher's terms, -log p - 1: each has a mean of 0 and a variance of about 1 by chance.
    surprises = -np.log(np.mean(scores >= WINDOWS.at_rest(scores)[:, None], axis=1)) - 1
    near, best = WINDOWS.peaks(scores)
    agrees, disagrees = (near > CLEAR) & (near > best - 0.3), (best > STRONG) & (near < best - MARGIN)
    rim = _on_rim(matches.centres, scores, agrees) & (overlap.relative_width > APERTURE_FRACTION)
    return Agreement(
        _evidence(surprises, overlap.map),
        _evidence(surprises[~rim], overlap.map),
        _spanned(matches.centres[agrees]) / _spanned(matches.centres),
        reported(view, matches, agrees, disagrees),
        slack(matches, scores, agrees),
    )


def _varies(pixels: Array) -> Mask:
    """Not flat or a plain slope: those hold only rounding error and filter tails, which always match."""
    box = np.ones((FLAT_PX, FLAT_PX), np.uint8)
    change, ripple = (
        cv2.morphologyEx(image, cv2.MORPH_GRADIENT, box)
        for image in (pixels, pixels - cv2.blur(pixels, box.shape))
    )
    return (change > 0.01 * cv2.mean(change)[0]) & (ripple > SLOPE_RIPPLE * change)


def _evidence(surprises: Array, current: Transform) -> float:
    flexible = current.nonlinear_parameters > QUADRATIC_PARAMETERS
    return float((surprises.sum() - FITTED_NATS - SPLINE_NATS * flexible) / np.sqrt(max(len(surprises), 1)))


def _spanned(centres: Points) -> float:
    corners = centres[:, None] + np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * WINDOWS.width / 2
    return cv2.contourArea(cv2.convexHull(corners.reshape(-1, 2).astype(np.float32))) if len(centres) else 0.0


def _on_rim(centres: Points, scores: Array, agrees: Mask) -> Mask:
    """The windows on the outline of the agreeing ones that match as well when slid along it.

    Two apertures or frames that no mask took out agree in that way; vessels mostly cross the outline.
    """
    agreeing = centres[agrees]
    # One that agrees alone may do so by chance, and would stretch the outline.
    neighbours = (np.abs(agreeing[:, None] - agreeing).max(axis=2, initial=0) < 1.5 * WINDOWS.width).sum(
        axis=1
    ) - 1
    if np.count_nonzero(neighbours >= 2) < 3:
        return np.zeros_like(agrees)
    corners = cv2.convexHull(agreeing[neighbours >= 2].astype(np.float32))[:, 0]
    sides = np.roll(corners, -1, axis=0) - corners
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    offsets = centres[:, None] - corners
    depths = offsets[..., 1] * sides[:, 0] - offsets[..., 0] * sides[:, 1]
    lengths = WINDOWS.distances
    along = (
        sides[depths.argmin(axis=1)]
        @ WINDOWS.shifts.T
        / np.maximum(lengths, 1)
        * (np.abs(lengths - SLIDE_PX) < 1)
    )
    slid = np.minimum(*(scores.max(axis=1, where=way * along > 0.8, initial=0) for way in (1, -1)))
    return (depths.min(axis=1) < 1.5 * WINDOWS.width) & (slid > 0.6 * WINDOWS.at_rest(scores)) & (slid > 1)
