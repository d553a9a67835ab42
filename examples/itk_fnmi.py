"""ITK's own registration framework, optimising the thesis's FNMI."""

import itk
import numpy as np
from sample_pair import TRUTH, itk_images

import itk_retina
from itk_retina import metrics

fixed, moving = itk_images()

transform = itk.Euler2DTransform[itk.D].New(Center=[144, 144])
optimizer = itk.RegularStepGradientDescentOptimizerv4[itk.D].New(
    LearningRate=1.0,
    MinimumStepLength=0.01,
    NumberOfIterations=100,
    Scales=itk.OptimizerParameters[itk.D]([200.0**2, 1, 1]),  # a radian moves a corner by 200 pixels
)

registration = itk.ImageRegistrationMethodv4[type(fixed), type(moving)].New()
registration.SetFixedImage(fixed)
registration.SetMovingImage(moving)
registration.SetInitialTransform(transform)
registration.SetOptimizer(optimizer)
registration.SetNumberOfLevels(3)
registration.SetShrinkFactorsPerLevel([4, 2, 1])
registration.SetSmoothingSigmasPerLevel([2, 1, 0])

metric = itk_retina.ImageToImageMetric(metrics.FNMI())
optimizer.AddObserver(
    itk.EndEvent(), lambda: print(f"Level {registration.GetCurrentLevel()}: {-metric.GetValue():.2f} nats")
)
metric.run(registration)  # in place of registration.Update()

print(f"Error: {np.linalg.norm(transform.TransformPoint(TRUTH[0]) - np.array(TRUTH[1])):.2f} px")
