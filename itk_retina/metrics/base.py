"""The one interface of every similarity measure."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from itk_retina.arrays import Array, Mask
from itk_retina.specs import format_spec


class BoundMetric(ABC):
    """A metric that has done its work on the fixed image, for optimizers that try many moving images."""

    @abstractmethod
    def value(self, moving: Array, mask: Mask | None = None) -> float: ...

    def value_and_gradient(self, moving: Array, mask: Mask | None = None) -> tuple[float, Array]:
        """The value, and its derivative by each pixel of `moving`. Only where `Metric.has_gradient`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Metric(ABC):
    """A similarity of two aligned 2D or 3D arrays, over an optional mask. Higher is better."""

    name: ClassVar[str]

    @property
    def has_gradient(self) -> bool:
        return False

    @abstractmethod
    def bind(self, fixed: Array) -> BoundMetric: ...

    def __call__(self, fixed: Array, moving: Array, mask: Mask | None = None) -> float:
        return self.bind(fixed).value(moving, mask)

    def value_and_gradient(
        self, fixed: Array, moving: Array, mask: Mask | None = None
    ) -> tuple[float, Array]:
        return self.bind(fixed).value_and_gradient(moving, mask)

    def __str__(self) -> str:
        return format_spec(self.name, self)
