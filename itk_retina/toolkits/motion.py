"""Where an ITK transform takes the pixels of a grid, and how that changes with its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.errors import InputError
from itk_retina.images.geometry import apply_matrix
from itk_retina.toolkits.values import as_array, jacobians, transformed
from itk_retina.transforms.bends import cubic
from itk_retina.transforms.maps import along_axes, lattice

# A spline's grid counts as parallel to the image's if it drifts by less than this many cells across it.
_PARALLEL = 1e-4


class Motion(ABC):
    """The lattice of `axes` goes through the matrix `before`, the transform and the matrix `after`."""

    def __init__(self, transform: Any, axes: list[Array], before: Array, after: Array) -> None:
        self.transform, self._before, self._after = transform, before, after
        self._axes, self._n = axes, len(axes)
        points = lattice(axes)
        self._places = np.vstack([points.T, np.ones(len(points))])

    @abstractmethod
    def state(self) -> Array:
        """Numbers that fix the transform as it is now."""

    @abstractmethod
    def mapped(self, state: Array) -> Points: ...

    @abstractmethod
    def pull_back(self, derivative: Points) -> Array:
        """From a derivative by each mapped point to one by the parameters, as they are now."""

    @abstractmethod
    def ways(self) -> Iterator[Points]:
        """How far a unit of each parameter in turn moves the mapped points."""


def is_spline(transform: Any) -> bool:
    return bool(transform.GetNameOfClass() == "BSplineTransform")


def motion_class(transform: Any) -> type[Motion]:
    """The `Motion` for a transform, which must be linear or a cubic B-spline."""
    name = transform.GetNameOfClass()
    if is_spline(transform):
        return _Spline
    if name == "CompositeTransform" or not transform.IsLinear() or not transform.GetNumberOfParameters():
        raise InputError(
            f"transform {name}: cannot be optimised; give one linear transform or a BSplineTransform, and any "
            "earlier ones by SetMovingInitialTransform"
        )
    return _Linear


class _Linear(Motion):
    """Known by where it takes one corner of the grid and the ends of the edges that meet there."""

    def __init__(self, transform: Any, axes: list[Array], before: Array, after: Array) -> None:
        super().__init__(transform, axes, before, after)
        corners = np.eye(self._n + 1, self._n) * max(axis[-1] + 1 for axis in axes)
        self._probes = apply_matrix(before, corners)
        self._to_weights = np.linalg.inv(np.vstack([corners.T, np.ones(self._n + 1)]))

    def state(self) -> Array:
        return transformed(self.transform, self._probes)

    def mapped(self, state: Array) -> Points:
        return (apply_matrix(self._after, state).T @ self._to_weights @ self._places).T

    def pull_back(self, derivative: Points) -> Array:
        return np.tensordot(self._matrices(), derivative.T @ self._places.T, 2)

    def ways(self) -> Iterator[Points]:
        return ((matrix @ self._places).T for matrix in self._matrices())

    def _matrices(self) -> Array:
        """The derivative of the whole matrix by each parameter."""
        return self._after[:-1, :-1] @ jacobians(self.transform, self._probes).T @ self._to_weights


class _Spline(Motion):
    """Its basis is a product of one for each axis, since its grid is parallel to the image's."""

    def __init__(self, transform: Any, axes: list[Array], before: Array, after: Array) -> None:
        super().__init__(transform, axes, before, after)
        n = self._n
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
        self._bases = []
        for a, (axis, count) in enumerate(zip(axes, counts, strict=True)):
            cells = (axis * to_cells[a, a] + to_cells[a, -1])[:, None]
            # Outside its domain, ITK's spline moves nothing.
            self._bases.append(
                cubic(cells - np.arange(count)) * (cells > 1 - 1e-9) * (cells < count - 2 + 1e-9)
            )
        self._shape = (n, *counts[::-1].astype(int))
        self._at_rest = (after @ before)[:-1] @ self._places

    def state(self) -> Array:
        return as_array(self.transform.GetParameters())

    def mapped(self, state: Array) -> Points:
        return (self._at_rest + self._displacement(state)).T

    def pull_back(self, derivative: Points) -> Array:
        field = derivative.T.reshape(self._n, *map(len, self._axes[::-1]))
        by_coefficient = along_axes(field, [basis.T for basis in self._bases]).reshape(self._n, -1)
        return (self._after[:-1, :-1].T @ by_coefficient).ravel()

    def ways(self) -> Iterator[Points]:
        count = int(np.prod(self._shape))
        return (self._displacement(np.eye(1, count, index)).T for index in range(count))

    def _displacement(self, parameters: Array) -> Array:
        coefficients = (self._after[:-1, :-1] @ parameters.reshape(self._n, -1)).reshape(self._shape)
        return along_axes(coefficients, self._bases).reshape(self._n, -1)
