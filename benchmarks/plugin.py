"""What the ITK plug-in costs: an iteration, and a whole registration of the bundled photograph at 288 x 288.

    python benchmarks/plugin.py

Times are process CPU time on one thread, and the contestants take turns, so their ratio holds under load.
"""

import time
from collections.abc import Callable
from typing import Any

import cv2
import itk
import numpy as np
from timing import in_turns

from itk_retina import ImageToImageMetric, features, metrics, simulate
from itk_retina.images.resample import sample
from itk_retina.interop.itk.values import as_parameters, transformed
from itk_retina.transforms.lattice import spread

SIZE, MARGIN = 288, 24
# Radians and pixels.
START = (0.05, 5.0, -4.0)
SHAPES = ((257, 221), (288, 288), (768, 768), (64, 64, 64))
NAMES = ("FNMI", "Mattes")


def pair(*, lit: bool) -> tuple[Any, Any]:
    """A fixed image, and a wider view of the photograph that the identity aligns with it.

    The first is the SLO image if `lit`, whose uneven lighting defeats plain MI, and else a noisy negative.
    """
    slo = simulate.simulate_slo(simulate.photograph(), size=SIZE, curve=0)
    green = cv2.GaussianBlur(simulate.photograph()[..., 1].astype(np.float32), (0, 0), 1)
    shift = np.array([[1, 0, -MARGIN], [0, 1, -MARGIN], [0, 0, 1]])
    view = sample(green, slo.to_photograph.between(shift, np.eye(3)).on_grid([SIZE + 2 * MARGIN] * 2))
    negative = (
        255 - view[MARGIN:-MARGIN, MARGIN:-MARGIN] + np.random.default_rng(0).normal(0, 2, (SIZE, SIZE))
    )
    fixed = itk.image_from_array((slo.pixels if lit else negative).astype(np.float32))
    moving = itk.image_from_array(view)
    moving.SetOrigin([-MARGIN] * 2)
    return fixed, moving


def registration_by(optimizer: Any, fixed: Any, moving: Any, shrinks: list[int], transform: Any) -> Any:
    registration = itk.ImageRegistrationMethodv4[type(fixed), type(moving)].New()
    registration.SetFixedImage(fixed)
    registration.SetMovingImage(moving)
    registration.SetInitialTransform(transform)
    registration.SetOptimizer(optimizer)
    registration.SetNumberOfLevels(len(shrinks))
    registration.SetShrinkFactorsPerLevel(shrinks)
    registration.SetSmoothingSigmasPerLevel([shrink // 2 for shrink in shrinks])
    return registration


def amoeba() -> Any:
    """It stops by the parameters alone, since the two metrics have different units."""
    optimizer = itk.AmoebaOptimizerv4.New(
        NumberOfIterations=200, ParametersConvergenceTolerance=0.02, FunctionConvergenceTolerance=1e9
    )
    optimizer.SetInitialSimplexDelta(as_parameters(np.array([0.02, 2, 2])), False)
    return optimizer


def regular_step() -> Any:
    """With the scales that ITK estimates from the shifts of the corners."""
    return itk.RegularStepGradientDescentOptimizerv4[itk.D].New(
        LearningRate=1.0,
        MinimumStepLength=0.02,
        NumberOfIterations=200,
        Scales=as_parameters(np.array([SIZE**2 / 2, 1, 1])),
    )


def iteration_ms(name: str, fixed: Any, moving: Any, fraction: float, spline: bool) -> float:
    """The median time between two of an optimizer's iterations, whose steps are too short to end it."""
    n = fixed.GetImageDimension()
    if spline:
        transform = itk.BSplineTransform[itk.D, n, 3].New()
        itk.BSplineTransformInitializer[type(transform), type(fixed)].New(
            Transform=transform, Image=fixed, TransformDomainMeshSize=[3] * n
        ).InitializeTransform()
    else:
        transform = getattr(itk, f"Euler{n}DTransform")[itk.D].New(Translation=[0.7] * n)
    optimizer = itk.RegularStepGradientDescentOptimizerv4[itk.D].New(
        LearningRate=1e-3, MinimumStepLength=1e-12, GradientMagnitudeTolerance=1e-20, NumberOfIterations=12
    )
    registration = registration_by(optimizer, fixed, moving, [1], transform)
    if fraction < 1:
        registration.SetMetricSamplingStrategy(2)
        registration.SetMetricSamplingPercentage(fraction)
    ticks: list[float] = []
    optimizer.AddObserver(itk.IterationEvent(), lambda: ticks.append(time.process_time()))
    run(name, registration)
    return 1e3 * float(np.median(np.diff(ticks)))


def iterations() -> None:
    print("One iteration: FNMI, ITK's Mattes MI, and their ratio")
    for shape in SHAPES:
        random = np.random.default_rng(0)
        scene = features.smooth(random.normal(size=shape), 2)
        pixels = (scene, np.abs(scene / scene.std() + 0.5) + random.normal(0, 0.1, shape))
        images = [itk.image_from_array(each.astype(np.float32)) for each in pixels]
        for spline, fraction in ((False, 1), (False, 0.2), (False, 0.05), (True, 0.05)):
            rounds = [[iteration_ms(name, *images, fraction, spline) for name in NAMES] for _ in range(3)]
            ours, stock = np.median(rounds, axis=0)
            title = f"{'x'.join(map(str, shape))}, {'B-spline' if spline else 'rigid'}, {fraction:.0%}"
            print(f"  {title:28} {ours:6.2f} ms {stock:6.2f} ms {ours / stock:5.2f}", flush=True)


def run(name: str, registration: Any) -> None:
    if name == "FNMI":
        ImageToImageMetric(metrics.FNMI()).run(registration)
    else:
        kind = type(registration.GetFixedImage())
        registration.SetMetric(itk.MattesMutualInformationImageToImageMetricv4[kind, kind].New())
        registration.Update()


def whole_registration(build: Callable[[], Any], fixed: Any, moving: Any) -> None:
    misses = {}

    def whole(name: str) -> None:
        transform = itk.Euler2DTransform[itk.D].New(Center=[SIZE / 2] * 2)
        transform.SetParameters(as_parameters(np.array(START)))
        run(name, registration := registration_by(build(), fixed, moving, [4, 2, 1], transform))
        points = spread((SIZE, SIZE), 5)
        misses[name] = np.linalg.norm(
            transformed(registration.GetTransform(), points) - points, axis=1
        ).mean()

    _, (ours, stock) = in_turns(lambda: whole("FNMI"), lambda: whole("Mattes"), rounds=3)
    print(
        f"  Rigid, {build.__name__}: FNMI {ours:.2f} s ({misses['FNMI']:.2f} px off), "
        f"ITK's Mattes MI {stock:.2f} s ({misses['Mattes']:.2f} px off), ratio {ours / stock:.2f}"
    )


def main() -> None:
    cv2.setNumThreads(1)
    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
    iterations()
    for lit, title in ((False, "A noisy negative"), (True, "A simulated SLO image")):
        print(title)
        for build in (amoeba, regular_step):
            whole_registration(build, *pair(lit=lit))


if __name__ == "__main__":
    main()
