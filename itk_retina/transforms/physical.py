"""A map between pixels as a SimpleITK transform between physical spaces."""

from typing import Any

import numpy as np

from itk_retina.images.geometry import Geometry
from itk_retina.transforms.bends import BSpline
from itk_retina.transforms.fit import fit_bspline
from itk_retina.transforms.maps import Map

# How closely, in pixels of the finer image, the B-spline that stands for all the bends follows them.
TOLERANCE_PX = 0.02


def to_physical(pixel_map: Map, fixed: Geometry, moving: Geometry) -> Map:
    """The same map, from the fixed image's physical space to the moving image's."""
    return pixel_map.between(fixed.physical_to_pixels, moving.pixels_to_physical)


def to_sitk(pixel_map: Map, fixed: Geometry, moving: Geometry) -> Any:
    """An affine transform, or a composite of a B-spline over the fixed image and then that affine.

    ITK's file readers know neither a quadratic nor the thin-plate spline, so the B-spline stands for them.
    """
    import SimpleITK as sitk

    if pixel_map.bends:
        pixel_map = fit_bspline(pixel_map, fixed.size, TOLERANCE_PX * min(pixel_map.scale, 1))
    physical = to_physical(pixel_map, fixed, moving)
    linear = physical.matrix[:-1, :-1]
    affine = sitk.AffineTransform(linear.ravel().tolist(), physical.matrix[:-1, -1].tolist())
    if not physical.bends:
        return affine
    (bend,) = physical.bends
    assert isinstance(bend, BSpline)
    grid = np.linalg.inv(bend.frame)
    spacing = np.linalg.norm(grid[:-1, :-1], axis=0)
    spline = sitk.BSplineTransform(physical.ndim, 3)
    direction = (grid[:-1, :-1] / spacing).ravel()
    spline.SetFixedParameters(np.concatenate([bend.counts, grid[:-1, -1], spacing, direction]).tolist())
    spline.SetParameters(np.linalg.solve(linear, bend.coefficients.T).ravel().tolist())
    return sitk.CompositeTransform([affine, spline])
