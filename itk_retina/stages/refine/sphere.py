"""The change of gaze that is nearest to a map, and whether a map calls for one."""

from dataclasses import replace

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.projection import Projection, off_sphere, rotation_about
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.parametrisation import folds
from itk_retina.stages.refine.priors import DECISIVE_NATS
from itk_retina.transforms import Map, Quadratic, Spherical
from itk_retina.transforms.fit import fit_displacement
from itk_retina.transforms.lattice import whole_box
from itk_retina.transforms.map import last_displacement
from itk_retina.transforms.spherical import change_of_gaze

# The radians, at the sphere's centre, that the side of an ultra-widefield image would span at its middle's
# magnification. It only starts the fit: the same map comes of a narrower field and a larger turn.
WIDE_RADIANS = 3.0
# The prior's standard deviations: of the turn about x and y, the logarithm of that angle, both distortions.
SPREADS = np.array([0.5, 0.5, 0.5, 0.3, 0.3])
TURN = 2
# What the sphere leaves to other terms, as a fraction of the overlap's width. It is alike over wide parts, so
# the points count as one.
MISFIT = 0.002
MAX_STEPS, DIFFERENCE, SETTLED = 6, 1e-4, 0.01
# The sphere is followed this fraction of the overlap's width beyond it, as far as the fixed image goes.
BEYOND = 0.25
# The eye has turned if that moves the overlap's rim by this fraction of its radius: by about 4 degrees in an
# ultra-widefield image, and by more than the field's own width in an ordinary one.
TURNED = 0.04


def nearest_spherical(
    overlap: Overlap, points: Points | None = None, weights: Array | None = None, *, any_camera: bool = False
) -> Map:
    """At some weighted fixed pixels. The cameras are stereographic, unless others may and do fit better."""
    fit = _Fit(overlap, overlap.points if points is None else points, weights)
    plain, cost = fit.improved(np.zeros(len(SPREADS)), TURN)
    if any_camera:
        general, least = fit.improved(plain, len(SPREADS))
        found = fit.map(general)
        # A camera that suits the vessels may still have its horizon within the frame.
        if least < cost - DECISIVE_NATS and not folds(found, overlap.low, overlap.high):
            return found
    return fit.map(plain)


class _Fit:
    """Least squares with the affine part projected out. Parameters are in units of their `SPREADS`."""

    def __init__(self, overlap: Overlap, points: Points, weights: Array | None) -> None:
        self.overlap, self.points = overlap, points
        root = np.sqrt(np.ones(len(points)) if weights is None else weights + 1e-12)[:, None]
        self.root = root / (np.linalg.norm(root) * MISFIT * overlap.moving_extent)
        self.places = overlap.map(points) * self.root
        fixed = overlap.pair.fixed
        sides = np.divide(fixed.geometry.spacing, np.sqrt(np.prod(fixed.geometry.spacing)))
        self.centre, self.pitch = tuple(np.mean(fixed.bounds, axis=0)), sides * WIDE_RADIANS / fixed.extent

    def improved(self, parameters: Array, count: int) -> tuple[Array, float]:
        """After Gauss-Newton steps on the first `count` of them; and minus their log-posterior."""
        misses, axes = self._solved(parameters)[1], np.eye(len(SPREADS))[:count]
        for _ in range(MAX_STEPS):
            slopes = [
                (self._solved(parameters + DIFFERENCE * each)[1] - misses) / DIFFERENCE for each in axes
            ]
            step = np.linalg.lstsq(np.transpose(slopes), -misses)[0] @ axes
            trials = ((trial, self._solved(trial)[1]) for trial in (parameters + step, parameters + step / 4))
            better = next((each for each in trials if each[1] @ each[1] < misses @ misses - SETTLED), None)
            if better is None:
                break
            parameters, misses = better
        return parameters, float(misses @ misses / 2)

    def map(self, parameters: Array) -> Map:
        overlap, to_moving = self.overlap, np.vstack([self._solved(parameters)[0].T, [0, 0, 1]])
        margin = BEYOND * overlap.extent
        whole = whole_box(overlap.pair.fixed.geometry.size)
        low, high = np.maximum(overlap.low - margin, whole[0]), np.minimum(overlap.high + margin, whole[1])
        return change_of_gaze(*self._cameras(parameters), to_moving, low, high)

    def _cameras(self, parameters: Array) -> tuple[Projection, Array, float]:
        x, y, zoom, first, second = parameters * SPREADS
        return Projection(self.centre, tuple(self.pitch * np.exp(zoom)), first), np.array([x, y, 0]), second

    def _solved(self, parameters: Array) -> tuple[Array, Array]:
        """The best matrix from the second camera's plane, and the misses with the prior's."""
        source, rotation, distortion = self._cameras(parameters)
        plane = off_sphere(source.to_sphere(self.points) @ rotation_about(rotation).T, distortion)
        design = np.column_stack([plane, np.ones(len(plane))]) * self.root
        to_moving = np.linalg.lstsq(design.T @ design, design.T @ self.places)[0]
        return to_moving, np.append(design @ to_moving - self.places, parameters)


def as_it_bends(overlap: Overlap) -> Overlap:
    """Under a change of gaze if its map bends as one does across a wide field, and else under a quadratic."""
    points, places = overlap.points, overlap.places
    flat = fit_displacement(Quadratic.over(overlap.low, overlap.high), points, places)
    xx, xy, yy = np.linalg.solve(flat.matrix[:2, :2], flat.displacements[0].coefficients.T).T @ [1, 1j]
    x, y = (overlap.high - overlap.low) / 2
    # The coefficient of z^2, which is how a Moebius map begins.
    turned = abs(xx / x**2 - 1j * xy / (x * y) - yy / y**2) / 4 * overlap.extent / 2 > TURNED
    if turned == bool(last_displacement(overlap.map, Spherical)):
        return overlap
    return replace(overlap, map=nearest_spherical(overlap) if turned else flat)
