"""Write a registered pair and some points as a scene to drop into 3D Slicer."""

import numpy as np

import itk_retina
from itk_retina import simulate

photograph = simulate.photograph()
slo = simulate.simulate_slo(photograph)
fixed, moving = slo.landmarks(3)

result = itk_retina.register(photograph, slo.pixels)
print(result.status, result.reason)

files = result.export("for_slicer", to="slicer", points=moving)
print(f"Drop {files[0]} into Slicer.")
print(f"Error: {np.linalg.norm(result.moving_to_fixed(moving) - fixed, axis=1).mean():.2f} px")
