"""Gauss-Newton steps on feature mutual information, through the canonical variates of the features.

The information is -1/2 sum log(1 - rho^2), so it moves like a weighted squared difference of the variates.
"""

import cv2
import numpy as np

from itk_retina.arrays import Array, Mask, Points
from itk_retina.features.vessels import MARGIN_PX, bands, detail, gradient
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import erode
from itk_retina.metrics.canonical import Canonical, canonical
from itk_retina.stages.overlap import Overlap, View
from itk_retina.stages.update import Model, Pulls, positive_part, spans_plane
from itk_retina.transforms import Map

# Pixels across a whole field at which a captured map is first refined.
REFINE_SIZE = 230
# Pixels are pooled in square cells, and the map is taken to be a plain shift within each.
CELL = 12
# No variate or cell counts as better correlated than this, so that none drowns the rest.
MAX_CORRELATION = 0.9
# A cell that shows no correlation yet still counts a little, since it may only be misaligned.
MIN_WEIGHT = 0.15
VARIATES = 4
MAX_ROUNDS = 3
SETTLED_PX = 1.5
MAX_STEPS = 5
CONVERGED_PX = 0.04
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


def variates(view: View, count: int) -> tuple[Array, Array] | None:
    """The first canonical variates of both images as channels, weighted by the information that they share.

    None if the images have nothing to correlate.
    """
    stacks = features(view.fixed), features(view.moving)
    found = analyse(stacks[0], stacks[1], interior(view))
    rho = np.minimum(found.correlations[:count], MAX_CORRELATION)
    if len(rho) < count or not rho.any():
        return None
    fixed, moving = (
        np.tensordot(stack, (weights[:count].T * np.sqrt(rho / (1 - rho**2))).astype(np.float32), (0, 0))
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


def refine(overlap: Overlap, size: float, model: str) -> Map:
    """Polish a map that is within a few pixels of a grid of this `size`."""
    for _ in range(MAX_ROUNDS):
        current = _round(overlap, size, model)
        moved = np.linalg.norm(current(overlap.points) - overlap.map(overlap.points), axis=1)
        # Variates and weights were taken where the map stood, so after a long move they are taken anew.
        far = np.quantile(moved, 0.9) > SETTLED_PX * overlap.shrink(size) * current.scale
        if not far or (following := Overlap.of(overlap.pair, current)) is None:
            break
        overlap = following
    return current


def _round(overlap: Overlap, size: float, model: str) -> Map:
    view = overlap.view(size, 2 * MARGIN_PX)
    whole_cells = tuple(slice(length // CELL * CELL) for length in view.fixed.mask.shape)
    inside = interior(view)[whole_cells]
    if min(inside.shape) < 2 * CELL or not inside.any() or (found := variates(view, VARIATES)) is None:
        return overlap.map
    cells = _Cells(found[0][whole_cells], found[1][whole_cells], inside)
    if not spans_plane(cells.centres):
        return overlap.map
    fit = Model(overlap, model, view.fixed.to_full, cells.centres)
    for _ in range(MAX_STEPS):
        before = fit.shifts
        fit.step(Pulls(cells.force(before), cells.stiffness))
        if np.linalg.norm(fit.shifts - before, axis=1).mean() < CONVERGED_PX:
            break
    return fit.map


class _Cells:
    """Compares two images of variates in the cells that reach into the overlap."""

    def __init__(self, fixed: Array, moving: Array, inside: Mask) -> None:
        self.moving, self.size = np.ascontiguousarray(moving), inside.shape[::-1]
        self.shape = inside.shape[0] // CELL, inside.shape[1] // CELL
        self.used = np.asarray(inside.reshape(self.shape[0], CELL, -1, CELL).any(axis=(1, 3)))
        self.centres: Array = np.argwhere(self.used)[:, ::-1] * CELL + (CELL - 1) / 2
        self.grid = cv2.merge(list(np.indices(inside.shape, np.float32)[::-1]))
        ux, uy, vx, vy = (
            cv2.copyTo(slope, inside.view(np.uint8)) for image in (fixed, moving) for slope in gradient(image)
        )
        self.slopes = ux, uy
        # What an edge gives where a cell's border cuts it, even if the images differ only in contrast.
        self.cut = [(self._dot(fixed, v) + self._dot(self.moving, u)) / 2 for u, v in ((ux, vx), (uy, vy))]
        # Only structure in both images resists a shift: the noise of each drops out of the cross terms.
        xx, xy, yy = self._dot(ux, vx), (self._dot(ux, vy) + self._dot(uy, vx)) / 2, self._dot(uy, vy)
        energies = [_around(self._dot(x, x) + self._dot(y, y)) for x, y in ((ux, uy), (vx, vy))]
        # Each neighbourhood counts by its own correlation, so a lesion in one image does not pull.
        rho = np.clip(_around(xx + yy) / np.sqrt(energies[0] * energies[1] + 1e-12), 0, MAX_CORRELATION)
        self.weight = (2 * (rho + MIN_WEIGHT) / (1 - rho**2) / PIXELS_PER_SAMPLE)[self.used, None]
        shared = np.stack([xx, xy, xy, yy], axis=-1)[self.used] * self.weight
        self.stiffness = positive_part(shared.reshape(-1, 2, 2))

    def force(self, shifts: Points) -> Array:
        """The slope of the log-likelihood in each cell, once the moving variates are shifted."""
        moving = self.moving
        if shifts.any():
            field = np.zeros((*self.shape, 2), np.float32)
            field[self.used] = shifts
            # Cells outside follow their neighbours, so that those at the edge are not held back.
            near = _around(field) / (_around(self.used.astype(np.float32))[..., None] + 1e-9)
            coordinates = cv2.resize(np.where(self.used[..., None], field, near), self.size)
            coordinates += self.grid
            moving = cv2.remap(moving, coordinates, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        misses = [cut - self._dot(moving, slope) for cut, slope in zip(self.cut, self.slopes, strict=True)]
        return np.stack(misses, axis=-1)[self.used] * self.weight

    def _dot(self, first: Array, second: Array) -> Array:
        tiled = (image.reshape(self.shape[0], CELL, -1) for image in (first, second))
        return np.einsum("aib,aib->ab", *tiled).reshape(*self.shape, -1).sum(axis=2, dtype=np.float64)


def _around(cells: Array) -> Array:
    return cv2.GaussianBlur(cells, (0, 0), 1)
