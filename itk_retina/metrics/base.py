"""The one interface of every similarity measure."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from itk_retina._util.specs import format_spec
from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.features.stack import checked_mask, checked_pixels, usable

# A value, and its derivative by each moving pixel if that was asked for.
Scored = tuple[float, Any]


class BoundMetric(ABC):
    """A metric that has done its work on the fixed image, for optimizers that try many moving images.

    An empty mask is no error here: it gives the value of unrelated images and a zero gradient.
    """

    @abstractmethod
    def value(self, moving: Array, mask: Mask | None = None) -> float:
        """The metric against an array of the fixed one's shape."""

    def value_and_gradient(self, moving: Array, mask: Mask | None = None) -> tuple[float, Array]:
        """The value, and its derivative by each pixel of `moving`. Only where `Metric.has_gradient`."""
        raise NotImplementedError

    def value_at(self, moving: Array, points: Array, mask: Mask | None = None) -> float:
        """The value from the moving image as it was before resampling. Only where `Metric.needs_points`.

        `points` has the fixed array's shape and a last axis of x, y[, z]: where each fixed pixel falls in
        `moving`, in its pixels. Points outside `moving`, or next to a NaN in it, do not count.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Metric(ABC):
    """A similarity of two aligned 2D or 3D arrays, over an optional mask. Higher is better.

    Pixels outside the mask have no effect, and those that are not finite count as outside.
    """

    name: ClassVar[str]

    @property
    def has_gradient(self) -> bool:
        """Whether `value_and_gradient` works."""
        return False

    @property
    def pointwise(self) -> bool:
        """Whether it needs no neighbourhoods, so that it also takes two vectors of sampled pixels."""
        return False

    @property
    def needs_points(self) -> bool:
        """Whether it interpolates for itself, so that an optimizer should call `BoundMetric.value_at`."""
        return False

    def smooth_near(self, fixed: Array, moving: Array, mask: Mask | None = None) -> "Metric":
        """The metric for a line search from this pair: one whose value is as smooth as its gradient.

        Counts in a histogram change in steps, so those measures fix their bins and take a spline window.
        Call it again for each pyramid level.
        """
        return self

    @abstractmethod
    def bind(self, fixed: Array) -> BoundMetric:
        """Do the work on the fixed image once, for many moving ones."""

    def __call__(self, fixed: Array, moving: Array, mask: Mask | None = None) -> float:
        return self.bind(fixed).value(moving, _not_empty(mask))

    def value_and_gradient(
        self, fixed: Array, moving: Array, mask: Mask | None = None
    ) -> tuple[float, Array]:
        """The value, and its derivative by each pixel of `moving`."""
        return self.bind(fixed).value_and_gradient(moving, _not_empty(mask))

    def __str__(self) -> str:
        return format_spec(self.name, self)

    def _settle(self, **checked: Any) -> None:
        """Replace options by their checked forms, so that equal settings make equal metrics."""
        for option, value in checked.items():
            object.__setattr__(self, option, value)


MetricLike = Metric | type[Metric] | str | Callable[..., float]


@dataclass(frozen=True)
class Measure(Metric):
    """A metric that is one formula, `score`, of arrays that have been checked."""

    # The value where no pixel counts.
    unrelated: ClassVar[float] = 0.0

    @abstractmethod
    def score(self, fixed: Array, moving: Array, mask: Mask | None, gradient: bool) -> Scored:
        """The arrays have one shape and are finite within the mask, which is not empty."""

    def bind(self, fixed: Array) -> BoundMetric:
        return BoundMeasure(self, fixed)


class BoundMeasure(BoundMetric):
    """Checks the arrays on their way to `Measure.score`."""

    def __init__(self, metric: Measure, fixed: Array) -> None:
        self.metric = metric
        self.fixed = checked_pixels(fixed, "fixed", spatial=not metric.pointwise)
        self._finite = usable(None, self.fixed)

    def value(self, moving: Array, mask: Mask | None = None) -> float:
        return self._evaluate(moving, mask, gradient=False)[0]

    def value_and_gradient(self, moving: Array, mask: Mask | None = None) -> tuple[float, Array]:
        if not self.metric.has_gradient:
            raise InputError(f"metric '{self.metric}' has no gradient: use an optimizer that needs none")
        return self._evaluate(moving, mask, gradient=True)

    def checked(self, moving: Array, mask: Mask | None) -> tuple[Array, Mask | None]:
        """The moving array, and the pixels that count; None if all do."""
        moving = checked_pixels(moving, "moving", spatial=not self.metric.pointwise)
        if moving.shape != self.fixed.shape:
            raise InputError(
                f"fixed has shape {self.fixed.shape} and moving {moving.shape}: resample one onto the other"
            )
        mask = checked_mask(mask, moving.shape)
        if self._finite is not None:
            mask = self._finite if mask is None else mask & self._finite
        return moving, usable(mask, moving)

    def _evaluate(self, moving: Array, mask: Mask | None, gradient: bool) -> Scored:
        moving, mask = self.checked(moving, mask)
        if mask is not None and not mask.any():
            return self.metric.unrelated, np.zeros(moving.shape)
        value, slope = self._score(moving, mask, gradient)
        return float(value), slope

    def _score(self, moving: Array, mask: Mask | None, gradient: bool) -> Scored:
        return self.metric.score(self.fixed, moving, mask, gradient)


@dataclass(frozen=True)
class PointMeasure(Measure):
    """A measure of the pairs of pixels alone, wherever they lie."""

    @property
    def pointwise(self) -> bool:
        return True

    @abstractmethod
    def score_samples(self, fixed: Array, moving: Array, gradient: bool) -> Scored:
        """The formula for two vectors."""

    def score(self, fixed: Array, moving: Array, mask: Mask | None, gradient: bool) -> Scored:
        value, slope = self.score_samples(inside(fixed, mask), inside(moving, mask), gradient)
        if not gradient:
            return value, None
        if mask is None:
            return value, slope.reshape(moving.shape)
        image = np.zeros(moving.shape)
        image[mask] = slope
        return value, image


def inside(image: Array, mask: Mask | None) -> Array:
    """The pixels that count, as a vector."""
    return image.ravel() if mask is None else image[mask]


def _not_empty(mask: Mask | None) -> Mask | None:
    if mask is not None and not np.any(mask):
        raise InputError("mask: no pixel is inside it; true marks the pixels to compare")
    return mask
