"""Which points of the virtual grid a cost looks at, by ITK's sampling strategy or by the user's points."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from itk_retina._util.types import Points
from itk_retina.errors import InputError
from itk_retina.metrics.base import Metric


@dataclass(frozen=True, eq=False)
class Sampling:
    """Where a cost looks: at a `fraction` of the grid's pixels, drawn by `seed`, or at virtual `points`."""

    fraction: float = 1.0
    seed: int = 0
    points: Points | None = None


def drawn_by(registration: Any, level: Any, metric: Metric) -> Sampling:
    """What stands for the points that ITK has drawn for this level."""
    import itk

    drawn = level.GetVirtualSampledPointSet()
    if not drawn.GetNumberOfPoints():
        raise InputError("SetMetricSamplingPercentage: leaves no point of a level's grid; give more")
    points = itk.array_from_vector_container(drawn.GetPoints())
    strategies = itk.ImageRegistrationMethodv4Enums
    if (
        metric.pointwise
        and registration.GetMetricSamplingStrategy() == strategies.MetricSamplingStrategy_RANDOM
    ):
        return Sampling(points=points.astype(np.float64))
    # ITK has no getter for its seed, but its points follow from it.
    fraction = registration.GetMetricSamplingPercentagePerLevel()[registration.GetCurrentLevel()]
    return Sampling(fraction, zlib.crc32(points.tobytes()))
