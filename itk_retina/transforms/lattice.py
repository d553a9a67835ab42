"""Regular lattices of points, and separable linear maps between them."""

import math
from collections.abc import Sequence

import numpy as np

from itk_retina._util.types import Array, Points


def lattice(axes: Sequence[Array]) -> Points:
    """All points with these x, y[, z] coordinates, x running fastest as it does through an image."""
    points = np.empty((*map(len, axes[::-1]), len(axes)), np.result_type(*map(np.asarray, axes)))
    for axis, along in enumerate(axes):
        points[..., axis] = np.reshape(along, (-1, *[1] * axis))
    return points.reshape(-1, len(axes))


def spread(size: Sequence[int], count: int) -> Points:
    """A lattice of `count` points a side, from corner to corner of a grid."""
    return lattice([np.linspace(0, length - 1, count) for length in size])


def hats(length: int, count: int) -> Array:
    """The matrix that interpolates `length` values linearly from `count` with the same first and last."""
    distances = np.abs(np.linspace(0, count - 1, length)[:, None] - np.arange(count))
    return np.maximum(1 - distances, 0).astype(np.float32)


def along_axes(values: Array, matrices: Sequence[Array]) -> Array:
    """Multiply the last axes of `values` by one matrix each, given in the order x, y[, z]."""
    values = values @ matrices[0].T
    for axis, matrix in enumerate(matrices[1:], start=1):
        outer, inner = values.shape[: -axis - 1], values.shape[-axis:]
        values = matrix @ values.reshape(*outer, matrix.shape[1], math.prod(inner))
        values = values.reshape(*outer, len(matrix), *inner)
    return values


def over_box(low: Points, high: Points, counts: int | Array) -> Points:
    """A lattice of `counts` points a side, or along each axis, between two opposite corners."""
    return lattice(list(map(np.linspace, low, high, np.full(len(low), counts))))


def whole_box(size: Sequence[int]) -> Points:
    """The two opposite corners of a grid, on its pixels' outer edges."""
    return np.array([np.zeros(len(size)), size]) - 0.5


def bounds(points: Points) -> Points:
    """The two opposite corners of the box around some points."""
    columns = np.ascontiguousarray(points.T)  # NumPy reduces long rows many times as fast as short ones
    return np.array([columns.min(axis=1), columns.max(axis=1)])


def outline(box: Points, count: int = 512) -> Points:
    """`count` points along each side of a 2D box: by default, several for each knot of a row motion."""
    return np.vstack([over_box(box[0], box[1], np.array(counts)) for counts in ((count, 2), (2, count))])
