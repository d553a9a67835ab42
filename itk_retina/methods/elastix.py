"""Our masks and global start, then stock elastix with the bundled parameter maps or the user's own."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from itk_retina._util.options import Checked
from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.features.vessels import MARGIN_PX, detail
from itk_retina.images.geometry import Geometry, scaling_matrix
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import erode
from itk_retina.interop.elastix.parameter_maps import CHAINS, method_map, parameter_map_path, with_bins
from itk_retina.interop.elastix.run import Channels, Diverged, over_channels, run_elastix
from itk_retina.interop.elastix.transformix import Parameters, as_parameters, maps_in
from itk_retina.methods.base import Alignment, Method
from itk_retina.metrics import MI, NCC, NMI, SSD, CovarianceMeasure, Metric
from itk_retina.stages.judge import judge
from itk_retina.stages.judge.intensity import judge_intensity
from itk_retina.stages.locate import locate
from itk_retina.stages.locate.placement import given_start, rough_climb, search_start
from itk_retina.stages.overlap import Overlap, View
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import in_model, unfolded
from itk_retina.stages.surround import flattened, without_surround
from itk_retina.stages.vessels import ViewFeatures, vessel_features
from itk_retina.transforms import LINEAR_MODELS, BSpline, Map, Transform
from itk_retina.transforms.lattice import over_box
from itk_retina.transforms.map import last_displacement
from itk_retina.verdict import Verdict

# Pixels across the overlap for a linear map and for a spline, and the margin that the images may move into.
LINEAR_SIZE, SPLINE_SIZE, MARGIN = 300, 420, 12
# The start is already near. Longer steps leap out of a vessel's narrow basin, and more smoothing leaves
# nothing of band-passed channels.
NEAR = {
    "NumberOfResolutions": 2,
    "MaximumNumberOfIterations": 120,
    "MaximumStepLength": 0.5,
    "AutomaticTransformInitialization": "false",
}
# Later variates are mostly noise, and each costs as much as the first.
VARIATES = 3
MIN_PIXELS = 1000

_OWN_METRICS: dict[type, str] = {
    MI: "AdvancedMattesMutualInformation",
    NMI: "NormalizedMutualInformation",
    NCC: "AdvancedNormalizedCorrelation",
    SSD: "AdvancedMeanSquares",
}
_MODELS = {
    "TranslationTransform": "rigid",
    "EulerTransform": "rigid",
    "SimilarityTransform": "similarity",
    "AffineTransform": "affine",
    "AffineDTITransform": "affine",
    "AffineLogTransform": "affine",
    "SplineKernelTransform": "tps",
}


class _Held(dict[str, tuple[str, ...]]):
    """A parameter map that has no file to be recorded by."""

    def __str__(self) -> str:
        return "given in memory"


@dataclass(frozen=True)
class Elastix(Checked, Method):
    """Stock elastix, run from our global start and within our masks.

    `family` is "retina", "portal" or "general", for any other anatomy: it chooses maps, start and verdict.

    `channels` is what elastix sees of a retinal pair: the canonical "variates" of its features (the default),
    the "features" themselves, or the "intensity" less its lighting. `maps` are names, files or an
    `itk.ParameterObject`, which run on the grey levels; your own run as they are written.

    elastix cannot call a Python metric, so "fnmi" or "fmi" only chooses the features of those channels. The
    variates are the most accurate, and the intensity is the quickest. "mi", "nmi", "ncc" and "ssd" become
    elastix's own metrics. The default transform is a B-spline for the retina, and otherwise rigid.

    In your own maps, only `AutomaticTransformInitialization` and `WriteResultImage` are turned off. If
    elastix loses the overlap, the result is "failed".
    """

    name = "elastix"
    dimensions = (2, 3)
    models = tuple(CHAINS)
    maps: Sequence[Any] = ()
    family: Literal["retina", "portal", "general"] | None = None
    channels: Literal["variates", "features", "intensity"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given: Any = self.maps
        if hasattr(given, "GetParameterMap"):
            given = maps_in(given)
        listed = given if isinstance(given, list | tuple) else [given]
        maps = tuple(
            _Held(as_parameters(dict(each.items()))) if hasattr(each, "items") else each for each in listed
        )
        for each in maps:
            if not isinstance(each, _Held):
                parameter_map_path(each)
            elif "Transform" not in each:
                raise InputError("elastix: one of the maps names no Transform")
        vars(self).update(
            maps=tuple(os.fspath(each) if isinstance(each, os.PathLike) else each for each in maps),
        )

    @property
    def _family(self) -> str:
        named = [parameter_map_path(each).name for each in self.maps if isinstance(each, str)]
        return self.family or ("portal" if any(name.startswith("portal_") for name in named) else "retina")

    @property
    def retinal(self) -> bool:  # type: ignore[override]
        return self._family == "retina"

    def run(self, pair: Pair, metric: Metric | None, model: str | None) -> Alignment:
        planar = pair.fixed.geometry.ndim == 2
        retinal = self.retinal and planar
        self._check(metric, model, retinal)
        own = [each if isinstance(each, _Held) else method_map(each) for each in self.maps]
        model = _model_of(own) if own else model or ("bspline" if retinal else "rigid")
        seen = _in_beam(pair, flatten=not own) if planar and self._family == "portal" else pair
        start = locate(pair) if retinal else given_start(pair, model)
        start = _linear(pair, start or search_start(seen, rough_climb(seen), rescale=model != "rigid"), model)
        if retinal and Overlap.of(pair, start) is None:
            return Alignment(start, model, judge(pair, start))
        try:
            if retinal and not own:
                found = self._on_vessels(pair, start, metric, model)
            else:
                fixed, moving = _whole(seen.fixed), _whole(seen.moving)
                bundled = (method_map(f"portal_{step}") for step in CHAINS[model])
                maps = own or [_by_metric(each, metric, fixed, moving) for each in bundled]
                found = run_elastix(fixed, moving, maps, start)
        except Diverged as error:
            return Alignment(start, model, Verdict("failed", 0.0, f"{error}. The map is only the start."))
        return Alignment(found, model, (judge if retinal else judge_intensity)(pair, found))

    def _check(self, metric: Metric | None, model: str | None, retinal: bool) -> None:
        if self.maps and (metric or model or self.channels):
            raise InputError(
                "elastix: the maps choose the metric, the transform and the channels; leave those out"
            )
        by_features = isinstance(metric, CovarianceMeasure)
        if not retinal and (by_features or self.channels not in (None, "intensity")):
            raise InputError('elastix: feature channels are for 2D retinal pairs; use method "intensity"')
        if metric is None:
            return
        if not by_features and (
            type(metric) not in _OWN_METRICS
            or getattr(metric, "density", "") not in ("", "histogram", "spline")
        ):
            raise InputError(
                f"elastix has no metric like '{metric}': choose fnmi, fmi, mi, nmi, ncc or ssd, or use "
                'method "intensity"'
            )
        if by_features and not getattr(metric, "features", ()):
            raise InputError(
                f"elastix: metric '{metric}' has no features to pass as channels; choose fnmi or fmi"
            )
        if self.channels and by_features == (self.channels == "intensity"):
            raise InputError(
                f"elastix: metric '{metric}' does not go with channels={self.channels}; leave one out"
            )

    def _on_vessels(self, pair: Pair, current: Map, metric: Metric | None, model: str) -> Map:
        """Each map runs on a fresh view of the overlap, with channels from the alignment so far."""
        kind = self.channels or ("intensity" if type(metric) in _OWN_METRICS else "variates")
        for step in CHAINS[model][-2 if model not in LINEAR_MODELS else -1 :]:
            if (overlap := Overlap.of(pair, current)) is None:
                break
            view = overlap.view(LINEAR_SIZE if step in LINEAR_MODELS else SPLINE_SIZE, MARGIN)
            if np.count_nonzero(view.core) < MIN_PIXELS:
                break
            left = _aligned(view, method_map(f"retina_{step}") | as_parameters(NEAR), kind, metric)
            current = _faded(left).between(view.fixed.from_full, current.matrix @ view.fixed.to_full)
            current = (
                _linear(pair, current, step)
                if step in LINEAR_MODELS
                else unfolded(current, overlap.low, overlap.high)
            )
        return current


def _aligned(view: View, parameters: Parameters, kind: str, metric: Metric | None) -> Map:
    """What is left of the misalignment, between the pixels of the view."""
    grid = Geometry.of_pixels(view.fixed.size)
    levels = view.fixed, view.moving
    masks = view.core, erode(view.moving.mask, MARGIN_PX + 1)
    if kind == "intensity":
        fixed, moving = (
            Channels(detail(level.pixels, level.mask)[None], mask, grid)
            for level, mask in zip(levels, masks, strict=True)
        )
        return run_elastix(fixed, moving, [_by_metric(parameters, metric, fixed, moving)])

    def channels(level: Level) -> Array:
        if isinstance(metric, CovarianceMeasure):
            return np.array(metric.stack(level.pixels, level.mask).channels, np.float32)
        return vessel_features(level)

    if kind == "features":
        stacks = list(map(channels, levels))
        name, weights = _OWN_METRICS[MI], np.ones(len(stacks[0]))
    else:
        features = ViewFeatures(view, channels)
        name, weights = _OWN_METRICS[NCC], features.weights(VARIATES)
        if not weights.any():
            return Map.identity()
        stacks = features.variates(np.ones(len(weights)))
    parameters, order = over_channels(parameters, name, (weights / weights.sum()).tolist())
    fixed, moving = (Channels(stack[order], mask, grid) for stack, mask in zip(stacks, masks, strict=True))
    return run_elastix(fixed, moving, [parameters])


def _by_metric(parameters: Parameters, metric: Any, fixed: Channels, moving: Channels) -> Parameters:
    """The map with elastix's counterpart of one of our metrics, if one was chosen."""
    if metric is None:
        return parameters
    parameters = parameters | {"Metric": (_OWN_METRICS[type(metric)], *parameters["Metric"][1:])}
    if not isinstance(metric, MI | NMI):
        return parameters
    rules = metric.bins if isinstance(metric.bins, tuple) else (metric.bins, metric.bins)
    return with_bins(parameters, fixed.pixels[0][fixed.mask], moving.pixels[0][moving.mask], rules)


def _model_of(maps: Sequence[Parameters]) -> str:
    return max((_MODELS.get(each["Transform"][0], "bspline") for each in maps), key=list(CHAINS).index)


def _linear(pair: Pair, current: Transform, model: str) -> Map:
    points = over_box(*pair.fixed.bounds, 5)
    return in_model(pair, current, model if model in LINEAR_MODELS else "affine", points)


def _in_beam(pair: Pair, *, flatten: bool) -> Pair:
    """The edge of a treatment field moves with the machine, and scatter sets the local brightness."""
    images = [without_surround(image) for image in (pair.fixed, pair.moving)]
    fixed, moving = map(flattened, images) if flatten else images
    return replace(pair, fixed=fixed, moving=moving)


def _whole(image: Pyramid) -> Channels:
    level = image.level(1)
    return Channels(level.pixels[None], level.mask, image.geometry)


def _faded(on_view: Map) -> Map:
    """The map, with its spline running out gently beyond the view, where a sudden end would fold."""
    if (spline := last_displacement(on_view, BSpline)) is None:
        return on_view
    reach = max(spline.shape) // 2
    grid = np.pad(
        spline.coefficients.reshape(*spline.shape, 2), [(reach, reach)] * 2 + [(0, 0)], "linear_ramp"
    )
    frame = scaling_matrix([1, 1], reach) @ spline.frame
    return Map(on_view.matrix, (BSpline(frame, grid.reshape(-1, 2), spline.counts + 2 * reach),))
