"""Stochastic gradient ascent on fresh samples of pixels (the portal paper's 2.7)."""

import logging
from dataclasses import dataclass

import numpy as np

from itk_retina.images.geometry import apply_matrix
from itk_retina.metrics.base import Metric
from itk_retina.stages.optimise.objective import Objective
from itk_retina.stages.optimise.parameters import LinearParametrisation
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import in_model
from itk_retina.transforms import Map, Transform

log = logging.getLogger(__name__)

# The decay of the running mean of the squared gradient, as in RMSProp.
MEMORY = 0.9
# Steps shrink to this fraction of the first. Their later half is averaged (Polyak-Ruppert averaging).
LAST_RATE = 0.2
MIN_POINTS = 32


@dataclass(frozen=True)
class Ascent:
    """`iterations` steps, each from `samples` new pixels; the first moves `rate` of the level's pixels."""

    samples: int
    iterations: int
    rate: float
    seed: int

    def __call__(
        self, pair: Pair, current: Transform, metric: Metric, model: str, shrink: float
    ) -> Transform:
        """Climb a pointwise metric with a gradient: T gains lambda times dI/dT (equation 13)."""
        overlap = Overlap.finely(pair, current)
        if overlap is None:
            return current
        levels = overlap.levels(shrink)
        objective = Objective(metric, *levels, current, samples=10**6)
        points = objective.points[objective.counted(current(objective.points))]
        if len(points) < MIN_POINTS:
            return current
        points = points[:: len(points) // 2000 + 1]
        matrix = in_model(pair, current, model, points).matrix
        pixel = Map(pair.moving.geometry.pixels_to_physical @ matrix @ levels[0].to_full).scale
        linear = LinearParametrisation(pair, matrix, model, points, pixel)
        random = np.random.default_rng(self.seed)
        path, power = [np.zeros(linear.count)], 0.0
        for step, rate in enumerate(np.geomspace(self.rate, self.rate * LAST_RATE, self.iterations)):
            drawn = objective.drawn(self.samples, random)
            mapped = apply_matrix(linear.matrix(path[-1]), drawn.points)
            slope = linear.pull_back(path[-1], drawn.points, drawn.value_and_derivative(mapped)[1])
            # The paper's lambda depends on the units of intensity and length; this one does not.
            power = MEMORY * power + (1 - MEMORY) * float(slope @ slope)
            size = np.sqrt(power / (1 - MEMORY ** (step + 1)))
            path.append(path[-1] + rate * slope / (size or np.inf))
        best = np.mean(path[len(path) // 2 :], axis=0)
        log.info("ascend %s at shrink %.3g: moved %.2f px", model, shrink, np.linalg.norm(best))
        return Map(linear.matrix(best))
