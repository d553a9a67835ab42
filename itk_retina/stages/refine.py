"""Gauss-Newton steps on feature mutual information, through the canonical variates of the features.

The information is -1/2 sum log(1 - rho^2), so it moves like a weighted squared difference of the variates.
"""

import cv2
import numpy as np

from itk_retina.arrays import Array, Mask
from itk_retina.features.vessels import MARGIN_PX, bands, detail, gradient, orientation
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import erode, sample
from itk_retina.metrics.canonical import Canonical, canonical
from itk_retina.stages.overlap import Overlap, View
from itk_retina.stages.pair import side_by_side
from itk_retina.stages.update import Model, Pulls, positive_part
from itk_retina.transforms import Map
from itk_retina.transforms.maps import lattice

# Pixels are pooled in square cells, and the map is taken to be a plain shift within each.
CELL = 12
VARIATES = 4
MAX_STEPS = 5
CONVERGED_PX = 0.03
# The features are smooth, so this many pixels hold one independent sample.
PIXELS_PER_SAMPLE = 12


def features(level: Level) -> Array:
    """A stack of symmetric vessel features."""
    details = detail(level.pixels, level.mask)
    return np.stack([*bands(details, level.mask), *cv2.split(orientation(details, level.mask))])


def analyse(fixed: Array, moving: Array, inside: Mask) -> Canonical:
    """The canonical correlations of two stacks of features, from every other row and column."""
    kept = inside[::2, ::2]
    samples = np.concatenate([stack[:, ::2, ::2] * kept for stack in (fixed, moving)]).reshape(-1, kept.size)
    count = max(np.count_nonzero(kept), 1)
    mean = samples.sum(axis=1, dtype=np.float64) / count
    covariance = (samples @ samples.T).astype(np.float64) / count - np.outer(mean, mean)
    # Single precision cannot tell directions of less variance than this from rounding.
    return canonical(covariance + 1e-5 * np.diag(np.diag(covariance)), len(fixed))


def information(view: View) -> float:
    """The feature mutual information of a view, in nats, times its number of independent samples."""
    inside = erode(view.both, MARGIN_PX + 1, border=True)
    found = analyse(features(view.fixed), features(view.moving), inside)
    return found.information * np.count_nonzero(inside) / PIXELS_PER_SAMPLE


def refine(overlap: Overlap, size: float, model: str) -> Map:
    """Polish a map that is within a pixel or two of a grid of this `size`."""
    view = overlap.view(size, 2 * MARGIN_PX)
    height, width = np.array(view.fixed.mask.shape) // CELL * CELL
    if min(height, width) < 2 * CELL:
        return overlap.map
    inside = erode(view.both, MARGIN_PX + 1, border=True)
    stacks = side_by_side(features, [view.fixed, view.moving])
    found = analyse(stacks[0], stacks[1], inside)
    rho = np.minimum(found.correlations[:VARIATES], 0.95)
    if not len(rho) or not inside[:height, :width].any():
        return overlap.map
    gains = np.sqrt(rho / (1 - rho**2))[:, None]
    fixed, moving = (
        np.tensordot((gains * weights[:VARIATES]).astype(np.float32), stack[:, :height, :width], 1)
        for weights, stack in zip((found.fixed_weights, found.moving_weights), stacks, strict=True)
    )
    cells = _Cells(fixed, inside[:height, :width], float(np.sum(gains[:, 0] ** 2 * (1 - rho))))
    fit = Model(overlap, model, view.fixed.to_full, cells.centres)
    warped = moving
    for _ in range(MAX_STEPS):
        before = fit.shifts
        pulls = cells.pulls(warped)
        fit.step(pulls)
        moved = np.linalg.norm(fit.shifts - before, axis=1)
        if moved @ cells.cover < CONVERGED_PX * cells.cover.sum():
            break
        coordinates = cells.coordinates(fit.shifts)
        warped = np.stack([sample(variate, coordinates) for variate in moving])
    return fit.map


class _Cells:
    """Pools the comparison of the fixed variates with moving ones."""

    def __init__(self, fixed: Array, inside: Mask, typical_misfit: float) -> None:
        self.fixed, self.typical_misfit = fixed, typical_misfit
        self.inside = inside.astype(np.float32)
        self.counts = inside.shape[1] // CELL, inside.shape[0] // CELL
        self.centres = lattice([np.arange(count) * CELL + (CELL - 1) / 2 for count in self.counts])
        self.cover = self._pooled(self.inside) / CELL**2
        self.slopes = self._slopes(fixed)
        self.grid = np.indices(inside.shape, np.float32)[::-1]
        self.stiffness: Array | None = None

    def pulls(self, moving: Array) -> Pulls:
        difference = self.fixed - moving
        if self.stiffness is None:
            (ux, uy), (vx, vy) = self.slopes, self._slopes(moving)
            # Only structure in both images resists a shift: noise in one drops out of the cross terms.
            xx, xy, yy = self._dot(ux, vx), (self._dot(ux, vy) + self._dot(uy, vx)) / 2, self._dot(uy, vy)
            shared = positive_part(np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2))
            own = (self._dot(ux, ux) + self._dot(uy, uy)) / 2
            agreement = np.clip(
                (xx + yy) / np.sqrt(2 * own * (self._dot(vx, vx) + self._dot(vy, vy)) + 1e-12), 0, 0.9
            )
            self.weight = (agreement + 0.05) / (1 - agreement**2) / PIXELS_PER_SAMPLE * 2
            self.stiffness = (shared + 0.03 * own[:, None, None] * np.eye(2)) * self.weight[:, None, None]
            self.slopes = (ux + vx) / 2, (uy + vy) / 2
        force = np.column_stack([self._dot(difference, slope) for slope in self.slopes])
        return Pulls(force * self.weight[:, None], self.stiffness)

    def coordinates(self, shifts: Array) -> Array:
        fields = shifts.T.reshape(2, *self.counts[::-1]).astype(np.float32)
        return self.grid + np.stack([cv2.resize(field, self.inside.shape[::-1]) for field in fields])

    def _slopes(self, variates: Array) -> tuple[Array, Array]:
        x, y = (slope.reshape(variates.shape) for slope in gradient(variates.reshape(-1, variates.shape[2])))
        return x * self.inside, y * self.inside

    def _dot(self, first: Array, second: Array) -> Array:
        return self._pooled(np.einsum("kij,kij->ij", first, second))

    def _pooled(self, image: Array) -> Array:
        return (
            cv2.resize(image, self.counts, interpolation=cv2.INTER_AREA).ravel().astype(np.float64) * CELL**2
        )
