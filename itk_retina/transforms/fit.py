"""Maps fitted to pairs of points, or to another map."""

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.base import Transform
from itk_retina.transforms.bspline import BSpline
from itk_retina.transforms.displacement import Displacement
from itk_retina.transforms.lattice import along_axes, lattice
from itk_retina.transforms.map import Map

# The most control points that a fitted B-spline may have, which bounds time and the size of files.
MAX_CONTROL_POINTS = 300_000
SAMPLES_PER_CELL = 2.5
FIRST_CELLS = 6


def fit_linear(model: str, fixed: Points, moving: Points, *, scale: float = 1.0) -> Array:
    """The least-squares "rigid", "similarity" (Umeyama) or "affine" matrix. A rigid one has this `scale`."""
    fixed_mean, moving_mean = fixed.mean(axis=0), moving.mean(axis=0)
    centred = fixed - fixed_mean
    own, cross = centred.T @ centred, (moving - moving_mean).T @ centred
    if model == "affine":
        linear = cross @ np.linalg.pinv(own)
    else:
        u, singular, vt = np.linalg.svd(cross)
        signs = np.append(np.ones(len(u) - 1), np.linalg.det(u @ vt))
        if model == "similarity" and np.trace(own) > 0:
            scale = singular @ signs / np.trace(own)
        linear = scale * (u * signs) @ vt
    return affine_matrix(linear, fixed_mean, moving_mean)


def affine_matrix(linear: Array, fixed: Points, moving: Points) -> Array:
    """The homogeneous matrix with this linear part that takes the point `fixed` to the point `moving`."""
    matrix = np.eye(len(linear) + 1)
    matrix[:-1, :-1] = linear
    matrix[:-1, -1] = moving - linear @ fixed
    return matrix


def rotation_matrix(degrees: float) -> Array:
    """The 2 x 2 rotation from x towards y, which is clockwise on the screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def fit_displacement(
    displacement: Displacement, fixed: Points, moving: Points, *, stiffness: float = 0.0
) -> Map:
    """Affine plus `displacement`, by least squares plus `stiffness` times the bending energy."""
    n, frame = fixed.shape[1], displacement.frame
    design = np.hstack([apply_matrix(frame, fixed), np.ones((len(fixed), 1)), displacement.basis(fixed)])
    normal = design.T @ design
    normal[n + 1 :, n + 1 :] += stiffness * displacement.penalty()
    solution = np.linalg.lstsq(normal, design.T @ moving, rcond=1e-13)[0]
    matrix = np.vstack([solution[: n + 1].T, np.eye(n + 1)[-1]]) @ frame
    return Map(matrix, (displacement.with_coefficients(solution[n + 1 :]),))


def fit_bspline(
    transform: Transform, box: Points, tolerance_px: float, *, like: BSpline | None = None
) -> Map:
    """An affine map plus one upright B-spline that follows a transform over a box.

    The control points are halved in distance until the tolerance or `MAX_CONTROL_POINTS` is reached. They
    start on the knots of `like`, so that such a part of the transform is copied exactly.
    """
    low, high = box
    step, knot = np.full(len(low), np.max(high - low) / FIRST_CELLS), low
    if like is not None:
        knot, step, _ = like.grid
    while np.prod((high - low) / step) > MAX_CONTROL_POINTS:
        step = 2 * step
    while True:
        # ITK's B-spline ends just short of its last knot, so the knots reach a little past the box.
        first, last = np.floor((low - knot) / step - 1e-3), np.ceil((high - knot) / step + 1e-3)
        spline = BSpline.over(knot + first * step, knot + last * step, step)
        axes = [np.linspace(low[a], high[a], int(SAMPLES_PER_CELL * n)) for a, n in enumerate(spline.counts)]
        points = lattice(axes)
        wanted = np.nan_to_num(transform(points) - apply_matrix(transform.affine, points))
        wanted = wanted.T.reshape(-1, *map(len, axes[::-1]))
        bases = [spline.axis_basis(a, axis) for a, axis in enumerate(axes)]
        grid = along_axes(wanted, [np.linalg.pinv(basis, rcond=1e-5) for basis in bases])
        miss = np.linalg.norm(along_axes(grid, bases) - wanted, axis=0).max()
        if miss <= tolerance_px or np.prod(2 * spline.counts) > MAX_CONTROL_POINTS:
            return Map(transform.affine, (spline.with_coefficients(grid.reshape(len(low), -1).T),))
        step = step / 2
