"""A general pyramid for any anatomy, in 2D and 3D, in physical space."""

from dataclasses import dataclass
from typing import Annotated

from itk_retina._util.options import Checked, within
from itk_retina.errors import InputError
from itk_retina.interop.itk.optimizers import Optimizer, optimise_with_itk
from itk_retina.methods.base import Alignment, Method
from itk_retina.metrics.base import Metric
from itk_retina.metrics.histogram import MI
from itk_retina.stages.judge.intensity import TRUSTED_EVIDENCE, judge_intensity
from itk_retina.stages.locate.placement import (
    SEARCH_SIZE,
    Ranking,
    given_start,
    placed,
    rough_climb,
    search_start,
    shrinks,
)
from itk_retina.stages.optimise import optimise
from itk_retina.stages.optimise.parameters import MAX_CELLS
from itk_retina.stages.optimise.sampling import SAMPLES
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import SPLINE_CELLS
from itk_retina.transforms import LINEAR_MODELS, Transform

# Pixels across the finest level, in 2D and 3D. A metric of neighbourhoods sees every one, so it gets fewer.
FINEST_SAMPLED = {2: 1024, 3: 256}
FINEST_WHOLE = {2: 512, 3: 80}
# A coarse level only has to hand the next one a start.
COARSE_TOLERANCE_PX = 0.05
# Blur widens an outline, which biases the scale. Unless inner edges confirm a zoom, it must gain this factor.
CLEAR_GAIN = 1.25


@dataclass(frozen=True)
class Intensity(Checked, Method):
    """A general pyramid in physical space, for any anatomy in 2D and 3D.

    `levels` counts the pyramid's levels, and `samples` the pixels that a pointwise metric sees on each.

    `cells` is a spline's cells across the overlap. `search` looks for a start; without it the images start
    where their geometry puts them. `cautious` keeps a rigid fit unless a zoom or stretch is clearly better.
    `optimizer` names one of ITK's to run each level.

    A few starts are ranked by NMI, with rotations of up to 15 degrees unless `rotation` is given. The metric,
    by default MI, is then optimised on each level. The default transform is rigid for volumes and for known
    spacings, and otherwise affine. A rigid map keeps physical sizes unless a scale or a scaled start is
    given. Without a gradient, only a spline's 12 smoothest modes are fitted.

    The verdict compares the directions of edges inside the outline. PET and SPECT share few edges with CT or
    MR, so a good alignment of them is seldom "ok". They also draw outlines wider, which is the reason for
    `cautious`. The verdict cannot detect the mirror image of symmetric anatomy, a shift by a lattice's
    period, or every rotation of rings. The error bar is coarse: about 0.7 pixels or 3 voxels at best.
    """

    name = "intensity"
    retinal = False
    dimensions = (2, 3)
    levels: Annotated[int, within(1, 8)] | None = None
    samples: Annotated[int, within(1000, 10**7)] = SAMPLES
    cells: Annotated[int, within(1, MAX_CELLS[2])] = SPLINE_CELLS
    search: bool = True
    cautious: bool = True
    optimizer: Optimizer | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.optimizer is not None and (self.samples, self.cells) != (SAMPLES, SPLINE_CELLS):
            raise InputError(
                "intensity: samples and cells have no effect on an ITK optimizer; leave them out"
            )

    def run(self, pair: Pair, metric: Metric | None, model: str | None) -> Alignment:
        fixed, moving = pair.fixed.geometry, pair.moving.geometry
        model = model or (
            "rigid" if fixed.ndim == 3 or (fixed.calibrated and moving.calibrated) else "affine"
        )
        metric = metric or MI()
        self._check(metric, model, fixed.ndim)
        current = given_start(pair, model)
        if current is None and self.search:
            current = search_start(pair, rough_climb(pair), rescale=model != "rigid")
        current = current or placed(pair)
        finest = (FINEST_SAMPLED if metric.pointwise else FINEST_WHOLE)[fixed.ndim]
        steps = shrinks(pair, current, metric, finest, self.levels)
        found = self._descend(pair, current, metric, model, steps)
        verdict = judge_intensity(pair, found)
        unsure = verdict.figures.get("evidence", 0) < TRUSTED_EVIDENCE
        if self.cautious and unsure and model in ("similarity", "affine"):
            rigid = self._descend(pair, current, metric, "rigid", steps)
            rank = Ranking(pair, found, 2 * SEARCH_SIZE[fixed.ndim])
            if rank(found) < CLEAR_GAIN * rank(rigid):
                return Alignment(rigid, "rigid", judge_intensity(pair, rigid))
        return Alignment(found, model, verdict)

    def _descend(
        self, pair: Pair, current: Transform, metric: Metric, model: str, steps: list[float]
    ) -> Transform:
        for shrink, stage, cells in self._schedule(steps, model, nonlinear=not current.is_linear):
            current = self._level(pair, current, metric, stage, shrink, cells, last=shrink == steps[-1])
        return current

    def _check(self, metric: Metric, model: str, ndim: int) -> None:
        if ndim == 3 and model in ("quadratic", "tps"):
            raise InputError(f'transform {model!r} is for 2D images; for volumes use "bspline"')
        if self.cells != SPLINE_CELLS and model not in ("tps", "bspline"):
            raise InputError(f'intensity: cells has no effect on transform {model!r}; use "bspline"')
        if self.cells > (most := MAX_CELLS[3 if model == "tps" else ndim]):
            raise InputError(
                f"intensity: cells is {self.cells}: at most {most} for this transform in {ndim}D"
            )
        if self.samples != SAMPLES and not metric.pointwise:
            raise InputError(
                f"intensity: samples has no effect on metric '{metric}', which sees whole images"
            )

    def _schedule(self, steps: list[float], model: str, *, nonlinear: bool) -> list[tuple[float, str, int]]:
        """Each level's shrink, model and cells. A spline follows an affine fit, and gets finer by level."""
        if model in LINEAR_MODELS:
            return [(shrink, model, self.cells) for shrink in steps]
        linear = [] if nonlinear else [(shrink, "affine", self.cells) for shrink in steps[:-1] or steps]
        last = steps[-3:]
        cells = [max(-(-self.cells // 2**up), min(self.cells, 3)) for up in reversed(range(len(last)))]
        return linear + [(shrink, model, count) for shrink, count in zip(last, cells, strict=True)]

    def _level(
        self,
        pair: Pair,
        current: Transform,
        metric: Metric,
        model: str,
        shrink: float,
        cells: int,
        *,
        last: bool,
    ) -> Transform:
        if self.optimizer is not None:
            return optimise_with_itk(pair, current, metric, model, shrink, self.optimizer)
        tolerance = COARSE_TOLERANCE_PX / (5 if last else 1)
        return optimise(
            pair, current, metric, model, shrink, cells=cells, samples=self.samples, tolerance_px=tolerance
        )
