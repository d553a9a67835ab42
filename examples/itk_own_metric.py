"""A metric of your own, as a Python function, under one of ITK's optimizers."""

import itk
import numpy as np
from sample_pair import TRUTH, itk_images
from scipy.ndimage import gaussian_filter

import itk_retina


def parallel_edges(fixed, moving, mask):
    """How well the edges line up, whichever side of them is brighter. Higher is better."""
    first, second = (np.array(np.gradient(gaussian_filter(image, 1))) for image in (fixed, moving))
    along = (first * second).sum(axis=0) ** 2
    lengths = (first**2).sum(axis=0) * (second**2).sum(axis=0)
    return along[mask].sum() / lengths[mask].sum()


fixed, moving = itk_images()

transform = itk.Euler2DTransform[itk.D].New(Center=[144, 144])
optimizer = itk.AmoebaOptimizerv4.New(NumberOfIterations=200, ParametersConvergenceTolerance=0.02)
optimizer.SetInitialSimplexDelta(itk.OptimizerParameters[itk.D]([0.02, 3, 3]), False)

registration = itk.ImageRegistrationMethodv4[type(fixed), type(moving)].New()
registration.SetFixedImage(fixed)
registration.SetMovingImage(moving)
registration.SetInitialTransform(transform)
registration.SetOptimizer(optimizer)
registration.SetNumberOfLevels(2)
registration.SetShrinkFactorsPerLevel([4, 1])
registration.SetSmoothingSigmasPerLevel([2, 0])

itk_retina.ImageToImageMetric(parallel_edges).run(registration)

print(f"Error: {np.linalg.norm(transform.TransformPoint(TRUTH[0]) - np.array(TRUTH[1])):.2f} px")
