"""Gauss-Newton steps on the local correlation of two frames, under a prior chosen by evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Self

import cv2
import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import erode, sample_mask
from itk_retina.tracking.frame import CELL_PX, cells
from itk_retina.tracking.motion import AFFINE, QUADRATIC, ROWS, X_POWERS, Motion

# So many pixels of a band make one independent sample.
SAMPLE_PX = 10.0
# Interpolation leaves at least this fraction of a band's variance unexplained.
LEAST_NOISE = 0.03
# A cell that does not correlate yet still pulls as one with this correlation does.
LEAST_CORRELATION = 0.1
# The standard deviation of the drift over a frame's height, as fractions of that: none, slight and brisk.
DRIFTS = (0.0, 0.002, 0.01)
# That of a quadratic term, as a fraction of the frame's side; and of the affine terms about a similarity.
CURVE, SHEAR = 0.002, 0.01
# A richer motion is taken only for this many nats of evidence.
WORTH_NATS = 4.0


@dataclass(frozen=True, eq=False)
class Comparison:
    """A level of a frame, and the other frame's resampled onto it. Both are zero where either is unknown."""

    level: Level
    coordinates: Array
    own: Array
    other: Array
    inside: Array

    @classmethod
    def of(cls, level: Level, key: Level, coordinates: Array) -> Self:
        inside = erode(sample_mask(key.mask, coordinates) & level.mask, 1, border=True)
        weights = inside.astype(np.float32)
        other = cv2.remap(key.pixels, *coordinates, cv2.INTER_LINEAR)
        return cls(level, coordinates, level.pixels, other, weights)

    @cached_property
    def masked(self) -> tuple[Array, Array]:
        return self.own * self.inside, self.other * self.inside

    @cached_property
    def row_moments(self) -> Array:
        """Own times own, other times other, and own times other: means over a cell's width in each row."""
        own, other = self.masked
        return np.array([cells(a * b, 1) for a, b in ((own, own), (other, other), (own, other))])

    @cached_property
    def moments(self) -> Array:
        """The same over whole cells."""
        rows = self.row_moments.shape[1] // CELL_PX
        return self.row_moments[:, : rows * CELL_PX].reshape(3, rows, CELL_PX, -1).mean(axis=2)

    @cached_property
    def gradients(self) -> Array:
        """Of own and of other, along x and y."""
        orders = (1, 0), (0, 1)
        return np.array(
            [
                [cv2.Sobel(each, -1, *by, ksize=1, scale=0.5) for by in orders]
                for each in (self.own, self.other)
            ]
        )

    @cached_property
    def equations(self) -> Array:
        """For a cell's width of each row: the information on a shift (xx, xy, yy) and its pull (x, y)."""
        own, other = self.masked
        first, second = self.gradients
        x, y = (first + second) * self.inside
        # Unlike a difference of the two, this is zero at the true shift whatever their contrasts.
        pulls = (own * second[axis] - other * first[axis] for axis in (0, 1))
        sums = np.array([cells(each, 1) for each in (x * x, x * y, y * y, *pulls)])
        ff, rr, fr = (cv2.blur(each, (3, 3)) for each in self.moments)
        spread = np.sqrt(ff * rr) + 1e-3
        rho = np.clip(fr / spread, LEAST_CORRELATION, 1)
        weights = rho / (1 + LEAST_NOISE - rho**2) / spread * (CELL_PX / SAMPLE_PX)
        # Of the mean gradient's energy, only this fraction is the retina's.
        shared = np.maximum(2 * rho / (1 + rho), 0.3)
        rows = np.minimum(np.arange(sums.shape[1]) // CELL_PX, len(rho) - 1)
        sums[:3] *= (weights * shared / 4)[rows]
        sums[3:] *= (weights / 2)[rows]
        return sums


@dataclass(frozen=True)
class Prior:
    """Which terms a motion has: the `drift` of its rows, as in `DRIFTS`, and whether it is `curved`."""

    drift: float = 0.0
    curved: bool = False


@dataclass(frozen=True, eq=False)
class Fit:
    """A motion's `coefficients`, with the `precision` and the `evidence` of those that are `free`."""

    motion: Motion
    coefficients: Array
    prior: Prior = Prior()
    free: Array | None = None
    precision: Array | None = None
    evidence: float = 0.0

    def stepped(self, seen: Comparison, drifts: Sequence[float], curves: Sequence[bool]) -> "Fit":
        """Under the prior that has the most evidence, among these from the plainest on."""
        solved = partial(self._solved, *self._normal_equations(seen))
        best = reduce(_better, (solved(Prior(drift, curves[0])) for drift in drifts))
        return reduce(_better, (solved(replace(best.prior, curved=each)) for each in curves[1:]), best)

    def _normal_equations(self, seen: Comparison) -> tuple[Array, Array]:
        """For the coefficients themselves, those of x before those of y."""
        down, across = self.motion.on(seen.level)
        count = len(self.coefficients)
        sums = seen.equations @ cells(across[1:2], 1).T.astype(np.float64) ** np.arange(5)
        terms, knots = down[:, : ROWS.start], down[:, ROWS]
        blocks = np.empty((3, count, count))
        blocks[:, ROWS] = knots.T @ np.concatenate(
            [sums[:3, :, X_POWERS] * terms, sums[:3, :, :1] * knots], axis=2
        )
        blocks[:, : ROWS.start, ROWS] = blocks[:, ROWS, : ROWS.start].transpose(0, 2, 1)
        blocks[:, : ROWS.start, : ROWS.start] = np.einsum(
            "kyij,yi,yj->kij", sums[:3, :, X_POWERS[:, None] + X_POWERS], terms, terms
        )
        information = blocks[[[0, 1], [1, 2]]].transpose(0, 2, 1, 3).reshape(2 * count, -1)
        pull = np.hstack([(sums[3:, :, X_POWERS] * terms).sum(axis=1), sums[3:, :, 0] @ knots]).ravel()
        # A shift of this frame's pixels, as a change of the coefficients.
        pixel = np.repeat(np.diag(seen.level.to_full)[:2], count)
        information /= np.outer(pixel, pixel)
        return information, pull / pixel + information @ self.coefficients.T.ravel()

    def _solved(self, information: Array, pull: Array, prior: Prior) -> "Fit":
        count, (width, height) = len(self.coefficients), self.motion.size
        stiffness, used = np.zeros((count, count)), np.zeros(count, bool)
        used[AFFINE], used[QUADRATIC], used[ROWS] = True, prior.curved, prior.drift > 0
        curve = (CURVE * (width + height) / 2) ** -2
        stiffness[QUADRATIC, QUADRATIC] = curve * np.eye(3)
        log_determinant = 3 * np.log(curve) * prior.curved
        if prior.drift:
            # A random walk with heavy tails: a step that is large already, a saccade, costs little more.
            steps = np.diff(self.coefficients[ROWS], axis=0)
            variances = (prior.drift * height) ** 2 / len(steps) + (steps**2).sum(axis=1) / 4
            differences = np.diff(np.eye(self.motion.knots), axis=0)
            stiffness[ROWS, ROWS] = differences.T @ (differences / variances[:, None]) + 1 / self.motion.knots
            log_determinant += np.log(self.motion.knots) - np.log(variances).sum()
        total, pull = information.copy(), pull.copy()
        total[:count, :count] += stiffness
        total[count:, count:] += stiffness
        # Two frames of one camera differ by about a similarity, which holds what a small overlap cannot.
        terms, alike = (
            [0, 1, count, count + 1],
            np.array([[1, 0, 0, -1], [0, 1, 1, 0]]) / ([width, height] * 2),
        )
        total[np.ix_(terms, terms)] += 4 * alike.T @ alike / SHEAR**2
        total[np.diag_indices(2 * count)] += 1e-6
        pull += 1e-6 * self.coefficients.T.ravel()
        free = np.flatnonzero(np.tile(used, 2))
        precision, solution = total[free][:, free], np.zeros(2 * count)
        lower = np.linalg.cholesky(precision)
        solution[free] = cv2.solve(precision, pull[free, None], flags=cv2.DECOMP_CHOLESKY)[1][:, 0]
        evidence = solution @ pull / 2 + log_determinant - np.log(np.diag(lower)).sum()
        return Fit(self.motion, solution.reshape(2, count).T, prior, free, precision, float(evidence))


def _better(plain: Fit, richer: Fit) -> Fit:
    return richer if richer.evidence > plain.evidence + WORTH_NATS else plain
