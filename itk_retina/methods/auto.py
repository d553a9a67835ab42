"""The default method: a global search, then refinement by feature mutual information."""

from dataclasses import dataclass, replace

from itk_retina.methods.base import Alignment, Method
from itk_retina.metrics.base import Metric
from itk_retina.stages.judge.retinal import verdict_on
from itk_retina.stages.locate.retinal import match, mirror_that_matches
from itk_retina.stages.marks import without_shifted_marks
from itk_retina.stages.optimise import optimise
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import in_model, nearest_similarity, nearest_thin_plate
from itk_retina.stages.refine.feature_mi import FINE_SIZE, REFINE_SIZE, refine
from itk_retina.stages.refine.fine import follow
from itk_retina.stages.refine.settle import Match
from itk_retina.stages.refine.sphere import nearest_spherical
from itk_retina.transforms import LINEAR_MODELS, MODELS, Map, Transform

# A rigid map takes the scale that the images' spacing implies if the measured one is this close to it.
SAME_SCALE = 0.03


@dataclass(frozen=True)
class Auto(Method):
    """Search position, scale and rotation, choose, and refine as far as the images support.

    A `metric` drives only the last step. The rows of a scan may move only if no `transform` is asked for.
    "spherical" asks for a change of gaze and a quadratic alone, and takes no metric. Real scans bend more
    than that, so it is often "uncertain".

    Two modalities rarely share a scale, so a rigid map still has one. It is the `scale` that is given, or
    that of the images' spacing if the measured one is within 3% of that, or else the measured one.
    """

    name = "auto"
    models = MODELS

    def run(self, pair: Pair, metric: Metric | None, model: str | None) -> Alignment:
        found = concluded(pair, match(pair), metric, model)
        failed = found.verdict.status == "failed" and found.verdict.windows
        if failed and not pair.start and (reason := why_mirrored(pair)):
            return replace(found, verdict=replace(found.verdict, reason=reason))
        return found


def concluded(pair: Pair, found: Match, metric: Metric | None = None, model: str | None = None) -> Alignment:
    """All that follows the search: the finest map that the images support, and its verdict."""
    if rest := without_shifted_marks(pair, found):
        pair, found = rest, match(rest)
    best = follow(pair, found)
    current = _as_asked(pair, found, metric, model) if metric or model or not best else best.map
    verdict = verdict_on(pair, current, found, best)
    # A map that matches nothing is not refined as far as was asked.
    return Alignment(current, model if model and (best or model in LINEAR_MODELS) else current.model, verdict)


def why_mirrored(pair: Pair) -> str | None:
    """The reason to give for a failed pair that matches in a mirror."""
    way = mirror_that_matches(pair)
    return way and f"The images match only if one is mirrored {way}. Flip it, and register them again."


def _as_asked(pair: Pair, found: Match, metric: Metric | None, model: str | None) -> Transform:
    """The best map of the user's model, or by the user's metric."""
    current, matches = found.map, found.agreement.beats_chance
    overlap, model = Overlap.of(pair, current), model or ("bspline" if matches else "quadratic")
    if overlap and model in LINEAR_MODELS:
        current = _linear(overlap, model)
        overlap = Overlap.of(pair, current)
        if overlap and matches:
            overlap = Overlap.of(pair, refine(overlap, REFINE_SIZE, model))
    if overlap and model == "quadratic":
        overlap = replace(overlap, map=in_model(pair, current, model, overlap.points))
    if overlap and metric and (matches or pair.start):
        return optimise(pair, overlap.map, metric, model, overlap.shrink(REFINE_SIZE * 1.25))
    if overlap is None or not matches:
        return overlap.map if overlap else current
    if model == "spherical":
        overlap = replace(overlap, map=nearest_spherical(overlap, any_camera=True))
    if model not in ("tps", "bspline"):
        return refine(overlap, FINE_SIZE, model)
    spline = (follow(pair, found, rows=False) or found).map
    return nearest_thin_plate(spline, overlap.points) if model == "tps" else spline


def _linear(overlap: Overlap, model: str) -> Map:
    if model == "affine":
        return overlap.nearest_affine
    pair, scale = overlap.pair, None
    if model == "rigid":
        nominal, measured = Map(pair.in_place).scale, overlap.nearest_affine.scale
        scale = pair.scale or (nominal if abs(measured / nominal - 1) < SAME_SCALE else measured)
    return nearest_similarity(pair, overlap.map, overlap.points, scale)
