"""Maps fitted to pairs of points, or to another map."""

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.base import Transform
from itk_retina.transforms.bspline import BSpline, cubic
from itk_retina.transforms.displacement import Displacement
from itk_retina.transforms.lattice import along_axes, bounds, lattice, over_box
from itk_retina.transforms.map import Map
from itk_retina.transforms.table import CHUNK

# The most control points that a fitted B-spline may have, which bounds time and the size of files.
MAX_CONTROL_POINTS = 300_000
SAMPLES_PER_CELL = 2.5
FIRST_CELLS = 6
# Under row motion each axis is refined apart, as this many lines along it ask, up to this many cells.
PROBE_LINES, MAX_CELLS = 32, 1500
# The rows have no knots to keep to, so their cells shrink by this factor rather than by half.
REFINEMENT = 1.4
# The spacing of the lattice that stands for what is smooth, in knots of the row motion.
TABLE_KNOTS = 0.5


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
    """An affine map plus one B-spline that follows a transform over a box; upright, if that is smooth.

    The control points are halved in distance until the tolerance or `MAX_CONTROL_POINTS` is reached. They
    start on the knots of `like`, so that such a part of the transform is copied exactly.
    """
    if not transform.is_smooth:
        return _fit_along_rows(transform, box, tolerance_px)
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


def _fit_along_rows(transform: Transform, box: Points, tolerance_px: float) -> Map:
    """`fit_bspline` on a grid that is turned to a scan's axes and has the knots of its row motion.

    A `Map`'s motion is thus copied exactly. After an inverse or another map its rows are curved, and a jump
    is followed only as well as `MAX_CONTROL_POINTS` allows.
    """
    frame = transform.row_frames[-1]
    to_pixels = np.linalg.inv(frame)
    low, high = bounds(apply_matrix(frame, over_box(box[0], box[1], 2)))
    low, high = np.floor(low - 1e-3), np.ceil(high + 1e-3)
    turned = transform.between(to_pixels, np.eye(3))
    table = None if isinstance(turned, Map) else turned.tabulated(np.array([low, high]), TABLE_KNOTS)

    def wanted(axes: list[Array]) -> Array:
        points = lattice(axes)
        if table is None:
            mapped = turned(points)
        else:  # Newton steps for so many points would take many seconds
            chunks = np.split(points.T.astype(np.float32), range(CHUNK, len(points), CHUNK), axis=1)
            mapped = np.hstack([table(chunk) for chunk in chunks]).T
        return np.nan_to_num(mapped - apply_matrix(turned.affine, points)).T.reshape(2, *map(len, axes[::-1]))

    def along(axis: int, cells: int) -> tuple[Array, Array, Array]:
        """Samples along an axis, the basis at them, and its least-squares inverse."""
        places = np.linspace(0, cells, int(SAMPLES_PER_CELL * (cells + 3)))
        basis = cubic(places[:, None] - np.arange(-1, cells + 2))
        samples = low[axis] + places * (high - low)[axis] / cells
        return samples, basis, np.linalg.solve(basis.T @ basis, basis.T)

    def miss(axis: int, cells: int) -> float:
        samples, basis, inverse = along(axis, cells)
        across = np.linspace(low[1 - axis], high[1 - axis], PROBE_LINES)
        lines = wanted([across, samples]).swapaxes(1, 2) if axis else wanted([samples, across])
        return float(np.linalg.norm(lines @ inverse.T @ basis.T - lines, axis=0).max())

    cells = np.array([FIRST_CELLS, min(high[1] - low[1], MAX_CELLS)], int)
    misses = np.array([miss(axis, count) for axis, count in enumerate(cells)])
    while misses.max() > tolerance_px:
        axis, finer = int(misses.argmax()), cells.copy()
        finer[axis] *= 2 if axis else REFINEMENT
        if finer[axis] > MAX_CELLS or np.prod(finer + 3) > MAX_CONTROL_POINTS:
            misses[axis] = 0
        else:
            cells, misses[axis] = finer, miss(axis, finer[axis])
    axes, _, inverses = zip(*(along(axis, count) for axis, count in enumerate(cells)), strict=True)
    spline = BSpline.over(low, high, (high - low) / cells)
    coefficients = along_axes(wanted(list(axes)), inverses).reshape(2, -1).T
    return Map(turned.affine, (spline.with_coefficients(coefficients),)).between(frame, np.eye(3))
