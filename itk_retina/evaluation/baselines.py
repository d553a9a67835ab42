"""The standard toolkits as a skilled user sets them up: with masks and a centred start, but no search.

All see the green channel within our masks, shrunk to at most `size=1024` pixels. For other anatomy than a
retina, give `field=false`, as in `simpleitk:field=false`.

"stock_elastix", "simpleitk" and "ants" fit a rigid and then an affine map by Mattes MI, also in 3D. They get
retinal images without their uneven lighting, unless `flatten=false`. They give no verdict. ANTs needs the
extra `ants`, which holds NumPy and SciPy to older versions, so give it an environment of its own.

"sift" matches `features=4000` keypoints in both polarities after CLAHE, and fits the richest model that
RANSAC's inliers support. It says "ok" from 8 inliers.
"""

import importlib.util
import math
import tempfile
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from itk_retina._util.memory import is_out_of_memory
from itk_retina._util.options import Checked, within
from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.features.filters import masked_mean
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import erode
from itk_retina.interop.elastix.package import itk_with_elastix
from itk_retina.interop.elastix.run import Channels, Diverged, run_elastix
from itk_retina.interop.elastix.transformix import as_parameters
from itk_retina.interop.foreign import as_map
from itk_retina.io.images.ants import to_ants
from itk_retina.methods.base import Alignment, Method
from itk_retina.metrics import Metric
from itk_retina.stages.locate.placement import given_start, placed
from itk_retina.stages.pair import Pair, off_levels
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import spread
from itk_retina.verdict import Verdict

# The mask stops this fraction of the image short of the aperture, whose edge would match any other.
RIM = 0.01
# The sigma of the lighting, as a fraction of the image: several times the width of the widest vessel.
LIGHTING = 0.025
# A pyramid's coarsest level keeps this many pixels a side, or MI has too few to count.
COARSEST_PX = 48
# A linear map is known long before an image is this finely tabulated.
TABLE_POINTS = 100
SEED = 1

NO_VERDICT = Verdict("uncertain", math.nan, "This toolkit does not judge its own result.")


@dataclass(frozen=True)
class Baseline(Checked, Method):
    """Images are shrunk to at most `size` pixels a side. `field` is false for anatomy other than a retina."""

    size: Annotated[int, within(32)] = 1024
    field: bool = True

    @property
    def retinal(self) -> bool:  # type: ignore[override]
        return self.field

    def run(self, pair: Pair, metric: Metric | None, model: str | None) -> Alignment:
        if metric is not None:
            raise InputError(f"{self.name}: a baseline keeps its own metric; leave that out")
        fixed, moving = self._level(pair.fixed), self._level(pair.moving)
        return self.align(pair, fixed, moving, model)

    @abstractmethod
    def align(self, pair: Pair, fixed: Level, moving: Level, model: str | None) -> Alignment:
        """As `run`, given the shrunk images."""

    def _level(self, image: Pyramid) -> Level:
        level = image.level(max(max(image.geometry.size) / self.size, 1))
        if image.geometry.ndim > 2:
            return level
        return replace(level, mask=erode(level.mask, round(RIM * max(level.size))))


@dataclass(frozen=True)
class _Toolkit(Baseline):
    """A local optimiser of Mattes MI. It starts from the identity, so the start goes into the geometry.

    `flatten` takes the uneven lighting out of a retinal image, which would otherwise dominate MI.
    """

    dimensions = (2, 3)
    models = ("rigid", "affine")
    flatten: bool = True

    def align(self, pair: Pair, fixed: Level, moving: Level, model: str | None) -> Alignment:
        model = model or "affine"
        start = _start(pair, model)
        if self.flatten and self.field and fixed.pixels.ndim == 2:
            fixed, moving = _flattened(fixed), _flattened(moving)
        own, other = pair.fixed.geometry, pair.moving.geometry
        points = spread(own.size, 3)
        back = fit_linear("similarity", other.to_physical(start(points)), own.to_physical(points))
        sides = _in_frame(fixed, own.pixels_to_physical), _in_frame(moving, back @ other.pixels_to_physical)
        try:
            found = self.optimise(*sides, model)
        except Diverged as error:
            return Alignment(start, model, Verdict("failed", 0.0, f"{error}. The map is only the start."))
        return Alignment(off_levels(found, fixed, moving), model, NO_VERDICT)

    def steps(self, model: str) -> tuple[str, ...]:
        return self.models[: self.models.index(model) + 1]

    @abstractmethod
    def optimise(self, fixed: Channels, moving: Channels, model: str) -> Map:
        """The map between the two grids' pixels."""


@dataclass(frozen=True)
class StockElastix(_Toolkit):
    """elastix's default rigid map, then its default affine one."""

    name = "stock_elastix"

    def __post_init__(self) -> None:
        super().__post_init__()
        itk_with_elastix()

    def optimise(self, fixed: Channels, moving: Channels, model: str) -> Map:
        itk = itk_with_elastix()
        # By default elastix gives up when under a quarter of the fixed image overlaps.
        patient = as_parameters({"RequiredRatioOfValidSamples": 0.05})
        maps = [
            dict(itk.ParameterObject.GetDefaultParameterMap(step).items()) | patient
            for step in self.steps(model)
        ]
        return run_elastix(fixed, moving, maps)


@dataclass(frozen=True)
class SimpleItk(_Toolkit):
    """Mattes MI on a pyramid, rigid and then affine, with the parameter scales that ITK estimates."""

    name = "simpleitk"

    def optimise(self, fixed: Channels, moving: Channels, model: str) -> Map:
        import SimpleITK as sitk

        n = fixed.geometry.ndim
        rigid = sitk.Euler2DTransform() if n == 2 else sitk.Euler3DTransform()
        rigid.SetCenter(fixed.geometry.to_physical(np.argwhere(fixed.mask).mean(axis=0)[::-1]).tolist())
        found = self._descend(fixed, moving, rigid)
        if model == "affine":
            affine = sitk.AffineTransform(rigid.GetMatrix(), rigid.GetTranslation(), rigid.GetCenter())
            found = self._descend(fixed, moving, affine)
        return as_map(found, fixed.geometry, moving.geometry, self.name, TABLE_POINTS)

    @staticmethod
    def _descend(fixed: Channels, moving: Channels, transform: Any) -> Any:
        import SimpleITK as sitk

        factors = _shrink_factors(fixed)
        pixel, n = min(fixed.geometry.spacing), fixed.geometry.ndim
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsMattesMutualInformation(numberOfHistogramBins=32)
        method.SetMetricSamplingStrategy(method.RANDOM)
        fractions = [min(10_000 * factor**n / max(fixed.mask.sum(), 1), 1) for factor in factors]
        method.SetMetricSamplingPercentagePerLevel(fractions, SEED)
        method.SetMetricFixedMask(Image(fixed.mask, fixed.geometry).to_sitk())
        method.SetMetricMovingMask(Image(moving.mask, moving.geometry).to_sitk())
        method.SetInterpolator(sitk.sitkLinear)
        method.SetOptimizerAsRegularStepGradientDescent(
            2 * pixel, 0.01 * pixel, 200, relaxationFactor=0.7, gradientMagnitudeTolerance=1e-8
        )
        method.SetOptimizerScalesFromPhysicalShift()
        method.SetShrinkFactorsPerLevel(factors)
        method.SetSmoothingSigmasPerLevel([factor / 2 for factor in factors])
        method.SmoothingSigmasAreSpecifiedInPhysicalUnitsOff()
        method.SetInitialTransform(transform, inPlace=True)
        try:
            method.Execute(*(Image(side.pixels[0], side.geometry).to_sitk() for side in (fixed, moving)))
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            raise Diverged("SimpleITK lost the overlap, or found no contrast in it") from error
        return transform


@dataclass(frozen=True)
class Ants(_Toolkit):
    """ANTsPy's "Rigid" on the two coarsest levels, and then its "Affine" on all."""

    name = "ants"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.installed():
            raise InputError("the baseline 'ants' needs an extra: pip install 'itk-retina[ants]'")

    @staticmethod
    def installed() -> bool:
        # A mere folder of that name is found too, with no origin.
        return bool((spec := importlib.util.find_spec("ants")) and spec.origin)

    def optimise(self, fixed: Channels, moving: Channels, model: str) -> Map:
        import ants

        def image(pixels: Array, grid: Geometry) -> Any:
            return to_ants(Image(pixels.astype(np.float32), grid))

        images = [image(side.pixels[0], side.geometry) for side in (fixed, moving)]
        masks = [image(side.mask, side.geometry) for side in (fixed, moving)]
        factors = _shrink_factors(fixed)
        with tempfile.TemporaryDirectory() as folder:
            found = "Identity"
            for step in self.steps(model):
                levels = len(factors) if step == model else 2
                try:
                    (found,) = ants.registration(
                        *images,
                        type_of_transform=step.title(),
                        initial_transform=found,
                        outprefix=f"{folder}/{step}",
                        mask=masks[0],
                        moving_mask=masks[1],
                        mask_all_stages=True,
                        aff_shrink_factors=tuple(factors[:levels]),
                        aff_smoothing_sigmas=tuple(factor // 2 for factor in factors[:levels]),
                        aff_iterations=tuple(1200 if factor > 1 else 10 for factor in factors[:levels]),
                        random_seed=SEED,
                    )["fwdtransforms"]
                except RuntimeError as error:
                    if is_out_of_memory(error):
                        raise
                    raise Diverged("ANTs lost the overlap, or found no contrast in it") from error
            return as_map(found, fixed.geometry, moving.geometry, self.name, TABLE_POINTS)


def _start(pair: Pair, model: str) -> Transform:
    """What the user gave or the files say; else the fields of view centred on each other, at equal size."""
    calibrated = pair.fixed.geometry.calibrated and pair.moving.geometry.calibrated
    known = calibrated or pair.landmarks or pair.fixed.geometry.size == pair.moving.geometry.size
    return given_start(pair, model) or (placed(pair) if known else Map(pair.centred))


def _shrink_factors(fixed: Channels) -> list[int]:
    return [factor for factor in (16, 8, 4, 2) if min(fixed.geometry.size) >= COARSEST_PX * factor] + [1]


def _flattened(level: Level) -> Level:
    lighting = masked_mean(level.pixels, level.mask, LIGHTING * max(level.size))
    return replace(level, pixels=(level.pixels - lighting) * level.mask)


def _in_frame(level: Level, full_to_physical: Array) -> Channels:
    return Channels(
        level.pixels[None], level.mask, Geometry.of_frame(full_to_physical @ level.to_full, [*level.size])
    )
