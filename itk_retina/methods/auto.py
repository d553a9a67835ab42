"""The default method: a global search, then refinement by feature mutual information."""

from dataclasses import dataclass

from itk_retina.methods.base import Alignment, Method
from itk_retina.metrics.base import Metric
from itk_retina.stages.judge import judge
from itk_retina.stages.locate import locate
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.refine import refine
from itk_retina.stages.windows import capture
from itk_retina.transforms import LINEAR_MODELS


@dataclass(frozen=True)
class Auto(Method):
    name = "auto"

    def run(self, pair: Pair, metric: Metric | None, model: str | None) -> Alignment:
        model = model or "bspline"
        current = locate(pair)
        if overlap := Overlap.of(pair, current):
            current = capture(overlap, 260, "affine" if model in LINEAR_MODELS else "quadratic")[0]
        if overlap := Overlap.of(pair, current):
            current = refine(overlap, 420, model)
        return Alignment(current, model, judge(pair, current))
