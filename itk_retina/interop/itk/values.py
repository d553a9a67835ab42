"""NumPy arrays as ITK's own containers, and back."""

from typing import Any

import numpy as np

from itk_retina._util.types import Array, Points


def as_parameters(values: Array) -> Any:
    import itk

    parameters = itk.OptimizerParameters[itk.D](len(values))
    for index, value in enumerate(np.asarray(values, dtype=np.float64).tolist()):
        parameters.SetElement(index, value)
    return parameters


def as_array(vector: Any) -> Array:
    """A copy of ITK's parameters, scales or derivative."""
    import itk

    return itk.array_from_vnl_vector(vector) if vector.size() else np.empty(0)


def transformed(transform: Any, points: Points) -> Points:
    """A few points through an ITK transform."""
    mapped = [transform.TransformPoint(point) for point in points.tolist()]
    return np.array([[point.GetElement(axis) for axis in range(points.shape[1])] for point in mapped])


def jacobians(transform: Any, points: Points) -> Array:
    """The derivative of each of a few mapped points by the parameters, as (point, axis, parameter)."""
    import itk

    jacobian, found = itk.Array2D[itk.D](), []
    cells = list(np.ndindex(points.shape[1], transform.GetNumberOfParameters()))
    for point in points.tolist():
        transform.ComputeJacobianWithRespectToParameters(point, jacobian)
        found.append([jacobian.GetElement(*cell) for cell in cells])  # quicker than ITK's conversion
    return np.reshape(found, (*points.shape, -1))
