"""The typical eye's vessels, laid on one image's by maximum likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import fft

from itk_retina._util.types import Array, Points
from itk_retina.anatomy.arcades.lines import along_edge, find_lines, share
from itk_retina.anatomy.arcades.model import course, density
from itk_retina.anatomy.disc.photograph import Patch, Photograph
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.resample import resize, resizing_matrix

# The field of view's width while vessels are sought, and the Gaussians that suit them there.
WORKING_PX, SIGMAS_PX = 320, (1.0, 2.0)
# Lines count from the first of these percentiles of their strength, and fully from the second.
ALL_VESSELS, LARGE_VESSELS = (80, 97), (91, 98)
# Lines of which this much runs along the edge, this near it, may be another thing's rim, as a skull's.
RIMMED, RIM_PX = 0.3, 32
# The vessels are pooled in this many cells across, and the search's transforms are this wide.
CELLS, SEARCH_CELLS = 48, 96
# From the disc to the fovea, over the field of view's width: from an ultra-widefield image to a 4 mm scan.
DISTANCES = 0.1 * 1.28 ** np.arange(11)
ANGLES = np.radians(np.arange(0, 360, 20))
# The fovea lies this far below the disc, give or take the eye's own scatter and a tilt of the head.
USUAL_TILT, TILT_SCATTER = np.radians(7), np.radians(8)
# Neighbouring pixels of a vessel say the same, so an image is worth only this many independent samples.
SAMPLES = 80
# The most that a tilt costs in log likelihood, since an image may be rotated by any angle.
ROTATED_COST = 5.0
# Two poses face one way if their axes are within this angle.
FACING = np.radians(50)
# Below this log likelihood the best pose may be chance.
PLAIN_SCORE = 20.0
# A view is wide if the fovea is nearer the disc than this part of it. Then this part is searched again.
WIDE_DISTANCE, POLE_FRACTION = 0.25, 0.4
# That part is moved onto the disc if this lies further from its middle than this much of its width.
OFF_CENTRE = 0.25


@dataclass(frozen=True)
class Pose:
    """The disc and the fovea in square pixels, as x + iy, and the vessels' log likelihood under them."""

    disc: complex
    fovea: complex
    score: float

    @property
    def axis(self) -> complex:
        return self.fovea - self.disc

    @property
    def distance(self) -> float:
        return abs(self.axis)


class Arcades:
    """The vessels of an image, or of a square about `centre`, and the poses that explain them."""

    def __init__(self, photograph: Photograph, centre: Points | None = None, fraction: float = 1) -> None:
        self.photograph, self.width = photograph, fraction * photograph.extent
        distances = DISTANCES * self.width
        self._distances = distances[distances > 0.8 * DISTANCES[0] * photograph.extent]
        patch = photograph.patch(self.width, WORKING_PX, centre, 0.5)
        dark, bright, inside = find_lines(patch, SIGMAS_PX)
        # A vessel's flanks are lines of the other sign, but weaker ones.
        self.dark = bool((np.abs(dark) ** 3).sum() >= (np.abs(bright) ** 3).sum())
        lines = dark if self.dark else bright
        strength = np.abs(lines)
        every, large = (share(strength, inside, each) for each in (ALL_VESSELS, LARGE_VESSELS))
        lines = lines * (every / (strength + np.float32(1e-12)))
        rim = (lines * along_edge(inside, RIM_PX).conj()).real
        self.rimmed = bool((rim * large).sum() > RIMMED * large.sum())
        cell_px = np.sqrt(inside.size) / CELLS
        size = np.maximum(np.round(np.divide(inside.shape[::-1], cell_px)), 1).astype(int).tolist()
        layers = (lines.real, lines.imag, every, large, inside.astype(np.float32))
        cells = np.stack([resize(np.ascontiguousarray(each), size).ravel() for each in layers])
        rows, columns = np.indices(size[::-1]).reshape(2, -1)
        to_full = patch.to_full @ resizing_matrix(size, inside.shape[::-1])
        seen = cells[4] > 0
        self._places = self.square(apply_matrix(to_full, np.column_stack([columns, rows])[seen]))
        totals = np.maximum(cells[[2, 2, 2, 3, 4]].sum(axis=1, keepdims=True), 1e-12)
        real, imaginary, self._every, self._large, self._area = (cells / totals)[:, seen]
        self._lines = real + 1j * imaginary

    def square(self, points: Points) -> Array:
        """The image's pixels as places in square ones."""
        return points / self.photograph.stretch @ [1, 1j]

    def pixels(self, place: complex) -> Points:
        return np.array([place.real, place.imag]) * self.photograph.stretch

    def patch(self, radius: float, radius_px: float, centre: Points, reach: float) -> Patch:
        """As the photograph's, but its negative if the vessels are bright."""
        patch = self.photograph.patch(radius, radius_px, centre, reach)
        return patch if self.dark else replace(patch, logs=[-log for log in patch.logs])

    def scores(self, discs: Array, foveas: Array) -> Array:
        """The log likelihood of each pose, over that of vessels which lie and run at random."""
        axes = (foveas - discs).astype(np.complex64)
        places = (self._places - discs[:, None]).astype(np.complex64) * (1 / axes[:, None])
        (direction, normaliser), dense = course(places), density(places)
        along = (direction @ self._lines.conj() * (axes / np.abs(axes)) ** 2).real - normaliser @ self._every
        return SAMPLES * (along + np.log(dense) @ self._large - np.log(dense @ self._area)) - tilt_cost(axes)

    @cached_property
    def poses(self) -> list[Pose]:
        """The best, and the best of those that face the other way; none without vessels."""
        if not self._every.any():
            return []
        first, *others = sorted(self._searched(), key=lambda each: -each.score)
        second = next(each for each in others if _faces(each.axis, -first.axis))
        return sorted(map(self.refined, (first, second)), key=lambda each: -each.score)

    @property
    def best(self) -> Pose:
        return self.poses[0] if self.poses else Pose(0, 1, -np.inf)

    def refined(self, pose: Pose, move_disc: bool = True) -> Pose:
        """By a compass search, which keeps the pose facing its way."""
        compass = np.array([1, -1, 1j, -1j])
        moves = [(0, 0), *((0, 2 * to) for to in compass), *((to, 0) for to in compass if move_disc)]
        step, low, high = 0.06, 0.8 * self._distances[0], 1.3 * self._distances[-1]
        way = pose.axis
        for _ in range(20):
            discs, foveas = (np.array(moves) * step * pose.distance + [pose.disc, pose.fovea]).T
            axes = foveas - discs
            allowed = _faces(axes, way) & (np.abs(axes) > low) & (np.abs(axes) < high)
            allowed[0] = True
            scores = np.where(allowed, self.scores(discs, foveas), -np.inf)
            best = scores.argmax()
            pose = Pose(complex(discs[best]), complex(foveas[best]), float(scores[best]))
            if best == 0 and (step := step / 2) < 0.01:
                break
        return pose

    def _searched(self) -> list[Pose]:
        """The best position for each angle and distance, by cross-correlation."""
        middle = complex(self._places @ self._area)
        cell = max(np.abs(self._places - middle).max(), self.width / 2) / (0.25 * SEARCH_CELLS)
        steps = np.fft.fftfreq(SEARCH_CELLS, 1 / SEARCH_CELLS)
        offsets = (steps + 1j * steps[:, None]).astype(np.complex64)
        distances = self._distances
        # The pattern is anchored halfway between the two, so that either may lie beyond the image.
        places = offsets * (cell / distances[:, None, None]).astype(np.float32) + 0.5
        (direction, normaliser), dense = course(places), density(places)
        parts = (direction.real, direction.imag, -normaliser, np.log(dense), dense)
        patterns = fft.rfft2(np.stack(parts)).conj()
        found: list[Pose] = []
        near = np.flatnonzero(np.abs(offsets) < 0.3 * SEARCH_CELLS)
        for turn in np.exp(1j * ANGLES):
            at, lines = (self._places - middle) / (turn * cell), self._lines / turn**2
            index = np.round(at.imag).astype(int) % SEARCH_CELLS * SEARCH_CELLS
            index += np.round(at.real).astype(int) % SEARCH_CELLS
            layers = (lines.real, lines.imag, self._every, self._large, self._area)
            cells = np.array([np.bincount(index, each, offsets.size) for each in layers], np.float32)
            products = patterns * fft.rfft2(cells.reshape(-1, 1, *offsets.shape))
            both = fft.irfft2([products[:4].sum(axis=0), products[4]])
            sums, expected = both.reshape(2, len(distances), -1).take(near, axis=2)
            scores, axes = sums - np.log(expected), distances * turn
            anchors = middle + offsets.take(near[scores.argmax(axis=1)]).astype(complex) * cell * turn
            best = SAMPLES * scores.max(axis=1) - tilt_cost(axes)
            found += map(Pose, anchors - axes / 2, anchors + axes / 2, best)
        return found


def fit_arcades(photograph: Photograph) -> Arcades:
    """Of the whole image, or of its posterior pole if the image is so wide that this says more."""
    whole = Arcades(photograph)
    best = whole.best
    if not whole.poses or (best.score > PLAIN_SCORE and best.distance > WIDE_DISTANCE * whole.width):
        return whole
    centre = whole.pixels(best.disc) if best.score > PLAIN_SCORE else np.mean(photograph.green.bounds, axis=0)
    tried = [whole, pole := Arcades(photograph, centre, POLE_FRACTION)]
    # With the gaze turned, the disc lies at the edge of that part, and half of its vessels beyond.
    if pole.best.score > PLAIN_SCORE and abs(pole.best.disc - pole.square(centre)) > OFF_CENTRE * pole.width:
        tried.append(Arcades(photograph, pole.pixels(pole.best.disc), POLE_FRACTION))
    return max(tried, key=lambda each: each.best.score)


def tilt(axes: Array | complex) -> Array:
    """How much further down the way from disc to fovea points than an upright eye's, in radians."""
    return np.arctan2(axes.imag, np.abs(axes.real)) - USUAL_TILT


def tilt_cost(axes: Array) -> Array:
    return np.minimum((tilt(axes) / TILT_SCATTER) ** 2 / 2, ROTATED_COST)


def _faces(axes: Array | complex, way: complex) -> Array:
    return np.abs(np.angle(axes / way)) < FACING
