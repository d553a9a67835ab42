"""Maps fitted to pairs of points, or to another map."""

from collections.abc import Callable, Sequence

import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.bends import Bend, BSpline
from itk_retina.transforms.maps import Map, along_axes, lattice, spread

# The most control points that a fitted B-spline may have, which bounds time and the size of files.
MAX_CONTROL_POINTS = 300_000
SAMPLES_PER_CELL = 2.5


def fit_linear(
    model: str, fixed: Points, moving: Points, weights: Array | None = None, *, scale: float = 1.0
) -> Array:
    """The least-squares "rigid", "similarity" (Umeyama) or "affine" matrix. A rigid one has this `scale`."""
    weights = np.ones(len(fixed)) if weights is None else weights
    fixed_mean, moving_mean = (np.average(points, axis=0, weights=weights) for points in (fixed, moving))
    weighted = (fixed - fixed_mean) * weights[:, None]
    own, cross = (fixed - fixed_mean).T @ weighted, (moving - moving_mean).T @ weighted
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


def turning(degrees: float) -> Array:
    """The 2 x 2 rotation from x towards y, which is clockwise on the screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def fit_bend(
    bend: Bend, fixed: Points, moving: Points, weights: Array | None = None, *, stiffness: float = 0.0
) -> Map:
    """The affine map plus `bend` with the least squared misses plus `stiffness` times the bending energy."""
    n = fixed.shape[1]
    design = np.hstack([apply_matrix(bend.frame, fixed), np.ones((len(fixed), 1)), bend.basis(fixed)])
    weighted = design.T * (1 if weights is None else weights)
    normal = weighted @ design
    normal[n + 1 :, n + 1 :] += stiffness * bend.penalty()
    solution = np.linalg.lstsq(normal, weighted @ moving, rcond=1e-13)[0]
    matrix = np.vstack([solution[: n + 1].T, np.eye(n + 1)[-1]]) @ bend.frame
    return Map(matrix, (bend.with_coefficients(solution[n + 1 :]),))


def fit_bspline(function: Callable[[Points], Points], size: Sequence[int], tolerance_px: float) -> Map:
    """An affine map plus one upright B-spline that follows `function` over a grid of this size.

    The control points are halved in distance until the tolerance or `MAX_CONTROL_POINTS` is reached.
    """
    corners = spread(size, 9)
    matrix = (
        function.matrix if isinstance(function, Map) else fit_linear("affine", corners, function(corners))
    )
    low, high = np.full(len(size), -0.5), np.subtract(size, 0.5)
    step, knot = np.full(len(size), max(size) / 6), low
    for bend in function.bends if isinstance(function, Map) else ():
        if isinstance(bend, BSpline):  # on its own knots, or on half of their step, it is copied exactly
            step = 1 / np.linalg.norm(bend.frame[:-1, :-1], axis=0)
            knot = np.linalg.inv(bend.frame)[:-1, -1]
    while True:
        # ITK's B-spline ends just short of its last knot, so the knots reach a little past the grid.
        first, last = np.floor((low - knot) / step - 1e-3), np.ceil((high - knot) / step + 1e-3)
        spline = BSpline.over(knot + first * step, knot + last * step, step)
        axes = [np.linspace(low[a], high[a], int(SAMPLES_PER_CELL * n)) for a, n in enumerate(spline.counts)]
        points = lattice(axes)
        wanted = (function(points) - apply_matrix(matrix, points)).T.reshape(-1, *map(len, axes[::-1]))
        bases = [spline.axis_basis(a, axis) for a, axis in enumerate(axes)]
        grid = along_axes(wanted, [np.linalg.pinv(basis, rcond=1e-5) for basis in bases])
        miss = np.linalg.norm(along_axes(grid, bases) - wanted, axis=0).max()
        if miss <= tolerance_px or np.prod(2 * spline.counts) > MAX_CONTROL_POINTS:
            return Map(matrix, (spline.with_coefficients(grid.reshape(len(size), -1).T),))
        step = step / 2
