"""Where an ITK transform takes the pixels of a grid, and how that changes with its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.errors import InputError
from itk_retina.images.geometry import apply_matrix
from itk_retina.interop.itk.values import as_array, jacobians, transformed
from itk_retina.transforms.bspline import cubic
from itk_retina.transforms.lattice import along_axes, lattice

# A spline's grid counts as parallel to the image's if it drifts by less than this many cells across it.
_PARALLEL = 1e-4


class Motion(ABC):
    """The lattice of `axes` goes through the matrix `before`, the transform and the matrix `after`.

    Its points are a weighted sum of control points, and the weights a product of one basis for each axis.
    """

    def __init__(self, transform: Any, after: Array, bases: list[Array]) -> None:
        self._transform, self._after, self._bases = transform, after, bases
        self._n = len(bases)

    @abstractmethod
    def state(self) -> Array:
        """Numbers that fix the transform as it is now."""

    @abstractmethod
    def mapped(self, state: Array) -> Points:
        """In single precision, as they are sampled."""

    @abstractmethod
    def pull_back(self, derivative: Points) -> Array:
        """From a derivative by each mapped point to one by the parameters, as they are now."""

    @abstractmethod
    def ways(self) -> Iterator[Points]:
        """How far a unit of each parameter in turn moves the mapped points."""

    def _spread(self, controls: Array) -> Points:
        """From a row of control points for each axis to the points of the lattice."""
        grid = controls.reshape(self._n, *(basis.shape[1] for basis in self._bases[::-1])).astype(np.float32)
        return along_axes(grid, [basis.astype(np.float32) for basis in self._bases]).reshape(self._n, -1).T

    def _gathered(self, derivative: Points) -> Array:
        """The transpose of `_spread`, in the space before `after`."""
        field = derivative.T.reshape(self._n, *map(len, self._bases[::-1]))
        return self._after[:-1, :-1].T @ along_axes(field, [b.T for b in self._bases]).reshape(self._n, -1)


def is_spline(transform: Any) -> bool:
    return bool(transform.GetNameOfClass() == "BSplineTransform")


def motion_class(transform: Any) -> "type[_Linear | _Spline]":
    """The `Motion` for a transform, which must be linear or a cubic B-spline."""
    name = transform.GetNameOfClass()
    if is_spline(transform):
        return _Spline
    if name == "CompositeTransform" or not transform.IsLinear() or not transform.GetNumberOfParameters():
        raise InputError(
            f"transform {name}: cannot be optimised; give SetInitialTransform one linear transform or a "
            "BSplineTransform, and SetMovingInitialTransform any earlier ones"
        )
    return _Linear


class _Linear(Motion):
    """Its control points are the corners of the grid."""

    def __init__(self, transform: Any, axes: list[Array], before: Array, after: Array) -> None:
        ends = [axis[-1] + 1 for axis in axes]
        fractions = [axis / end for axis, end in zip(axes, ends, strict=True)]
        super().__init__(
            transform, after, [np.column_stack([1 - fraction, fraction]) for fraction in fractions]
        )
        self._corners = apply_matrix(before, lattice([np.array([0, end]) for end in ends]))

    def state(self) -> Array:
        return transformed(self._transform, self._corners)

    def mapped(self, state: Array) -> Points:
        return self._spread(apply_matrix(self._after, state).T)

    def pull_back(self, derivative: Points) -> Array:
        return np.tensordot(self._gathered(derivative).T, jacobians(self._transform, self._corners), 2)

    def ways(self) -> Iterator[Points]:
        return map(self._spread, self._after[:-1, :-1] @ jacobians(self._transform, self._corners).T)


class _Spline(Motion):
    def __init__(self, transform: Any, axes: list[Array], before: Array, after: Array) -> None:
        n = len(axes)
        counts, origin, spacing, direction = np.split(
            as_array(transform.GetFixedParameters()), [n, 2 * n, 3 * n]
        )
        grid = np.vstack([np.column_stack([direction.reshape(n, n) * spacing, origin]), np.eye(n + 1)[-1]])
        to_cells = np.linalg.solve(grid, before)
        drift = (to_cells[:-1, :-1] * (1 - np.eye(n))) * [axis[-1] for axis in axes]
        if np.abs(drift).max() > _PARALLEL or not type(transform).__name__.endswith(f"D{n}3"):
            raise InputError(
                "transform BSplineTransform: must be cubic and have the fixed image's direction, as "
                "itk.BSplineTransformInitializer gives it"
            )
        bases = []
        for a, (axis, count) in enumerate(zip(axes, counts, strict=True)):
            cells = (axis * to_cells[a, a] + to_cells[a, -1])[:, None]
            # Outside its domain, ITK's spline moves nothing.
            bases.append(cubic(cells - np.arange(count)) * (cells > 1 - 1e-9) * (cells < count - 2 + 1e-9))
        super().__init__(transform, after, bases)
        self._at_rest = np.asfortranarray(apply_matrix(after @ before, lattice(axes)), np.float32)

    def state(self) -> Array:
        return as_array(self._transform.GetParameters())

    def mapped(self, state: Array) -> Points:
        return self._at_rest + self._displacement(state)

    def pull_back(self, derivative: Points) -> Array:
        return self._gathered(derivative).ravel()

    def ways(self) -> Iterator[Points]:
        count = self._transform.GetNumberOfParameters()
        return (self._displacement(np.eye(1, count, index)) for index in range(count))

    def _displacement(self, parameters: Array) -> Points:
        return self._spread(self._after[:-1, :-1] @ parameters.reshape(self._n, -1))
