"""A map between pixels as a SimpleITK transform between physical spaces."""

from typing import Any

import numpy as np

from itk_retina.arrays import Array
from itk_retina.images.geometry import Geometry
from itk_retina.transforms.bends import BSpline
from itk_retina.transforms.fit import fit_bspline
from itk_retina.transforms.maps import Map

# How closely, in pixels of the finer image, the B-spline that stands for all the bends follows them.
TOLERANCE_PX = 0.02


def to_physical(pixel_map: Map, fixed: Geometry, moving: Geometry) -> Map:
    """The same map, from the fixed image's physical space to the moving image's."""
    return pixel_map.between(fixed.physical_to_pixels, moving.pixels_to_physical)


def with_one_spline(pixel_map: Map, fixed: Geometry) -> Map:
    """The map, with one B-spline over the fixed image in place of any bends.

    ITK's file readers know neither a quadratic nor the thin-plate spline, so the B-spline stands for them.
    """
    if not pixel_map.bends:
        return pixel_map
    return fit_bspline(pixel_map, fixed.size, TOLERANCE_PX * min(pixel_map.scale, 1))


def spline_grid(bend: BSpline) -> tuple[Array, Array, Array]:
    """The origin, spacing and direction matrix of the control points."""
    grid = np.linalg.inv(bend.frame)
    spacing = np.linalg.norm(grid[:-1, :-1], axis=0)
    return grid[:-1, -1], spacing, grid[:-1, :-1] / spacing


def to_sitk(pixel_map: Map, fixed: Geometry, moving: Geometry) -> Any:
    """An affine transform, or a composite of a B-spline over the fixed image and then that affine."""
    return physical_to_sitk(to_physical(with_one_spline(pixel_map, fixed), fixed, moving))


def physical_to_sitk(physical: Map) -> Any:
    """As `to_sitk`, of a map between physical spaces that has at most one bend, a B-spline."""
    import SimpleITK as sitk

    linear = physical.matrix[:-1, :-1]
    affine = sitk.AffineTransform(linear.ravel().tolist(), physical.matrix[:-1, -1].tolist())
    if not physical.bends:
        return affine
    (bend,) = physical.bends
    assert isinstance(bend, BSpline)
    origin, spacing, direction = spline_grid(bend)
    spline = sitk.BSplineTransform(physical.ndim, 3)
    spline.SetFixedParameters(np.concatenate([bend.counts, origin, spacing, direction.ravel()]).tolist())
    spline.SetParameters(np.linalg.solve(linear, bend.coefficients.T).ravel().tolist())
    return sitk.CompositeTransform([affine, spline])
