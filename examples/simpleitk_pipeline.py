"""SimpleITK images in, and a SimpleITK transform in their physical space out."""

import numpy as np
import SimpleITK as sitk

import itk_retina
from itk_retina import simulate

photograph = simulate.photograph()
slo = simulate.simulate_slo(photograph)

fixed = sitk.GetImageFromArray(photograph, isVector=True)
fixed.SetSpacing((0.009, 0.009))
moving = sitk.GetImageFromArray(slo.pixels)
moving.SetSpacing((0.0104, 0.0104))
moving.SetOrigin((-2.7, -2.7))

result = itk_retina.register(fixed, moving)
print(result.status, result.reason)

transform = result.transform
sitk.WriteImage(sitk.Resample(moving, fixed, transform), "registered.nrrd")
sitk.WriteTransform(transform, "transform.tfm")

on_fixed, on_moving = (points[0].tolist() for points in slo.landmarks())
position = transform.TransformPoint(fixed.TransformContinuousIndexToPhysicalPoint(on_fixed))
found = moving.TransformPhysicalPointToContinuousIndex(position)
print(f"Error: {np.linalg.norm(np.subtract(found, on_moving)):.2f} px")
