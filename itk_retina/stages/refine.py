"""Gauss-Newton steps on feature mutual information, through the canonical variates of the features.

The information is -1/2 sum log(1 - rho^2), so it moves like a weighted squared difference of the variates.
"""

import cv2
import numpy as np

from itk_retina.arrays import Array, Mask, Points
from itk_retina.features.vessels import MARGIN_PX, bands, detail, gradient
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
# No variate or cell counts as better correlated than this, so that none drowns the rest.
MAX_CORRELATION = 0.9
MAX_STEPS = 5
CONVERGED_PX = 0.03
# The features are smooth, so this many pixels hold one independent sample.
PIXELS_PER_SAMPLE = 12


def features(level: Level) -> Array:
    """A stack of symmetric vessel features."""
    return np.stack(bands(detail(level.pixels, level.mask), level.mask))


def analyse(fixed: Array, moving: Array, inside: Mask) -> Canonical:
    """The canonical correlations of two stacks of features, from every other row and column."""
    kept = inside[::2, ::2]
    samples = np.concatenate([stack[:, ::2, ::2] * kept for stack in (fixed, moving)]).reshape(-1, kept.size)
    count = max(np.count_nonzero(kept), 1)
    mean = samples.sum(axis=1, dtype=np.float64) / count
    covariance = (samples @ samples.T).astype(np.float64) / count - np.outer(mean, mean)
    # Single precision cannot tell directions of less variance than this from rounding.
    return canonical(covariance + 1e-5 * np.diag(np.diag(covariance)), len(fixed))


def variates(view: View, count: int | None = None) -> tuple[Array, Array] | None:
    """The first canonical variates of both images, weighted so that their squared difference is information.

    None if the images have nothing to correlate.
    """
    stacks = side_by_side(features, [view.fixed, view.moving])
    found = analyse(stacks[0], stacks[1], interior(view))
    rho = np.minimum(found.correlations[:count], MAX_CORRELATION)[:, None]
    if len(rho) < (count or 1) or not rho.any():
        return None
    fixed, moving = (
        np.tensordot((np.sqrt(rho / (1 - rho**2)) * weights[:count]).astype(np.float32), stack, 1)
        for weights, stack in zip((found.fixed_weights, found.moving_weights), stacks, strict=True)
    )
    return fixed, moving


def interior(view: View) -> Mask:
    """The overlap, less the margin in which filters see the edge of a field."""
    return erode(view.both, MARGIN_PX + 1, border=True)


def information(view: View) -> float:
    """The feature mutual information of a view, in nats, times its number of independent samples."""
    inside = interior(view)
    found = analyse(features(view.fixed), features(view.moving), inside)
    return found.information * np.count_nonzero(inside) / PIXELS_PER_SAMPLE


def refine(overlap: Overlap, size: float, *models: str) -> Map:
    """Polish a map that is within a pixel or two of a grid of this `size`, by each of the models in turn."""
    view = overlap.view(size, 2 * MARGIN_PX)
    rows, columns = (slice(length // CELL * CELL) for length in view.fixed.mask.shape)
    inside = interior(view)[rows, columns]
    if min(inside.shape) < 2 * CELL or not inside.any() or (found := variates(view)) is None:
        return overlap.map
    fixed, moving = (np.ascontiguousarray(stack[:, rows, columns]) for stack in found)
    cells = _Cells(fixed, moving, inside)
    shifts = np.zeros_like(cells.centres)
    for model in models:
        fit = Model(overlap, model, view.fixed.to_full, cells.centres)
        fit.shifts = shifts
        for _ in range(MAX_STEPS):
            fit.step(cells.pulls(shifts))
            moved, shifts = np.linalg.norm(fit.shifts - shifts, axis=1), fit.shifts
            if np.average(moved, weights=cells.cover) < CONVERGED_PX:
                break
    return fit.map


class _Cells:
    """Compares two stacks of variates, cell by cell."""

    def __init__(self, fixed: Array, moving: Array, inside: Mask) -> None:
        self.fixed, self.moving, self.inside = fixed, moving, inside.astype(np.float32)
        self.counts = inside.shape[1] // CELL, inside.shape[0] // CELL
        self.centres = lattice([np.arange(count) * CELL + (CELL - 1) / 2 for count in self.counts])
        self.cover = self._pooled(self.inside)
        self.grid = np.indices(inside.shape, np.float32)[::-1]
        self.slopes = (ux, uy) = self._slopes(fixed)
        vx, vy = self._slopes(moving)
        # Only structure in both images resists a shift: the noise of each drops out of the cross terms.
        xx, xy, yy = self._dot(ux, vx), (self._dot(ux, vy) + self._dot(uy, vx)) / 2, self._dot(uy, vy)
        own, other = self._dot(ux, ux) + self._dot(uy, uy), self._dot(vx, vx) + self._dot(vy, vy)
        # Each neighbourhood counts by its own correlation, so a lesion in one image does not pull.
        rho = self._around(xx + yy) / np.sqrt(self._around(own) * self._around(other) + 1e-12)
        rho = np.clip(rho, 0, MAX_CORRELATION)
        self.weight = 2 * (rho + 0.05) / (1 - rho**2) / PIXELS_PER_SAMPLE
        shared = positive_part(np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2))
        self.stiffness = shared * self.weight[:, None, None]

    def pulls(self, shifts: Points) -> Pulls:
        moving = self.moving
        if shifts.any():
            fields = shifts.T.reshape(2, *self.counts[::-1]).astype(np.float32)
            coordinates = self.grid + np.stack(
                [cv2.resize(field, self.inside.shape[::-1]) for field in fields]
            )
            moving = np.stack([sample(variate, coordinates) for variate in moving])
        difference = self.fixed - moving
        force = (
            np.column_stack([self._dot(difference, slope) for slope in self._slopes(self.fixed + moving)]) / 2
        )
        return Pulls(force * self.weight[:, None], self.stiffness)

    def _slopes(self, variates: Array) -> tuple[Array, Array]:
        x, y = gradient(variates.reshape(-1, variates.shape[2]))
        return x.reshape(variates.shape), y.reshape(variates.shape)

    def _dot(self, first: Array, second: Array) -> Array:
        return self._pooled(np.einsum("kij,kij->ij", first, second) * self.inside)

    def _pooled(self, image: Array) -> Array:
        means = cv2.resize(image, self.counts, interpolation=cv2.INTER_AREA)
        return means.ravel().astype(np.float64) * CELL**2

    def _around(self, values: Array) -> Array:
        return cv2.GaussianBlur(values.reshape(self.counts[::-1]), (0, 0), 1).ravel()
