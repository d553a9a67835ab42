"""Gauss-Newton steps on feature mutual information, through the canonical variates of the features.

The information is -1/2 sum log(1 - rho^2), so it moves like a weighted squared difference of the variates.
Broad steps are left out: a lesion's margin moves between visits, and an aperture's rim with the camera.
"""

import logging
from dataclasses import dataclass

import numpy as np

from itk_retina.features.vessels import MARGIN_PX
from itk_retina.stages.overlap import Overlap, View
from itk_retina.stages.refine.cells import Cells
from itk_retina.stages.refine.gauss_newton import Extension, GaussNewton, LocalLikelihoods, spans_plane
from itk_retina.stages.refine.regression import Regression
from itk_retina.stages.vessels import weighted_variates
from itk_retina.transforms import RowMotion, Transform
from itk_retina.transforms.map import last_displacement

log = logging.getLogger(__name__)

# Pixels across a whole field of view: where a captured map is first refined, and where the smallest
# vessels of a photograph just show.
REFINE_SIZE, FINE_SIZE = 230, 460
# Pixels are pooled in square cells, and the map is taken to be a plain shift within each.
CELL, FINE_CELL, ROW_CELL = 12, 16, 8
VARIATES = 4
# Rounds for a stiff and for a flexible map, and the fraction of its points that must have settled.
MAX_ROUNDS, MAX_FREE_ROUNDS = 3, 6
SETTLED, SETTLED_IF_FREE = 0.9, 0.93
SETTLED_PX = 1.5
MAX_STEPS = 5
# No neighbour holds back a row that has lost its match, so each cell gets this fraction of the mean Hessian.
ROW_DAMPING = 0.05
CONVERGED_PX = 0.04


@dataclass(frozen=True, eq=False)
class Refined:
    """A map, and a regression whose covariance is the map's. That is None if there was nothing to fit.

    `misfits` says that the images still lie apart in a way that the map's terms cannot follow.
    `unmodelled_px` is a further error, which the covariance does not know of.
    """

    map: Transform
    fit: Regression | None = None
    misfits: bool = False
    unmodelled_px: float = 0.0


def refine(overlap: Overlap, size: float, model: str) -> Transform:
    """Polish a linear or quadratic map that is within a few pixels of a grid of this `size`."""
    return _rounds(overlap, size, model, None, MAX_ROUNDS).map


def refine_freely(overlap: Overlap, size: float, extend: Extension, rounds: int = MAX_FREE_ROUNDS) -> Refined:
    """As `refine`, for a quadratic and the terms that `extend` adds to it."""
    return _rounds(overlap, size, "quadratic", extend, rounds)


def _rounds(overlap: Overlap, size: float, model: str, extend: Extension | None, rounds: int) -> Refined:
    settled = SETTLED_IF_FREE if extend else SETTLED
    for _ in range(rounds):
        found = _round(overlap, size, model, extend)
        moved = overlap.distances(found.map)
        log.info("refine %s on %d px: moved %.2f moving px", found.map.model, size, moved.mean())
        # Variates and weights were taken where the map stood, so after a long move they are taken anew.
        far = np.quantile(moved, settled) > SETTLED_PX * overlap.shrink(size) * found.map.scale
        # Rows that are new have not been seen in their own, smaller cells.
        far |= bool(last_displacement(found.map, RowMotion)) > bool(last_displacement(overlap.map, RowMotion))
        if not far or (following := Overlap.of(overlap.pair, found.map)) is None:
            break
        overlap = following
    return found


def compared(overlap: Overlap, size: float, side: int) -> tuple[View, Cells | None]:
    """A view on a grid of this `size`, and its cells unless they are too few to fit a map to."""
    view = overlap.view(size, 2 * MARGIN_PX)
    whole_cells = tuple(slice(length // side * side) for length in view.fixed.mask.shape)
    first, second = overlap.broad(view)
    inside = (view.core & ~first.steps & ~second.steps)[whole_cells]
    if min(inside.shape) < 2 * side or not inside.any() or not (found := weighted_variates(view, VARIATES)):
        return view, None
    cells = Cells(found[0][whole_cells], found[1][whole_cells], inside, side)
    return view, cells if spans_plane(cells.centres) else None


def _round(overlap: Overlap, size: float, model: str, extend: Extension | None) -> Refined:
    # On finer grids the cells grow too, which bounds the cost of the regression.
    side = ROW_CELL if last_displacement(overlap.map, RowMotion) else CELL if size < FINE_SIZE else FINE_CELL
    view, cells = compared(overlap, size, 2 * round(side / 2 * max(size / FINE_SIZE, 1) ** 0.5))
    if cells is None:
        return Refined(overlap.map)
    solver = GaussNewton(overlap, model, view.fixed.to_full, cells.centres, extend)
    gradient = cells.gradient(solver.shifts)
    trust = cells.trust(gradient) if extend else np.ones((len(gradient), 1))
    hessian = (cells.restrained(gradient) if extend else cells.hessian) * trust[..., None]
    if last_displacement(overlap.map, RowMotion):
        hessian += ROW_DAMPING * np.trace(hessian, axis1=1, axis2=2).mean() / 2 * np.eye(2)
    for _ in range(MAX_STEPS):
        before = solver.shifts
        solver.step(LocalLikelihoods(gradient * trust, hessian))
        if np.linalg.norm(solver.shifts - before, axis=1).mean() < CONVERGED_PX:
            break
        gradient = cells.gradient(solver.shifts)
    if not extend:
        return Refined(solver.map)
    # The restraint is no knowledge of the map, so the covariance goes without it.
    seen = solver.observed(LocalLikelihoods(np.zeros_like(gradient), cells.hessian * trust[..., None]))
    return Refined(solver.map, solver.fit.given(seen), cells.misfits(gradient, trust))
