"""Our .h5 file of a transform, against the one that ITK writes."""

import h5py
import numpy as np
import pytest
import SimpleITK as sitk

from itk_retina.io.itk_transform import write_h5
from itk_retina.transforms import BSpline, Map
from itk_retina.transforms.physical import to_sitk


def entries(path):
    with h5py.File(path) as file:
        return {
            (index, name): (each.dtype, h5py.check_string_dtype(each.dtype), each[:].tolist())
            for index, group in file["TransformGroup"].items()
            for name, each in group.items()
        }


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("bent", [False, True])
def test_it_holds_what_itks_own_does_and_maps_alike(ndim, bent, tmp_path):
    random, matrix = np.random.default_rng(0), np.eye(ndim + 1)
    matrix[:-1] += random.normal(0, 0.1, (ndim, ndim + 1))
    spline = BSpline.over(np.zeros(ndim), np.full(ndim, 50.0), 20)
    spline = spline.with_coefficients(random.normal(size=spline.coefficients.shape))
    physical = Map(matrix, (spline,) if bent else ())
    write_h5(physical, tmp_path / "ours.h5")
    sitk.WriteTransform(to_sitk(physical), tmp_path / "itk.h5")
    assert entries(tmp_path / "ours.h5") == entries(tmp_path / "itk.h5")
    points, read = random.uniform(0, 50, (5, ndim)), sitk.ReadTransform(tmp_path / "ours.h5")
    np.testing.assert_allclose([*map(read.TransformPoint, points.tolist())], physical(points))
