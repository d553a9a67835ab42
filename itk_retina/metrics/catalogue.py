"""Every metric by name, and the weighted sum of any of them (thesis 8.2)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from itk_retina._util.options import checked_number
from itk_retina._util.specs import parse_spec
from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.metrics.base import BoundMetric, Metric, MetricLike
from itk_retina.metrics.correlation import NCC, SSD, CorrelationRatio
from itk_retina.metrics.covariance.measures import FMI, FNMI, NIMI, RMI
from itk_retina.metrics.function import Function
from itk_retina.metrics.histogram import ECC, MI, NMI, sampled
from itk_retina.metrics.parzen import Parzen
from itk_retina.metrics.prior import PriorMI
from itk_retina.metrics.structural import GIMI, GMI, SecondOrderMI

# A metric or its class, its text as in "mi:bins=scott", or a function of two arrays and perhaps a mask.


def as_metric(given: MetricLike) -> Metric:
    """Take a metric or its class, a text such as "mi:bins=scott", or a function of two arrays and a mask."""
    if isinstance(given, Metric):
        return given
    if isinstance(given, str):
        return parse_spec(given, METRICS, "metric")
    if isinstance(given, type) and issubclass(given, Metric):
        return parse_spec("metric", {"metric": given}, given.__name__)
    if callable(given):
        return Function(cast(Callable[..., float], given))
    raise InputError(f"metric is {given!r}: expected a metric, a name such as 'fnmi', or a function")


@dataclass(frozen=True)
class Weighted(Metric):
    """A weighted sum of other metrics. Without `weights`, each has a weight of 1.

    Examples:
        >>> import numpy as np
        >>> from itk_retina import metrics
        >>> image = np.random.default_rng(0).random((64, 64))
        >>> both = metrics.Weighted(["ncc", metrics.SSD()], weights=[2, 1])
        >>> round(both(image, image + 1), 3)
        1.0
    """

    name = "weighted"
    metrics: Sequence[Any] = ()
    weights: Sequence[float] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.metrics, tuple | list) or not self.metrics:
            raise InputError("weighted: give a list of metrics, as in weighted:metrics=mi+ncc,weights=1+0.5")
        given = np.atleast_1d(np.array(self.weights, dtype=object)).tolist() or [1] * len(self.metrics)
        weights = tuple(checked_number(weight, "weighted: a weight") for weight in given)
        if len(weights) != len(self.metrics):
            raise InputError(
                f"weighted: {len(self.metrics)} metrics have {len(weights)} weights; give one each"
            )
        self._settle(metrics=tuple(map(as_metric, self.metrics)), weights=weights)

    @property
    def has_gradient(self) -> bool:
        return all(metric.has_gradient for metric in self.metrics)

    @property
    def pointwise(self) -> bool:
        return all(metric.pointwise for metric in self.metrics)

    @property
    def needs_points(self) -> bool:
        return any(metric.needs_points for metric in self.metrics)

    def smooth_near(self, fixed: Array, moving: Array, mask: Mask | None = None) -> Metric:
        return replace(self, metrics=[metric.smooth_near(fixed, moving, mask) for metric in self.metrics])

    def bind(self, fixed: Array) -> BoundMetric:
        return _BoundSum(self, fixed)


class _BoundSum(BoundMetric):
    def __init__(self, metric: Weighted, fixed: Array) -> None:
        self._shape = np.shape(fixed)
        self._terms = [
            (weight, term.bind(fixed), term.needs_points)
            for weight, term in zip(metric.weights, metric.metrics, strict=True)
        ]

    def value(self, moving: Array, mask: Mask | None = None) -> float:
        return sum(weight * term.value(moving, mask) for weight, term, _ in self._terms)

    def value_and_gradient(self, moving: Array, mask: Mask | None = None) -> tuple[float, Array]:
        total, slope = 0.0, np.zeros(self._shape)
        for weight, term, _ in self._terms:
            value, gradient = term.value_and_gradient(moving, mask)
            total += weight * value
            slope += weight * gradient
        return total, slope

    def value_at(self, moving: Array, points: Array, mask: Mask | None = None) -> float:
        values, fractions, usable = sampled(self._shape, moving, points, mask)
        resampled = np.zeros(self._shape)
        resampled[usable] = (values * fractions).sum(axis=0)
        return sum(
            weight * (term.value_at(moving, points, mask) if needs_points else term.value(resampled, usable))
            for weight, term, needs_points in self._terms
        )


_ALL: tuple[type[Metric], ...] = (
    *(FNMI, RMI, FMI, NIMI),
    *(MI, NMI, ECC, Parzen, PriorMI),
    *(GMI, GIMI, SecondOrderMI),
    *(NCC, SSD, CorrelationRatio),
    *(Weighted, Function),
)
METRICS = {metric.name: metric for metric in _ALL}
