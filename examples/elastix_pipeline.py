"""Register with elastix from our start, then carry the moving image across with stock transformix."""

import itk
import numpy as np

import itk_retina
from itk_retina import simulate

photograph = simulate.photograph()
slo = simulate.simulate_slo(photograph)

result = itk_retina.register(photograph, slo.pixels, method="elastix")
print(result.status, result.reason)

result.export("for_elastix", to="elastix")
transformix = itk.TransformixFilter.New(itk.imread("for_elastix/moving.mha", itk.F))
transformix.SetTransformParameterFileName("for_elastix/TransformParameters.1.txt")
transformix.UpdateLargestPossibleRegion()
itk.imwrite(transformix.GetOutput(), "registered.mha")

fixed, moving = slo.landmarks()
print(f"Error: {np.linalg.norm(result.fixed_to_moving(fixed) - moving, axis=1).mean():.2f} px")
