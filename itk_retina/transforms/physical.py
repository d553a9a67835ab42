"""A transform between pixels as ITK's files can hold it: an affine transform after one B-spline."""

from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import Geometry
from itk_retina.transforms.base import Transform
from itk_retina.transforms.bspline import BSpline
from itk_retina.transforms.fit import fit_bspline
from itk_retina.transforms.lattice import bounds, outline, over_box, whole_box
from itk_retina.transforms.map import Map, last_displacement

if TYPE_CHECKING:
    import SimpleITK as sitk

# How closely, in pixels of the finer image, the B-spline follows the transform.
TOLERANCE_PX = 0.02
# The moving image's outline is followed at this many points a side, and a margin covers what lies between.
OUTLINE_POINTS, BULGE = 9, 0.01
# A failed map can throw the moving image anywhere, so it is followed to this many of the fixed one's widths.
MAX_REACH = 20


def with_one_spline(transform: Transform, fixed: Geometry, moving: Geometry) -> Map:
    """The transform over both images, as a matrix plus at most one B-spline."""
    if transform.is_linear:
        return Map(transform.affine)
    own, corners = whole_box(fixed.size), whole_box(moving.size)
    edge = over_box(corners[0], corners[1], OUTLINE_POINTS) if transform.is_smooth else outline(corners)
    reached = transform.inverse(edge)
    low, high = bounds(np.vstack([own, reached[np.isfinite(reached).all(axis=1)]]))
    box = np.array([low, high]) + BULGE * np.outer([-1, 1], high - low)
    box = np.clip(box, *(own + MAX_REACH * np.outer([-1, 1], fixed.size)))
    like = last_displacement(transform, BSpline)
    return fit_bspline(transform, box, TOLERANCE_PX * min(transform.scale, 1), like=like)


def to_physical(transform: Transform, fixed: Geometry, moving: Geometry) -> Map:
    """`with_one_spline`, from the fixed image's physical space to the moving image's, as ITK has them."""
    return with_one_spline(transform, fixed, moving).between(
        fixed.in_itk.physical_to_pixels, moving.in_itk.pixels_to_physical
    )


def itk_parts(physical: Map) -> dict[str, tuple[Array, Array]]:
    """What `to_physical` gives, as ITK's classes with fixed and free parameters. The last acts first."""
    linear, offset = physical.matrix[:-1, :-1], physical.matrix[:-1, -1]
    parts = {"AffineTransform": (np.zeros(physical.ndim), np.append(linear, offset))}
    if (spline := last_displacement(physical, BSpline)) is not None:
        parts["BSplineTransform"] = spline.fixed_parameters, spline_parameters(spline, physical.matrix)
    return parts


def to_sitk(physical: Map) -> "sitk.Transform":
    """What `to_physical` gives, as an affine transform or a composite of the B-spline and then that."""
    import SimpleITK as sitk

    parts = []
    for kind, (fixed, free) in itk_parts(physical).items():
        parts.append(part := getattr(sitk, kind)(physical.ndim))
        part.SetFixedParameters(fixed.tolist())
        part.SetParameters(free.tolist())
    return sitk.CompositeTransform(parts) if parts[1:] else parts[0]


def spline_parameters(spline: BSpline, matrix: Array) -> Array:
    """ITK's parameters for a spline that acts before the matrix, where a `Map` adds it after."""
    return np.linalg.solve(matrix[:-1, :-1], spline.coefficients.T).ravel()
