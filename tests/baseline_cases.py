"""Pairs under known maps that every baseline must solve, since they lie within its reach."""

import cv2
import numpy as np
import SimpleITK as sitk
from clinic_files import retina

from itk_retina import register


def miss_on_retina(method, **settings):
    """The largest miss in pixels, on an inverted, turned and sheared view in an aperture that stays."""
    photo = retina(size=256)
    matrix = cv2.getRotationMatrix2D((128, 128), 2.5, 1) + np.array([[0.02, 0.01, 0], [0, -0.01, -2]])
    other = 255 - cv2.warpAffine(photo[..., 1], matrix, (256, 256), borderMode=cv2.BORDER_REFLECT)
    aperture = cv2.circle(np.zeros((256, 256), np.uint8), (128, 128), 122, 1, -1)
    result = register(photo * aperture[..., None], other * aperture, method=method, **settings)
    points = np.array([[70, 70], [190, 70], [70, 190], [190, 190]])
    return np.abs(result.fixed_to_moving(points) - points @ matrix[:, :2].T - matrix[:, 2]).max()


def miss_in_volume(method):
    """The largest miss in millimetres, between rigidly moved volumes on different, anisotropic grids."""
    noise = sitk.GetImageFromArray(np.random.default_rng(0).normal(size=(32, 44, 48)).astype(np.float32))
    noise.SetSpacing((1, 1, 1.5))
    noise.SetOrigin((10, -20, 5))
    moving = sitk.SmoothingRecursiveGaussian(noise, 3)
    true = sitk.Euler3DTransform((34, 2, 28), 0.02, -0.03, 0.04, (1.5, -1, 1))
    fixed = sitk.Resample(moving, (30, 28, 24), true, sitk.sitkLinear, (16, -14, 11), (1.2, 1.2, 1.4))
    found = register(fixed, -1 * moving, method=method, transform="rigid").transform
    points = [(20, -10, 15), (48, 14, 40)]
    return max(np.abs(np.subtract(found.TransformPoint(p), true.TransformPoint(p))).max() for p in points)
