"""What is left between wide fields: ripples that need a spline of too many knots for a dense regression.

Such an image is scanned along curves, so the eye's motion is no row motion. The prior is a product of one for
each axis, which makes every step of the conjugate gradients four small matrix products.
"""

from collections.abc import Callable

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import apply_matrix
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.parametrisation import unfolded
from itk_retina.stages.refine.feature_mi import CELL, MAX_STEPS, compared
from itk_retina.stages.refine.priors import matern_modes
from itk_retina.stages.refine.regression import times
from itk_retina.transforms import BSpline, Map, Transform
from itk_retina.transforms.lattice import lattice

# Cells from one knot to the next, and the prior: its correlation length in knots, and its pixels of the grid.
KNOT_CELLS, LENGTH, SPREAD_PX = 2, 2.0, 1.5
ITERATIONS = 25
# With so many pixels across a wide field, its main vessels are two pixels wide.
SIZE = 800


def with_ripples(overlap: Overlap) -> Transform:
    """The map with such a spline, if the images still lie apart."""
    current, (view, cells) = overlap.map, compared(overlap, SIZE, CELL)
    if cells is None or not isinstance(current, Map):
        return current
    shifts = np.zeros_like(cells.centres)
    gradient = cells.gradient(shifts)
    trust = cells.trust(gradient)
    if not cells.misfits(gradient, trust):
        return current
    hessian = cells.restrained(gradient) * trust[..., None]
    spline = BSpline.over(np.zeros(2), np.array(cells.size, float), KNOT_CELLS * CELL)
    modes = [np.sqrt(SPREAD_PX) * matern_modes((count, 1), LENGTH) for count in spline.shape]
    down, across = (
        spline.axis_basis(axis, CELL * np.arange(count) + cells.first_centre[axis]) @ each
        for axis, count, each in zip((1, 0), cells.shape, modes, strict=True)
    )

    def spread(amounts: Array) -> Array:
        return (down @ amounts @ across.T)[:, cells.used].T

    def gathered(pulls: Array) -> Array:
        images = np.zeros((2, *cells.shape))
        images[:, cells.used] = pulls.T
        return down.T @ images @ across

    amounts = np.zeros((2, down.shape[1], across.shape[1]))
    for step in range(MAX_STEPS):
        gradient = cells.gradient(shifts) if step else gradient
        right = gathered(gradient * trust) - amounts
        amounts += _solved(lambda each: each + gathered(times(hessian, spread(each))), right)
        shifts = spread(amounts)
    knots = apply_matrix(np.linalg.inv(spline.frame), lattice([np.arange(each) for each in spline.counts]))
    moved = knots + (modes[0] @ amounts @ modes[1].T).reshape(2, -1).T
    before, after = (current(apply_matrix(view.fixed.to_full, each)) for each in (knots, moved))
    ripples = BSpline(spline.frame @ view.fixed.from_full, after - before, spline.counts)
    return unfolded(Map(current.matrix, (*current.displacements, ripples)), overlap.low, overlap.high)


def _solved(product: Callable[[Array], Array], right: Array) -> Array:
    """By conjugate gradients. SciPy's would take longer to import than a whole pair takes to align."""
    found, direction, left = np.zeros_like(right), right, np.vdot(right, right)
    for _ in range(ITERATIONS):
        image = product(direction)
        length = left / (np.vdot(direction, image) + 1e-30)
        found, right = found + length * direction, right - length * image
        last, left = left, np.vdot(right, right)
        direction = right + left / (last + 1e-30) * direction
    return found
