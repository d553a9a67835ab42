"""What the ITK plug-in costs, on the bundled photograph and a simulated SLO image of 288 x 288.

    python benchmarks/plugin.py

Times are process CPU time on one thread, and the contestants take turns, so their ratio holds under load.
"""

import time
from collections.abc import Callable
from typing import Any

import cv2
import itk
import numpy as np

from itk_retina import ImageToImageMetric, metrics, simulate
from itk_retina.images.resample import sample
from itk_retina.interop.itk.values import as_parameters, transformed
from itk_retina.transforms.lattice import spread

SIZE, MARGIN = 288, 24
# Radians and pixels.
START = (0.05, 5.0, -4.0)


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


def registration_by(optimizer: Any, fixed: Any, moving: Any, shrinks: list[int]) -> Any:
    transform = itk.Euler2DTransform[itk.D].New(Center=[SIZE / 2] * 2)
    transform.SetParameters(as_parameters(np.array(START)))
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


def in_turns(*contestants: Callable[[], Any], rounds: int) -> list[float]:
    """The median seconds of each."""
    seconds = np.zeros((rounds, len(contestants)))
    for turn, index in np.ndindex(seconds.shape):
        began = time.process_time()
        contestants[index]()
        seconds[turn, index] = time.process_time() - began
    return np.median(seconds, axis=0).tolist()


def one_evaluation(fixed: Any, moving: Any) -> None:
    """ITK's call of the metric after a step, against the same resampling and FNMI without ITK."""
    optimizer, random = amoeba(), np.random.default_rng(0)
    optimizer.SetNumberOfIterations(1)
    registration = registration_by(optimizer, fixed, moving, [1])
    bound, pixels = metrics.FNMI().bind(itk.array_from_image(fixed)), itk.array_from_image(moving)
    grid = np.indices((SIZE, SIZE), np.float32)[::-1].reshape(2, -1)

    def bare() -> None:
        turn, *shift = random.normal(0, (0.01, 2, 2))
        linear = np.float32([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        places = (linear @ grid + np.float32(shift)[:, None] + MARGIN).reshape(2, SIZE, SIZE)
        bound.value(sample(pixels, places), ((places > -0.5) & (places < len(pixels) - 0.5)).all(axis=0))

    def through_itk() -> None:
        optimizer.GetModifiableMetric().SetParameters(as_parameters(random.normal(0, (0.01, 2, 2))))
        optimizer.GetMetric().GetValue()

    def compare() -> None:
        alone, plugged = in_turns(bare, through_itk, rounds=300)
        print(f"One FNMI value: {1e3 * alone:.2f} ms, through ITK {plugged / alone - 1:+.0%}")

    optimizer.AddObserver(itk.EndEvent(), compare)
    ImageToImageMetric(metrics.FNMI()).run(registration)


def whole_registration(build: Callable[[], Any], fixed: Any, moving: Any) -> None:
    misses = {}

    def run(name: str) -> None:
        registration = registration_by(build(), fixed, moving, [4, 2, 1])
        if name == "FNMI":
            ImageToImageMetric(metrics.FNMI()).run(registration)
        else:
            mattes = itk.MattesMutualInformationImageToImageMetricv4[type(fixed), type(moving)].New()
            registration.SetMetric(mattes)
            registration.Update()
        points = spread((SIZE, SIZE), 5)
        misses[name] = np.linalg.norm(
            transformed(registration.GetTransform(), points) - points, axis=1
        ).mean()

    ours, stock = in_turns(lambda: run("FNMI"), lambda: run("Mattes"), rounds=3)
    print(
        f"  Rigid, {build.__name__}: FNMI {ours:.2f} s ({misses['FNMI']:.2f} px off), "
        f"ITK's Mattes MI {stock:.2f} s ({misses['Mattes']:.2f} px off), ratio {ours / stock:.2f}"
    )


def main() -> None:
    cv2.setNumThreads(1)
    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
    one_evaluation(*pair(lit=True))
    for lit, title in ((False, "A noisy negative"), (True, "A simulated SLO image")):
        print(title)
        for build in (amoeba, regular_step):
            whole_registration(build, *pair(lit=lit))


if __name__ == "__main__":
    main()
