"""The eye's sphere, if the links show one: each image's gaze and camera, fitted to all links at once.

Points are complex numbers, on a stereographic plane. A change of gaze is there the Moebius map
`(gaze + u) / (1 - curvature * conj(gaze) * u)`, and at no curvature a shift. So the plane is one of the
spheres, and the fit moves smoothly between them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array
from itk_retina.eye.adjustment import (
    CANVAS,
    MEASUREMENTS,
    SHEAR_SPREAD,
    Blocks,
    Plate,
    Tie,
    as_complex,
    solved,
)
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.projection import rotation_about

# The priors' standard deviations. An image has two numbers each for its gaze, the logarithm of its scale, its
# shear and the place of its camera's axis. The first two pairs are all but free.
SPREADS = np.repeat([100.0, 1.0, SHEAR_SPREAD, 0.05], 2)
# Those of the curvature, which is 1 if the widest image spans a hemisphere, and of a camera's distortion.
CURVATURE_SPREAD, DISTORTION_SPREAD = 1.0, 0.5
# No camera spans more than these 240 degrees, though a canvas may.
MAX_CURVATURE = 3.0
# What a sphere leaves to the splines, as fractions of an image's half-width: usually, and at the most.
MISFIT, MAX_MISFIT = 0.005, 0.02
# It must leave less than this fraction of a plane's squared misfit. Chance bends seldom let it.
LEFT = 0.5
POINTS, MAX_STEPS, DIFFERENCE = 24, 15, 1e-6
# A step that takes less than this fraction off the cost is the last.
SETTLED = 0.03
# The key, among the images', of the block of what they share.
_SHARED = -2


@dataclass(frozen=True, eq=False)
class Camera:
    """`to_plane` is the matrix from pixels to its tangent plane, and `turn` that from its directions."""

    to_plane: Array
    distortion: float
    turn: Array


def cameras_of(plates: Mapping[int, Plate], ties: Sequence[Tie]) -> dict[int, Camera] | None:
    """Starting from the plates' similarities. The first one's is held. None if a plane does about as well."""
    fit = _Fit(plates, ties)
    flat, plane = fit.improved(fit.start, curved=False)
    if fit.misfit(flat) < MISFIT:
        return None
    found, sphere = fit.improved(flat, curved=True)
    # A loop through a false link may close on a sphere of the wrong size, but then bends wrongly.
    if sphere > LEFT * plane or found[fit.shared] <= 0 or fit.misfit(found) > MAX_MISFIT:
        return None
    # Images with one gaze say nothing of the curvature, and an absurd one can mimic any slight bend.
    if (found[fit.shared] > MAX_CURVATURE and CANVAS not in plates) or fit.passes_horizon(found):
        return None
    return {index: fit.camera(found, index) for index in plates}


class _Fit:
    """Its parameters are eight for each image, then the curvature, then a distortion for each camera."""

    def __init__(self, plates: Mapping[int, Plate], ties: Sequence[Tie]) -> None:
        self.plates, self.ends = plates, [(tie.link.fixed, tie.link.moving) for tie in ties]
        first, unit = next(iter(plates.values())), max(abs(each.scale) for each in plates.values())
        own = [
            [(each.centre - first.centre) / unit, np.log(each.scale / unit), 0, 0] for each in plates.values()
        ]
        # Images of about one width, on the retina and in pixels, are of one camera.
        widths = [(abs(each.scale) / unit, each.z_per_px / first.z_per_px) for each in plates.values()]
        kinds = np.unique(np.log2(np.abs(widths) + 1e-3).round(), axis=0, return_inverse=True)[1].ravel()
        self.shared, count = len(SPREADS) * len(plates), kinds.max() + 1
        self.start = np.r_[np.array(own).view(float).ravel(), np.zeros(1 + count)]
        spreads = np.r_[np.tile(SPREADS, len(plates)), CURVATURE_SPREAD, [DISTORTION_SPREAD] * count]
        self.precisions = spreads**-2.0
        self.precisions[:4] = 1e12
        self.blocks = dict(zip(plates, np.arange(self.shared).reshape(len(plates), -1), strict=True))
        self.distortions = dict(zip(plates, self.shared + 1 + kinds, strict=True))
        self.columns = np.array(
            [
                [*self.blocks[i], self.distortions[i], *self.blocks[j], self.distortions[j], self.shared]
                for i, j in self.ends
            ]
        )
        self.blocks[_SHARED] = np.arange(self.shared, len(self.start))
        self.z, self.weights = np.empty((2, len(ties), POINTS), complex), np.empty((len(ties), POINTS))
        for row, (tie, ends) in enumerate(zip(ties, self.ends, strict=True)):
            tie, (fixed, moving) = tie.thinned(POINTS), (plates[end] for end in ends)
            self.z[0, row] = np.resize(as_complex(apply_matrix(fixed.frame, tie.points)), POINTS)
            self.z[1, row] = np.resize(as_complex(apply_matrix(moving.frame, tie.places)), POINTS)
            sigmas = np.resize(tie.sigmas, POINTS) * moving.z_per_px
            self.weights[row] = np.sqrt(MEASUREMENTS[0] / POINTS) / np.hypot(sigmas, MISFIT)

    def misses(self, values: Array) -> Array:
        """At each tie's points, in the moving image's z. `values` are its `columns`, along the last axis."""
        curvature = values[..., -1:]
        gaze, own, _ = _seen(self.z[0], values[..., :9], curvature)
        other_gaze, other, scale = _seen(self.z[1], values[..., 9:-1], curvature)
        there = _turned(-other_gaze, _turned(gaze, own, curvature), curvature)
        return (there - other) / (scale * (1 + np.abs(curvature * other**2)))

    def misfit(self, parameters: Array) -> float:
        """The root mean square of `misses`."""
        return float(np.sqrt(np.mean(np.abs(self.misses(parameters[self.columns])) ** 2)))

    def passes_horizon(self, parameters: Array) -> bool:
        """Whether a tie has points where its camera can show nothing."""
        values = parameters[self.columns]
        curvature, sides = values[:, -1:], (values[:, :9], values[:, 9:-1])
        return any((_planar(z, own, curvature)[1] <= 0).any() for z, own in zip(self.z, sides, strict=True))

    def improved(self, parameters: Array, *, curved: bool) -> tuple[Array, float]:
        """After Gauss-Newton steps; and their chi-squared, with the priors'."""
        cost = self._cost(parameters)
        for _ in range(MAX_STEPS):
            step, before = self._step(parameters, curved=curved), cost
            for trial in parameters + np.outer([1, 1 / 3, 1 / 10], step):
                if (less := self._cost(trial)) < cost:
                    parameters, cost = trial, less
                    break
            if not cost < (1 - SETTLED) * before - 1:
                break
        return parameters, cost

    def camera(self, parameters: Array, index: int) -> Camera:
        gaze, logarithm, shear, axis = parameters[self.blocks[index]].view(complex)
        root = np.sqrt(parameters[self.shared])
        columns = 2 * root * np.exp(logarithm.real) * np.array([1 + shear, 1j * (1 - shear), -axis])
        to_plane = np.array([columns.real, columns.imag, [0, 0, 1]]) @ self.plates[index].frame
        swing = 2j * np.arctan(root * abs(gaze)) * np.exp(1j * np.angle(gaze))
        turns = map(rotation_about, np.array([[swing.real, swing.imag, 0], [0, 0, logarithm.imag]]))
        return Camera(to_plane, float(parameters[self.distortions[index]]), np.matmul(*turns))

    def _cost(self, parameters: Array) -> float:
        misses = np.abs(self.misses(parameters[self.columns])) * self.weights
        return float((misses**2).sum() + self.precisions @ (parameters - self.start) ** 2)

    def _step(self, parameters: Array, *, curved: bool) -> Array:
        count = self.columns.shape[1]
        nudged = parameters[self.columns] + DIFFERENCE * np.eye(count + 1, count, -1)[:, None]
        weighted = (self.misses(nudged) * self.weights).view(float).swapaxes(0, 1)
        slopes = (weighted[:, 1:] - weighted[:, :1]) / DIFFERENCE
        slopes[:, -1] *= curved
        normal: Blocks = {key: {key: np.diag(self.precisions[own])} for key, own in self.blocks.items()}
        right = {key: (self.precisions * (self.start - parameters))[own] for key, own in self.blocks.items()}
        for ends, columns, slope, misses in zip(self.ends, self.columns, slopes, weighted[:, 0], strict=True):
            rows = {key: (self.blocks[key][:, None] == columns) @ slope for key in (*ends, _SHARED)}
            for key, own in rows.items():
                right[key] -= own @ misses
                for other, its in rows.items():
                    normal[key][other] = normal[key].get(other, 0) + own @ its.T
        steps = solved(normal, right)
        return np.concatenate([steps[key] for key in self.blocks])


def _seen(z: Array, values: Array, curvature: Array) -> tuple[Array, Array, Array]:
    """An image's gaze, its points as a stereographic camera would have them, and its scale."""
    plane, discriminant = _planar(z, values, curvature)
    points = 2 * plane / (1 + np.sqrt(np.maximum(discriminant, 0)))
    return _complex(values, 0), points, np.exp(_complex(values, 1))


def _planar(z: Array, values: Array, curvature: Array) -> tuple[Array, Array]:
    """Points on a camera's plane, and the discriminant of `onto_sphere` there, for a sphere of any size."""
    logarithm, shear, axis = (_complex(values, index) for index in (1, 2, 3))
    plane = np.exp(logarithm) * (z + shear * z.conj() - axis)
    return plane, 1 - 4 * curvature * values[..., 8:] * np.abs(plane) ** 2


def _complex(values: Array, index: int) -> Array:
    return values[..., [2 * index]] + 1j * values[..., [2 * index + 1]]


def _turned(gaze: Array, points: Array, curvature: Array) -> Array:
    return (gaze + points) / (1 - curvature * gaze.conj() * points)
