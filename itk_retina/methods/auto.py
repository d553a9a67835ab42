"""The default method: a global search, then refinement by feature mutual information."""

from dataclasses import dataclass, replace

from itk_retina.methods.base import Alignment, Method
from itk_retina.metrics.base import Metric
from itk_retina.stages.judge import judge
from itk_retina.stages.judge.retinal import PLAUSIBLE, convinces
from itk_retina.stages.locate.retinal import match, mirror_that_matches
from itk_retina.stages.optimise import optimise
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import nearest_similarity
from itk_retina.stages.refine.feature_mi import REFINE_SIZE, refine
from itk_retina.transforms import LINEAR_MODELS, Map, Transform

# Pixels across a whole field of view in the last step, at which the smallest vessels of a photograph just
# show.
FINAL_SIZE = 460
# A rigid map takes the scale that the images' spacing implies if the measured one is this close to it.
SAME_SCALE = 0.03


@dataclass(frozen=True)
class Auto(Method):
    """Search position, scale and rotation, choose, and refine as far as the images support."""

    name = "auto"

    def run(self, pair: Pair, metric: Metric | None, model: str | None) -> Alignment:
        found = match(pair)
        plausible = found.agreement.evidence >= PLAUSIBLE
        # A spline would only fit noise on a pair that does not match without one.
        supported = ["bspline", "quadratic"] if convinces(found.agreement) else ["quadratic"]
        for reached in [model] if model else supported:
            current = _polished(pair, found.map, metric, reached, plausible)
            verdict = judge(pair, current)
            if verdict.status == "ok":
                break
        if not plausible and verdict.windows and not pair.start and (way := mirror_that_matches(pair)):
            reason = f"The images match only if one is mirrored {way}. Flip it, and register them again."
            verdict = replace(verdict, status="failed", reason=reason)
        return Alignment(current, _model_of(current, reached), verdict)


def _model_of(current: Transform, asked: str) -> str:
    """What a map is, since one that matches nothing is not refined as far as was asked."""
    return asked if asked in LINEAR_MODELS else current.model


def _polished(
    pair: Pair, current: Transform, metric: Metric | None, model: str, plausible: bool
) -> Transform:
    overlap = Overlap.of(pair, current)
    if overlap and model in LINEAR_MODELS:
        current = _linear(overlap, model)
        overlap = Overlap.of(pair, current)
        if overlap and plausible:
            overlap = Overlap.of(pair, refine(overlap, REFINE_SIZE, model))
    if overlap is None or not (plausible or pair.start):
        return current
    if metric is not None:
        return optimise(pair, overlap.map, metric, model, overlap.shrink(REFINE_SIZE * 1.25))
    return refine(overlap, FINAL_SIZE, model) if plausible else current


def _linear(overlap: Overlap, model: str) -> Map:
    if model == "affine":
        return overlap.nearest_affine
    pair, scale = overlap.pair, None
    if model == "rigid":
        nominal, measured = Map(pair.in_place).scale, overlap.nearest_affine.scale
        scale = pair.scale or (nominal if abs(measured / nominal - 1) < SAME_SCALE else measured)
    return nearest_similarity(pair, overlap.map, overlap.points, scale)
