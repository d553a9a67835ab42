"""Gauge derivatives (thesis 5.3): derivatives along the gradient, w, and along the isophote, v."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from itk_retina._util.options import checked_count, checked_number
from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.features.filters import Kernel, gaussian_kernel, magnitude, separable

# Carries the derivative of a number by a filter's output back to the derivative by its input.
Pullback = Callable[[Array], Array]
# Cartesian derivatives or their coefficients, by the order along each axis.
_Terms = dict[tuple[int, ...], Any]

# Below half a pixel, a sampled Gaussian has no derivative worth the name.
MIN_SIGMA = 0.5
MAX_SIGMA = 100
# A gradient within this many rounding errors of zero has no direction.
_FLAT = 16

_NAME = re.compile(
    r"\s*(?:l_?(?P<letters>[wv]{0,4})|mean)\s*:\s*(?P<scale>\d+\.?\d*|\.\d+)\s*", re.IGNORECASE
)


@dataclass(frozen=True)
class Feature:
    """`along` derivatives in w and `across` in v at scale `sigma_px`, or a box mean of that radius."""

    along: int
    across: int
    sigma_px: float
    box: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """From a name such as "Lw:2", "Lvvv:2", "L:1" (smoothed) or "mean:1" (over 3 x 3 pixels)."""
        match = _NAME.fullmatch(text) if isinstance(text, str) else None
        if not match:
            raise InputError(
                f"unknown feature {text!r}: write L, up to four of w and v, and a sigma, as in Lw:2 or Lvvv:2"
            )
        scale = float(match["scale"])
        if match["letters"] is None:
            return cls(0, 0, checked_count(scale, f"the radius of feature {text!r}", 1, MAX_SIGMA), box=True)
        letters = match["letters"].lower()
        if letters == "v":
            raise InputError(
                f"feature {text!r} is zero by definition: the gradient magnitude is Lw:{scale:g}"
            )
        sigma = checked_number(scale, f"the sigma of feature {text!r}", MIN_SIGMA, MAX_SIGMA)
        return cls(letters.count("w"), letters.count("v"), sigma)

    def __str__(self) -> str:
        name = "mean" if self.box else f"L{'w' * self.along}{'v' * self.across}"
        return f"{name}:{self.sigma_px:.12g}"

    @property
    def order(self) -> int:
        return self.along + self.across

    @property
    def reach_px(self) -> int:
        """How far away a pixel can still change the feature."""
        return len(self._kernel(self.order)) // 2

    def of(self, image: Array) -> tuple[Array, Pullback]:
        """The feature of a finite float image whose values are of the order of 1."""
        if self.across and image.ndim != 2:
            raise InputError(f"feature '{self}' needs a 2D image, as v is not defined in 3D: use Lw or Lww")
        if self.order == 0:
            kernels = [self._kernel(0)] * image.ndim
            return separable(image, kernels), lambda slope: separable(slope, kernels, transposed=True)
        gradient = list(self._derivatives(image, 1).values())
        length = magnitude(gradient)
        if self.order > 1:
            return self._in_gauge(image, gradient, _inverse(length))

        def pullback(slope: Array) -> Array:
            scaled = slope * _inverse(length)
            return self._transposed(_expand([[scaled * component for component in gradient]]))

        return length, pullback

    def _in_gauge(self, image: Array, gradient: list[Array], inverse: Array) -> tuple[Array, Pullback]:
        """(w . nabla)^along (v . nabla)^across L, with w and v held as they are at each pixel."""
        w = [component * inverse for component in gradient]
        v = [-w[1], w[0]] if self.across else []  # (Ly, -Lx) in x, y
        cartesian = self._derivatives(image, self.order)

        def contract(directions: list[Any]) -> Any:
            return sum(weight * cartesian[orders] for orders, weight in _expand(directions).items())

        def by_direction(count: int, others: list[Any]) -> list[Any]:
            return [count * contract([*others, unit]) for unit in np.eye(image.ndim).tolist()]

        directions = [w] * self.along + [v] * self.across

        def pullback(slope: Array) -> Array:
            by_w = by_direction(self.along, directions[1:])
            if self.across:
                by_v = by_direction(self.across, directions[:-1])
                by_w = [by_w[0] + by_v[1], by_w[1] - by_v[0]]
            # w keeps its length, so only the part of a change that rotates it counts.
            radial = sum(part * unit for part, unit in zip(by_w, w, strict=True))
            rotation = [(part - radial * unit) * inverse for part, unit in zip(by_w, w, strict=True)]
            terms = _expand(directions) | _expand([rotation])
            return self._transposed({orders: weight * slope for orders, weight in terms.items()})

        return contract(directions), pullback

    def _kernel(self, order: int) -> Kernel:
        width = 2 * int(self.sigma_px) + 1
        return (1 / width,) * width if self.box else gaussian_kernel(self.sigma_px, order)

    def _derivatives(self, image: Array, order: int) -> _Terms:
        """All Cartesian derivatives of one order, those along the first axis first."""
        return {
            orders: separable(image, [self._kernel(n) for n in orders])
            for orders in _orders(image.ndim, order)
        }

    def _transposed(self, terms: _Terms) -> Any:
        return sum(
            separable(slope, [self._kernel(n) for n in orders], transposed=True)
            for orders, slope in terms.items()
        )


def _inverse(length: Array) -> Array:
    return 1 / np.where(length > _FLAT * np.finfo(length.dtype).eps, length, np.inf)


@cache
def _orders(ndim: int, order: int) -> list[tuple[int, ...]]:
    return list(_expand([[1] * ndim] * order))


def _expand(directions: Sequence[Sequence[Any]]) -> _Terms:
    """Multiply out the product of (direction . nabla) into coefficients of Cartesian derivatives."""
    terms: _Terms = {(0,) * len(directions[0]): None}
    for direction in directions:
        grown: _Terms = {}
        for orders, weight in terms.items():
            for axis, component in enumerate(direction):
                key = tuple(n + (i == axis) for i, n in enumerate(orders))
                term = component if weight is None else weight * component
                grown[key] = grown[key] + term if key in grown else term
        terms = grown
    return terms
