"""An error field carried through an inverse or along a chain, and summed up."""

from collections.abc import Callable

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.error_field import ErrorField, ErrorSummary, rounded_up
from itk_retina.images.geometry import Geometry
from itk_retina.transforms.base import Transform
from itk_retina.transforms.lattice import bounds, over_box, spread, whole_box

# Nodes a side of a new field, by dimension.
NODES = {2: 64, 3: 20}


def field_over(box: Points, radii_at: Callable[[Points], Array]) -> ErrorField | None:
    """The field whose cells fill a box of fixed pixels. None if no radius in it is finite."""
    if not (box[1] > box[0]).all():
        return None
    n = box.shape[1]
    low, high = _outer_centres(box)
    radii = radii_at(over_box(low, high, NODES[n])).reshape((NODES[n],) * n)
    return ErrorField(low, high, radii) if np.isfinite(radii).any() else None


def inverted_errors(errors: ErrorField | None, transform: Transform) -> ErrorField | None:
    """The errors of the inverse of `transform`: on its moving image, and in its fixed image's pixels."""
    if errors is None:
        return None

    def radii_at(moving: Points) -> Array:
        fixed = transform.inverse(moving)
        radii = errors(fixed)
        known = np.isfinite(radii)
        with np.errstate(divide="ignore"):
            radii[known] /= _stretches(transform, fixed[known])[:, -1]
        return radii

    return field_over(_supported_box(errors, transform), radii_at)


def chained_errors(
    first: ErrorField | None, to_middle: Transform, middle: Geometry, second: ErrorField | None, on: Transform
) -> ErrorField | None:
    """The errors of `to_middle` and then `on`. The links' errors are independent, so their squares add."""
    if first is None or second is None:
        return None
    box = _shared(_supported_box(first), _supported_box(second, to_middle.inverse))
    corners = (spread((2,) * middle.ndim, 2) - 0.5) * (box[1] - box[0]) / NODES[middle.ndim]

    def radii_at(fixed: Points) -> Array:
        between = to_middle(fixed)
        own, later = first(fixed), second(between)
        known = np.isfinite(own + later)
        for corner in corners:  # a node stands for its whole cell
            known[known] = middle.contains(to_middle(fixed[known] + corner), margin_px=1e-6)
        radii = np.full(len(fixed), np.inf)
        radii[known] = np.hypot(own[known] * _stretches(on, between[known])[:, 0], later[known])
        return radii

    return field_over(box, radii_at)


def summarised(
    errors: ErrorField | None,
    transform: Transform,
    fixed: Geometry,
    moving: Geometry,
    pixel_um: Callable[[Points], Array | None],
) -> ErrorSummary:
    """The median and the largest radius where the images overlap and something supports the map.

    `pixel_um` gives the size of a moving pixel at fixed ones, if that is known.
    """

    def in_both(points: Points) -> Mask:
        return fixed.contains(points) & moving.contains(transform(points))

    if errors is None:
        return ErrorSummary()
    nodes = nodes_of(errors)
    known = np.isfinite(errors.radii.ravel()) & in_both(nodes)
    radii = rounded_up(errors.radii.ravel()[known])  # as they are stored, so that a loaded result agrees
    if not len(radii):
        return ErrorSummary()
    reach = _around(transform.inverse(spread(moving.size, 9)))
    low, high = _outer_centres(_shared(whole_box(fixed.size), reach))
    probes = over_box(low, high, NODES[fixed.ndim])
    supported = np.isfinite(errors(probes[in_both(probes)]))
    sizes = pixel_um(nodes[known])
    typical_um, worst_um = (None, None) if sizes is None else _typical_and_worst(radii * sizes)
    typical, worst = _typical_and_worst(radii)
    fraction = round(int(supported.sum()) / max(len(supported), 1), 3)
    return ErrorSummary(typical, worst, typical_um, worst_um, fraction)


def _typical_and_worst(radii: Array) -> list[float]:
    return [*rounded_up(np.array([np.median(radii), radii.max()])).tolist()]


def _stretches(transform: Transform, points: Points) -> Array:
    """The Jacobian's singular values, the largest first: a circle must hold the whole of an ellipse."""
    return np.linalg.svd(jacobians_of(transform, points), compute_uv=False)


def jacobians_of(transform: Transform, points: Points) -> Array:
    """Where the transform has no answer, those of its affine part."""
    jacobians = transform.jacobian(points)
    return np.where(np.isfinite(jacobians), jacobians, transform.affine[:-1, :-1])


def nodes_of(errors: ErrorField) -> Points:
    return over_box(errors.low, errors.high, np.array(errors.radii.shape[::-1]))


def _supported_box(errors: ErrorField, transform: Transform | None = None) -> Points:
    """The box around the cells of the finite nodes, or around where a transform takes them."""
    half = (errors.high - errors.low) / (np.array(errors.radii.shape[::-1]) - 1) / 2
    nodes = nodes_of(errors)[np.isfinite(errors.radii.ravel())]
    if transform is not None:
        nodes, half = transform(nodes), np.abs(transform.affine[:-1, :-1]) @ half
    return _around(nodes) + np.outer([-1, 1], half)


def _around(points: Points) -> Points:
    """`bounds` of the finite points; NaN if there is none."""
    finite = points[np.isfinite(points).all(axis=1)]
    return bounds(finite) if len(finite) else np.full((2, points.shape[1]), np.nan)


def _shared(first: Points, second: Points) -> Points:
    return np.array([np.maximum(first[0], second[0]), np.minimum(first[1], second[1])])


def _outer_centres(box: Points) -> Points:
    """The centres of the first and the last of `NODES` cells a side."""
    return box + np.outer([0.5, -0.5], box[1] - box[0]) / NODES[box.shape[1]]
