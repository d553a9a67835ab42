"""What may displace a retinal map beyond its affine part, chosen by marginal likelihood."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.refine.regression import Addition, Regression, Term
from itk_retina.transforms import BSpline, Quadratic, RowMotion
from itk_retina.transforms.lattice import over_box
from itk_retina.transforms.map import last_displacement

log = logging.getLogger(__name__)

# The standard deviation of the eye's curve across a whole field of view, as a fraction of its half-width.
CURVE_SPREAD = 0.02
# The same for what a turn of the eye adds across an ultra-widefield image, beyond the turn found so far.
TURN_SPREAD = 0.08
# Ever finer splines: cells across the overlap, and the correlation length as a fraction of it.
SPLINES = ((5, 0.7), (10, 0.3), (14, 0.2))
# A spline's modes with less than this fraction of the first one's standard deviation are dropped.
LEAST_MODE = 0.002
# The standard deviations that a spline or a drift may have, as fractions of the overlap's width.
SPREADS = 0.0002 * 2.5 ** np.arange(7)
# Knots along a scan: to find whether it drifts, and to follow it.
SEARCH_KNOTS, DRIFT_KNOTS = 24, 96
# The steps of a drift, which are about as long as the cells that measure it are high.
DRIFT_STEPS = 64
# What Kass and Raftery call very strong evidence for one model over another.
DECISIVE_NATS = 5.0
# Drift has the rows and columns of two images, at seven spreads each, as chances to fit noise.
DRIFT_NATS = 4 * DECISIVE_NATS
# A spread within this many nats of the likeliest is not ruled out: half of chi-squared's 95% point.
POSSIBLE_NATS = 1.92
# A finer spline costs several times as much, so it is tried only if the last one gained this many nats.
FINER_NATS = 1000.0
# Rows that move over this many times as fast as the typical one are in a saccade.
SACCADE = 3.0
# Rows whose directions differ by less than these angles, in radians, look the same, and look alike.
PARALLEL, NEARBY = 0.01, 0.1


class Option:
    """A term that a fit may take, and the nats that it gains at each of the `SPREADS` worth trying."""

    def __init__(self, fit: Regression, term: Term) -> None:
        self._addition, self._gains = Addition(fit, term), list[float]()
        for spread in SPREADS:
            self._gains.append(self._addition.log_bayes_factor(spread))
            if self._gains[-1] < self.gain - DECISIVE_NATS:
                break

    @property
    def gain(self) -> float:
        return max(self._gains)

    @property
    def spread(self) -> float:
        return SPREADS[np.argmax(self._gains)]

    def likeliest(self) -> Regression:
        return self._addition.at(self.spread)

    def widest(self) -> Regression:
        return self._addition.at(
            SPREADS[np.flatnonzero(np.array(self._gains) > self.gain - POSSIBLE_NATS)[-1]]
        )


def curve(overlap: Overlap, *, turning: bool = False) -> Term:
    """An eye that is `turning` adds the real and the imaginary part of z^2, as a Moebius map begins."""
    size, modes = overlap.relative_width * overlap.moving_extent / 2, CURVE_SPREAD * np.eye(3)
    if turning:
        x, y = (overlap.high - overlap.low) / overlap.extent
        modes = np.hstack([modes, TURN_SPREAD * np.array([[x * x, 0], [0, 2 * x * y], [-y * y, 0]])])
    return Term(Quadratic.over(overlap.low, overlap.high), size * modes)


@dataclass(frozen=True)
class Freedom:
    """Adds a spline, `rows` that move, both or neither to a fit, as the images call for.

    Without `rows` there is always a spline. `thorough` tries finer splines on less evidence.
    """

    rows: bool = True
    thorough: bool = False

    def __call__(self, overlap: Overlap, fit: Regression) -> Regression:
        if not self.rows:
            return self._best_spline(overlap, fit).likeliest()
        if rows := last_displacement(overlap.map, RowMotion):
            fit = _with_motion(overlap, fit, rows)
        spline = self._best_spline(overlap, fit)
        # Drift looks like a bend too, so without any sign of one it is not sought.
        drift = _best_drift(overlap, fit) if spline.gain > DECISIVE_NATS and not rows else None
        log.info("a spline gains %.0f nats, and new row motion %.0f", spline.gain, drift.gain if drift else 0)
        if drift and drift.gain > spline.gain + DRIFT_NATS:
            fit = drift.likeliest()
            spline, drift = self._best_spline(overlap, fit), None
        if spline.gain > 0:
            fit = spline.likeliest()
            if drift and (drift := _best_drift(overlap, fit)):
                fit = drift.likeliest()
        return fit

    def _best_spline(self, overlap: Overlap, fit: Regression) -> Option:
        best = Option(fit, _spline(overlap, *SPLINES[0]))
        gained = best.gain
        for cells, length in SPLINES[1:]:
            if gained < (DRIFT_NATS if self.thorough else FINER_NATS):
                break
            finer = Option(fit, _spline(overlap, cells, length))
            gained = finer.gain - best.gain
            best = finer if gained > DECISIVE_NATS else best
        return best


def with_possible_bend(overlap: Overlap, fit: Regression) -> Regression:
    """A fit that has no spline, with the largest one that the images do not rule out."""
    bends = any(isinstance(term.displacement, BSpline) for term in fit.terms)
    return fit if bends else Option(fit, _spline(overlap, *SPLINES[0])).widest()


def slow_axes(overlap: Overlap, least_angle: float = PARALLEL) -> list[Array]:
    """The directions, in fixed pixels, across the rows and across the columns of either image."""
    axes: list[Array] = []
    for axis in (*np.eye(2)[::-1], *overlap.jacobian[::-1]):
        axis = axis / np.linalg.norm(axis)
        if all(abs(np.linalg.det([axis, other])) > least_angle for other in axes):
            axes.append(axis)
    return axes


def stands_out(gains: Iterable[float], margin: float) -> bool:
    """Whether one axis gains far more than another. A smooth bend, or noise, favours none."""
    least, *_, most = sorted(gains)
    return most > 2 * max(least, 0) + margin


def _spline(overlap: Overlap, cells: int, length: float) -> Term:
    """A Gaussian process of this correlation length, as wide as the overlap until it is scaled."""
    displacement = BSpline.over(overlap.low, overlap.high, overlap.extent / cells)
    return Term(displacement, matern_modes(displacement.shape, length * cells) * overlap.moving_extent)


@lru_cache(maxsize=32)
def matern_modes(shape: tuple[int, ...], length: float) -> Array:
    """The principal components of a Matern 7/2 field on a grid of knots."""
    knots = np.indices(shape).reshape(2, -1).T
    r = np.sqrt(7) * np.linalg.norm(knots[:, None] - knots, axis=2) / length
    variances, vectors = np.linalg.eigh((1 + r + 2 * r**2 / 5 + r**3 / 15) * np.exp(-r))
    kept = variances > LEAST_MODE**2 * variances.max()
    return vectors[:, kept] * np.sqrt(variances[kept])


def _best_drift(overlap: Overlap, fit: Regression) -> Option | None:
    corners, axes = over_box(overlap.low, overlap.high, 2), slow_axes(overlap)

    def option(axis: Array, knots: int) -> Option:
        return Option(fit, _drift(overlap, RowMotion.over(corners, axis, knots), fit.seen.points))

    # Drift along one axis shows along a nearby one too, so those wait until there is some.
    apart = slow_axes(overlap, NEARBY)
    if not stands_out((option(axis, SEARCH_KNOTS).gain for axis in apart), DRIFT_NATS):
        return None
    gains = [option(axis, SEARCH_KNOTS).gain for axis in axes]
    return option(axes[np.argmax(gains)], DRIFT_KNOTS)


def _drift(overlap: Overlap, rows: RowMotion, points: Points) -> Term:
    """A random walk along the scan, as wide as the overlap until it is scaled.

    It rests beyond the observed `points`, which would hold it there by too short a lever.
    """
    count, times = len(rows.coefficients), rows.times(points)
    steps = max(round(np.ptp(times) * min(DRIFT_STEPS / (count - 1), 1)), 1)
    walked = (np.arange(count) - times.min()) / np.ptp(times) * steps
    walk = np.clip(walked[:, None] - np.arange(steps), 0, 1)
    still = rows.with_coefficients(np.zeros((count, 2)))
    return Term(still, (walk - walk.mean(axis=0)) * overlap.moving_extent / np.sqrt(steps))


def _with_motion(overlap: Overlap, fit: Regression, rows: RowMotion) -> Regression:
    """The fit with drift, and with the saccades of these rows: free in size, and step by step."""
    drift, steps = _drift(overlap, rows, fit.seen.points), np.diff(rows.coefficients, axis=0)
    steps -= np.median(steps, axis=0)
    speeds = np.linalg.norm(steps, axis=1)
    # Where a saccade begins and ends is known only to a knot.
    speeds = np.max([speeds, np.r_[speeds[1:], 0] / 2, np.r_[0, speeds[:-1]] / 2], axis=0)
    times, knots = rows.times(fit.seen.points), np.arange(len(steps))
    fast = (speeds > SACCADE * np.median(speeds)) & (knots > times.min()) & (knots + 1 < times.max())
    walk = np.tri(len(steps) + 1, len(steps), -1)
    walk = (walk - walk.mean(axis=0))[:, fast]
    saccades = np.hstack([walk @ steps[fast], walk * speeds[fast]])
    spread = Option(Addition(fit, Term(drift.displacement, saccades)).at(1), drift).spread
    return Addition(fit, Term(drift.displacement, np.hstack([spread * drift.modes, saccades]))).at(1)
