"""One level of a method, run by a stock ITK optimizer through the plug-in."""

import logging
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry, apply_matrix, scaling_matrix
from itk_retina.images.image import Image
from itk_retina.interop.itk.values import as_array, as_parameters, transformed
from itk_retina.metrics.base import Metric
from itk_retina.stages.optimise.sampling import SAMPLES
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import SPLINE_CELLS, in_model, unfolded
from itk_retina.transforms import LINEAR_MODELS, BSpline, Map, Transform
from itk_retina.transforms.fit import fit_displacement, fit_linear
from itk_retina.transforms.lattice import over_box, whole_box
from itk_retina.transforms.map import last_displacement

log = logging.getLogger(__name__)

Optimizer = Literal[
    "amoeba", "powell", "one_plus_one", "regular_step", "gradient_descent", "conjugate_gradient", "lbfgsb"
]

# In pixels of the level: an optimizer's first step, its last, and how far a bounded one may go.
FIRST_PX, LAST_PX, REACH_PX = 1.0, 0.01, 6.0
ITERATIONS = 100
# A spline is fitted to the start only to be copied, so this merely settles what the points leave open.
FIT_STIFFNESS = 1e-3

_TRANSFORMS = {
    ("rigid", 2): "Euler2DTransform",
    ("rigid", 3): "Euler3DTransform",
    ("similarity", 2): "Similarity2DTransform",
    ("similarity", 3): "Similarity3DTransform",
}


def optimise_with_itk(
    pair: Pair, current: Transform, metric: Metric, model: str, shrink: float, optimizer: Optimizer
) -> Transform:
    """As `stages.optimise.optimise`, by one of `OPTIMIZERS`."""
    # Not at the top, since every command that registers lists the optimizers in its help.
    from itk_retina.interop.itk.plugin import ImageToImageMetric

    build = OPTIMIZERS[optimizer]
    if model not in (*LINEAR_MODELS, "bspline"):
        raise InputError(f'optimizer: ITK has no transform {model!r} to optimise; use "bspline"')
    if model == "bspline" and build in _WITHOUT_GRADIENT:
        raise InputError(
            f'optimizer {optimizer!r} is too slow for the many parameters of a spline; use "lbfgsb"'
        )
    overlap = Overlap.finely(pair, current)
    levels = overlap.levels(shrink) if overlap else None
    if levels is None or min(*levels[0].size, *levels[1].size) < 4:
        return current
    fixed, moving = levels
    n = current.ndim
    low, high = apply_matrix(fixed.to_full, whole_box(fixed.size))
    # In this space the overlap has a radius of about 1, so rotations and translations need no scales.
    spacing = np.array(pair.fixed.geometry.spacing)
    factors = 2 * spacing / np.sqrt(np.mean(((high - low) * spacing) ** 2))
    to_unit = scaling_matrix(factors, -factors * (low + high) / 2)
    probes = over_box(low, high, 3 * SPLINE_CELLS)
    if model == "bspline":
        spline = BSpline.over(low, high, (high - low) / SPLINE_CELLS)
        start = Map(current.affine, (spline,))
        if not current.is_linear:
            start = fit_displacement(spline, probes, current(probes), stiffness=FIT_STIFFNESS)
    else:
        start = in_model(pair, current, model, probes)
    outer = start.matrix @ np.linalg.inv(to_unit)
    transform = _transform(model, start.between(np.linalg.inv(to_unit), np.linalg.inv(outer)))
    grid = to_unit @ fixed.to_full
    upright = Geometry.of_pixels(fixed.size).direction
    geometry = Geometry(
        fixed.size, tuple(np.diag(grid)[:-1].tolist()), tuple(grid[:-1, -1].tolist()), upright
    )
    images = (
        Image(fixed.pixels, geometry).to_itk(),
        Image(moving.pixels, Geometry.of_pixels(moving.size)).to_itk(),
    )
    registration = _registration(*images, transform, moving.from_full @ outer)
    registration.SetOptimizer(build(as_array(transform.GetParameters()), Map(grid).scale, registration))
    if metric.pointwise and fixed.pixels.size > SAMPLES:
        registration.SetMetricSamplingStrategy(1)
        registration.SetMetricSamplingPercentage(SAMPLES / fixed.pixels.size)
        registration.MetricSamplingReinitializeSeed(0)
    plugin = ImageToImageMetric(metric)
    plugin.SetFixedImageMask(fixed.mask)
    plugin.SetMovingImageMask(moving.mask)
    log.info("optimise %s by ITK's %s at shrink %.3g", model, optimizer, shrink)
    plugin.run(registration)
    if model != "bspline":
        corners = np.eye(n + 1, n)
        return Map(outer @ fit_linear("affine", corners, transformed(transform, corners)) @ to_unit)
    coefficients = (outer[:-1, :-1] @ as_array(transform.GetParameters()).reshape(n, -1)).T
    found = Map(start.matrix, (spline.with_coefficients(coefficients),))
    return unfolded(found, low, high)


def _transform(model: str, start: Map) -> Any:
    """The ITK transform of a model at `start`, whose linear part is the identity."""
    import itk

    n = start.ndim
    if model == "affine":
        return itk.AffineTransform[itk.D, n].New()
    if (spline := last_displacement(start, BSpline)) is None:
        return getattr(itk, _TRANSFORMS[model, n])[itk.D].New()
    transform = itk.BSplineTransform[itk.D, n, 3].New()
    transform.SetFixedParameters(as_parameters(spline.fixed_parameters))
    transform.SetParametersByValue(as_parameters(spline.coefficients.T.ravel()))
    return transform


def _registration(fixed: Any, moving: Any, transform: Any, onto_moving: Array) -> Any:
    import itk

    outer = itk.AffineTransform[itk.D, len(onto_moving) - 1].New()
    outer.SetParameters(as_parameters(np.append(onto_moving[:-1, :-1], onto_moving[:-1, -1])))
    registration = itk.ImageRegistrationMethodv4[type(fixed), type(moving)].New()
    registration.SetFixedImage(fixed)
    registration.SetMovingImage(moving)
    registration.SetInitialTransform(transform)
    registration.SetMovingInitialTransform(outer)
    registration.InitializeCenterOfLinearOutputTransformOff()
    registration.SetNumberOfLevels(1)
    registration.SetShrinkFactorsPerLevel([1])
    registration.SetSmoothingSigmasPerLevel([0])
    return registration


def _amoeba(start: Array, pixel: float, registration: Any) -> Any:
    import itk

    optimizer = itk.AmoebaOptimizerv4.New(NumberOfIterations=ITERATIONS * len(start))
    optimizer.SetInitialSimplexDelta(as_parameters(np.full(len(start), FIRST_PX * pixel)), False)
    optimizer.SetParametersConvergenceTolerance(LAST_PX * pixel)
    optimizer.SetFunctionConvergenceTolerance(np.finfo(np.float32).max.item())
    return optimizer


def _powell(start: Array, pixel: float, registration: Any) -> Any:
    import itk

    return itk.PowellOptimizerv4[itk.D].New(
        StepLength=FIRST_PX * pixel,
        StepTolerance=LAST_PX * pixel,
        MaximumIteration=8,
        MaximumLineIteration=12,
    )


def _one_plus_one(start: Array, pixel: float, registration: Any) -> Any:
    import itk

    random = itk.NormalVariateGenerator.New()
    random.Initialize(1)
    optimizer = itk.OnePlusOneEvolutionaryOptimizerv4[itk.D].New(MaximumIteration=ITERATIONS * len(start))
    optimizer.SetNormalVariateGenerator(random)
    optimizer.Initialize(FIRST_PX * pixel, 1.5, 1.5**-0.25)  # the rule of one success in five
    optimizer.SetEpsilon(LAST_PX * pixel)
    return optimizer


def _regular_step(start: Array, pixel: float, registration: Any) -> Any:
    import itk

    # A step's length is shared among the parameters.
    length = pixel * np.sqrt(max(len(start) / 12, 1))
    return itk.RegularStepGradientDescentOptimizerv4[itk.D].New(
        LearningRate=FIRST_PX * length,
        MinimumStepLength=LAST_PX * length,
        GradientMagnitudeTolerance=1e-12,
        NumberOfIterations=ITERATIONS,
    )


def _descent(kind: str, first_px: float) -> Callable[[Array, float, Any], Any]:
    """These take their learning rate from ITK's estimate of how far a step moves the image."""

    def build(start: Array, pixel: float, registration: Any) -> Any:
        import itk

        usual = itk.down_cast(registration.GetModifiableMetric())
        estimator = itk.RegistrationParameterScalesFromPhysicalShift[type(usual)].New(Metric=usual)
        optimizer = getattr(itk, f"{kind}Optimizerv4Template")[itk.D].New(
            ScalesEstimator=estimator,
            DoEstimateScales=False,
            NumberOfIterations=ITERATIONS,
            ConvergenceWindowSize=5,
            ReturnBestParametersAndValue=True,
        )
        # ITK measures the step in the moving image's space, which is its pixels.
        reach = transformed(
            registration.GetMovingInitialTransform(), pixel * np.eye(2, registration.GetFixedImage().ndim)
        )
        optimizer.SetMaximumStepSizeInPhysicalUnits(
            first_px * float(np.linalg.norm(reach[0] - reach[1]) / 2**0.5)
        )
        return optimizer

    return build


def _lbfgsb(start: Array, pixel: float, registration: Any) -> Any:
    import itk

    optimizer = itk.LBFGSBOptimizerv4.New(MaximumNumberOfFunctionEvaluations=ITERATIONS // 2)
    optimizer.SetBoundSelection([2] * len(start))
    optimizer.SetLowerBound((start - REACH_PX * pixel).tolist())
    optimizer.SetUpperBound((start + REACH_PX * pixel).tolist())
    return optimizer


# Each is built from the starting parameters, the size of a pixel and the registration.
OPTIMIZERS: dict[Optimizer, Callable[[Array, float, Any], Any]] = {
    "amoeba": _amoeba,
    "powell": _powell,
    "one_plus_one": _one_plus_one,
    "regular_step": _regular_step,
    "gradient_descent": _descent("GradientDescent", FIRST_PX / 4),
    "conjugate_gradient": _descent("ConjugateGradientLineSearch", FIRST_PX),
    "lbfgsb": _lbfgsb,
}
_WITHOUT_GRADIENT = (_amoeba, _powell, _one_plus_one)
