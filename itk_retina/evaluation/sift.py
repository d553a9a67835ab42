"""The feature-based baseline: SIFT in both polarities, and RANSAC."""

from dataclasses import dataclass
from typing import Annotated, Any

import cv2
import numpy as np

from itk_retina._util.options import within
from itk_retina._util.types import Array, Points
from itk_retina.evaluation.baselines import Baseline
from itk_retina.images.pyramid import Level
from itk_retina.methods.base import Alignment
from itk_retina.stages.pair import Pair, off_levels
from itk_retina.transforms import Map, Quadratic
from itk_retina.transforms.fit import fit_displacement, fit_linear
from itk_retina.verdict import Verdict

# Lowe's test: a match must be this much nearer than the next best.
RATIO = 0.8
# A quarter of OpenCV's default, at which a fundus photograph has few features.
CONTRAST = 0.01
INLIER_PX = 5.0
RANSAC_TRIALS = 10_000
# How many inliers each model needs, at several for each of its parameters. The fewest are also an "ok".
NEEDED = {"similarity": 8, "affine": 15, "quadratic": 40}
# Each refit reaches more of the matches that the last model could not follow.
REFITS = 3


@dataclass(frozen=True)
class Sift(Baseline):
    """RANSAC finds a similarity, which grows into an affine or a quadratic map given enough inliers."""

    name = "sift"
    models = tuple(NEEDED)
    features: Annotated[int, within(10, 100_000)] = 4000

    def align(self, pair: Pair, fixed: Level, moving: Level, model: str | None) -> Alignment:
        sift = cv2.SIFT_create(self.features, contrastThreshold=CONTRAST)

        def described(pixels: Array, level: Level) -> tuple[Any, Any]:
            return sift.detectAndCompute(pixels, level.mask.astype(np.uint8))

        own, other = described(_equalised(fixed), fixed), _equalised(moving)
        tries = [_consensus(own, described(pixels, moving)) for pixels in (other, ~other)]
        matches, inliers = max(tries, key=lambda each: each[1].sum())
        if inliers.sum() < 3:
            return Alignment(Map(pair.centred), "similarity", Verdict("failed", 0.0, "No features match."))
        count, needed = int(inliers.sum()), NEEDED["similarity"]
        verdict = Verdict(
            "ok" if count >= needed else "failed",
            count / (count + needed),
            f"{count} of {len(inliers)} matches agree.",
        )
        found, model = _grown(matches[:, :2], matches[:, 2:], inliers, model)
        return Alignment(off_levels(found, fixed, moving), model, verdict)


def _equalised(level: Level) -> Array:
    stretched = cv2.normalize(level.pixels, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.createCLAHE(2.0, (8, 8)).apply(stretched)


def _consensus(fixed: tuple[Any, Any], moving: tuple[Any, Any]) -> tuple[Array, Array]:
    """Rows of fixed x, y and moving x, y, and which of them agree on a similarity."""
    nothing = np.empty((0, 4)), np.empty(0, bool)
    if min(len(fixed[0]), len(moving[0])) < 2:
        return nothing
    nearest = cv2.BFMatcher().knnMatch(fixed[1], moving[1], k=2)
    clear = [best for best, second in nearest if best.distance < RATIO * second.distance]
    # One match a place: many that share one would agree on a map that shrinks the image to that point.
    ranked = sorted(clear, key=lambda match: -match.distance)
    places = {moving[0][match.trainIdx].pt: fixed[0][match.queryIdx].pt for match in ranked}
    if len(places) < 3:
        return nothing
    sources, targets = np.array([*places.values()]), np.array([*places])
    _, inliers = cv2.estimateAffinePartial2D(
        sources, targets, ransacReprojThreshold=INLIER_PX, maxIters=RANSAC_TRIALS, confidence=0.999
    )
    return np.hstack([sources, targets]), inliers.ravel() > 0


def _grown(fixed: Points, moving: Points, inliers: Array, asked: str | None) -> tuple[Map, str]:
    for _ in range(REFITS):
        model = asked or max(NEEDED, key=lambda name: NEEDED[name] * (NEEDED[name] <= inliers.sum()))
        own, other = fixed[inliers], moving[inliers]
        if model == "quadratic":
            found = fit_displacement(Quadratic.over(own.min(axis=0) - 1, own.max(axis=0) + 1), own, other)
        else:
            found = Map(fit_linear(model, own, other))
        inliers = inliers | (np.linalg.norm(found(fixed) - moving, axis=1) < INLIER_PX)
    return found, model
