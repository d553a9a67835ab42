"""Gauss-Newton steps on feature mutual information, through the canonical variates of the features.

The information is -1/2 sum log(1 - rho^2), so it moves like a weighted squared difference of the variates.
"""

import logging

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.features.vessels import MARGIN_PX, gradient
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.refine.gauss_newton import GaussNewton, LocalLikelihoods, positive_part, spans_plane
from itk_retina.stages.vessels import MAX_CORRELATION, PIXELS_PER_SAMPLE, weighted_variates
from itk_retina.transforms import Transform

log = logging.getLogger(__name__)

# Pixels across a whole field of view at which a captured map is first refined.
REFINE_SIZE = 230
# Pixels are pooled in square cells, and the map is taken to be a plain shift within each.
CELL = 12
# A cell that shows no correlation yet still counts a little, since it may only be misaligned.
MIN_WEIGHT = 0.15
VARIATES = 4
MAX_ROUNDS = 3
SETTLED_PX = 1.5
MAX_STEPS = 5
CONVERGED_PX = 0.04


def refine(overlap: Overlap, size: float, model: str) -> Transform:
    """Polish a map that is within a few pixels of a grid of this `size`."""
    for _ in range(MAX_ROUNDS):
        current = _round(overlap, size, model)
        moved = np.linalg.norm(current(overlap.points) - overlap.map(overlap.points), axis=1)
        log.info("refine %s on %d px: moved %.2f moving px", model, size, moved.mean())
        # Variates and weights were taken where the map stood, so after a long move they are taken anew.
        far = np.quantile(moved, 0.9) > SETTLED_PX * overlap.shrink(size) * current.scale
        if not far or (following := Overlap.of(overlap.pair, current)) is None:
            break
        overlap = following
    return current


def _round(overlap: Overlap, size: float, model: str) -> Transform:
    view = overlap.view(size, 2 * MARGIN_PX)
    whole_cells = tuple(slice(length // CELL * CELL) for length in view.fixed.mask.shape)
    inside = view.core[whole_cells]
    if (
        min(inside.shape) < 2 * CELL
        or not inside.any()
        or (found := weighted_variates(view, VARIATES)) is None
    ):
        return overlap.map
    cells = _Cells(found[0][whole_cells], found[1][whole_cells], inside)
    if not spans_plane(cells.centres):
        return overlap.map
    fit = GaussNewton(overlap, model, view.fixed.to_full, cells.centres)
    for _ in range(MAX_STEPS):
        before = fit.shifts
        fit.step(LocalLikelihoods(cells.gradient(before), cells.hessian))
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
        # The boundary term of integration by parts, which is not zero where a cell's border cuts an edge.
        self.cut = [(self._dot(fixed, v) + self._dot(self.moving, u)) / 2 for u, v in ((ux, vx), (uy, vy))]
        # The Hessian takes cross terms of the two images' gradients, so their independent noise cancels.
        xx, xy, yy = self._dot(ux, vx), (self._dot(ux, vy) + self._dot(uy, vx)) / 2, self._dot(uy, vy)
        energies = [_around(self._dot(x, x) + self._dot(y, y)) for x, y in ((ux, uy), (vx, vy))]
        # Each neighbourhood counts by its own correlation, so a lesion in one image does not move the map.
        rho = np.clip(_around(xx + yy) / np.sqrt(energies[0] * energies[1] + 1e-12), 0, MAX_CORRELATION)
        self.weight = (2 * (rho + MIN_WEIGHT) / (1 - rho**2) / PIXELS_PER_SAMPLE)[self.used, None]
        shared = np.stack([xx, xy, xy, yy], axis=-1)[self.used] * self.weight
        self.hessian = positive_part(shared.reshape(-1, 2, 2))

    def gradient(self, shifts: Points) -> Array:
        """The gradient of the log-likelihood in each cell, once the moving variates are shifted."""
        moving = self.moving
        if shifts.any():
            coarse = np.zeros((*self.shape, 2), np.float32)
            coarse[self.used] = shifts
            # Cells outside follow their neighbours, so that those at the edge are not held back.
            near = _around(coarse) / (_around(self.used.astype(np.float32))[..., None] + 1e-9)
            coordinates = cv2.resize(np.where(self.used[..., None], coarse, near), self.size)
            coordinates += self.grid
            moving = cv2.remap(moving, coordinates, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        misses = [cut - self._dot(moving, slope) for cut, slope in zip(self.cut, self.slopes, strict=True)]
        return np.stack(misses, axis=-1)[self.used] * self.weight

    def _dot(self, first: Array, second: Array) -> Array:
        tiled = (image.reshape(self.shape[0], CELL, -1) for image in (first, second))
        return np.einsum("aib,aib->ab", *tiled).reshape(*self.shape, -1).sum(axis=2, dtype=np.float64)


def _around(cells: Array) -> Array:
    return cv2.GaussianBlur(cells, (0, 0), 1)
