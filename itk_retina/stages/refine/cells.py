"""The likelihood of a small shift in each cell of two images of canonical variates."""

from functools import partial

import cv2
import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array, Mask, Points
from itk_retina.stages.refine.gauss_newton import positive_part
from itk_retina.stages.refine.regression import times
from itk_retina.stages.vessels import MAX_CORRELATION, PIXELS_PER_SAMPLE

# An overlap of more pixels than this holds its map as well with half of them.
PLENTY_PX = 30_000
# A cell that shows no correlation yet still counts a little, since it may only be misaligned.
MIN_WEIGHT = 0.15
# Neighbouring cells share some of their noise, so their scatter understates it by this factor.
SHARED_NOISE = 1.5
# Even an image and its copy are placed no better than interpolation allows.
MIN_DISPERSION = 1e-3
# Huber's limit: a cell counts for less once its squared miss is this many times the expected one.
OUTLYING = 3.0
# How far from its peak the likelihood is still a parabola.
REACH_PX = 1.0
# A shift that is left matters from this size, and is no noise from this many standard deviations.
MISFIT_PX, MISFIT_SIGMAS = 0.2, 5.0


class Cells:
    """Compares two images of variates in the square cells, an even `side` wide, that reach `inside`.

    The variates are smooth, so in a large overlap every other row serves. `inside` leaves out the first.
    """

    def __init__(self, fixed: Array, moving: Array, inside: Mask, side: int) -> None:
        self.size, self.shape = inside.shape[::-1], (inside.shape[0] // side, inside.shape[1] // side)
        step = 2 if np.count_nonzero(inside) > PLENTY_PX else 1
        inside = np.ascontiguousarray(inside[::step])
        self.used = np.asarray(self._by_cell(inside).any(axis=1).reshape(*self.shape, -1).any(axis=2))
        self.first_centre = np.array([side - 1, side - step]) / 2
        self.centres: Array = np.argwhere(self.used)[:, ::-1] * side + self.first_centre
        self.grid = np.empty((*inside.shape, 2), np.float32)
        self.grid[..., 0], self.grid[..., 1] = (
            np.arange(self.size[0]),
            np.arange(0, self.size[1], step)[:, None],
        )
        (u, ux, uy), (v, vx, vy) = side_by_side(
            partial(_with_slopes, inside=inside, step=step), (fixed, moving)
        )
        self.moving, self.unshifted, self.slopes = moving, v, (ux, uy)
        # The boundary term of integration by parts, which is not zero where a cell's border cuts an edge.
        self.cut = [(self._dot(u, dv) + self._dot(v, du)) / 2 for du, dv in ((ux, vx), (uy, vy))]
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
        moving = self.unshifted
        if shifts.any():
            coarse = np.zeros((*self.shape, 2), np.float32)
            coarse[self.used] = shifts
            # Cells outside follow their neighbours, so that those at the edge are not held back.
            near = _around(coarse) / (_around(self.used.astype(np.float32))[..., None] + 1e-9)
            coordinates = cv2.resize(np.where(self.used[..., None], coarse, near), moving.shape[1::-1])
            coordinates += self.grid
            moving = cv2.remap(
                self.moving, coordinates, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
        misses = [cut - self._dot(moving, slope) for cut, slope in zip(self.cut, self.slopes, strict=True)]
        return np.stack(misses, axis=-1)[self.used] * self.weight

    def trust(self, gradient: Array) -> Array:
        """For each cell, the factor that makes its likelihood as wide as the cells' scatter shows it to be.

        The variance of a log-likelihood's gradient is its Hessian; their ratio is the dispersion.
        """
        stiffness = np.trace(self.hessian, axis1=1, axis2=2)
        typical = stiffness.mean() + 1e-12
        pull, hessian = self._pooled(gradient)
        common = np.linalg.solve(hessian + 0.05 * typical * np.eye(2), pull[..., None])[..., 0]
        scatter = ((gradient - times(self.hessian, common)) ** 2).sum(axis=1)
        dispersion = scatter.mean() / typical + MIN_DISPERSION
        # A cell that shows little still has some noise.
        outlying = scatter / (OUTLYING * dispersion * (stiffness + 0.3 * typical))
        return 1 / (SHARED_NOISE * dispersion * np.maximum(outlying, 1)[:, None])

    def restrained(self, gradient: Array) -> Array:
        """The Hessians, raised so that no neighbourhood asks to move out of reach: a trust region.

        A misaligned neighbourhood shows a far flatter peak than it has, and a flexible map would overshoot.
        """
        pull, hessian = self._pooled(gradient)
        size = np.linalg.norm(pull, axis=1) + 1e-12
        lacking = size / REACH_PX - (pull * times(hessian, pull)).sum(axis=1) / size**2
        return self.hessian + np.maximum(lacking, 0)[:, None, None] * np.eye(2)

    def misfits(self, gradient: Array, trust: Array) -> bool:
        """Whether a shift is left that matters and is no noise, which neighbouring cells would not share."""
        cells = np.zeros((*self.shape, 3))
        cells[self.used] = np.column_stack([gradient, np.trace(self.hessian, axis1=1, axis2=2) / 2]) * trust
        products = np.vstack(
            [(each[1:] * each[:-1]).reshape(-1, 3) for each in (cells, cells.swapaxes(0, 1))]
        )
        shared, stiffness = products[:, :2].sum(axis=1), products[:, 2].sum()
        return bool(shared.sum() > max(MISFIT_PX**2 * stiffness, MISFIT_SIGMAS * np.linalg.norm(shared)))

    def _pooled(self, gradient: Array) -> tuple[Array, Array]:
        """The gradient and the Hessian of each cell's neighbourhood."""
        images = np.zeros((*self.shape, 6))
        images[self.used] = np.hstack([gradient, self.hessian.reshape(-1, 4)])
        around = _around(images)[self.used]
        return around[:, :2], around[:, 2:].reshape(-1, 2, 2)

    def _dot(self, first: Array, second: Array) -> Array:
        columns = np.einsum("aib,aib->ab", self._by_cell(first), self._by_cell(second))
        return np.einsum("abi->ab", columns.reshape(*self.shape, -1)).astype(np.float64)

    def _by_cell(self, image: Array) -> Array:
        """By row of cells, by row within that, and along the row."""
        return image.reshape(self.shape[0], len(image) // self.shape[0], -1)


def _with_slopes(image: Array, inside: Mask, step: int) -> tuple[Array, Array, Array]:
    """An image's rows `step` apart, and there its central differences by x and by y, zero unless `inside`."""
    rows, below = np.ascontiguousarray(image[::step]), image[step + 1 :: step]
    across, down = cv2.Sobel(rows, -1, 1, 0, None, 1), np.zeros_like(rows)
    np.subtract(below, image[step - 1 :: step][: len(below)], out=down[1 : len(below) + 1])
    weight = cv2.merge([inside * np.float32(0.5)] * image.shape[2])
    return rows, np.multiply(across, weight, out=across), np.multiply(down, weight, out=down)


def _around(cells: Array) -> Array:
    return cv2.GaussianBlur(cells, (0, 0), 1)
