"""The portal paper's method: stochastic gradient ascent on Viola and Wells's Parzen estimate of MI."""

from dataclasses import dataclass, replace
from typing import Annotated

from itk_retina._util.options import Checked, within
from itk_retina.errors import InputError
from itk_retina.methods.base import Alignment, Method
from itk_retina.metrics.base import Metric
from itk_retina.metrics.parzen import Parzen
from itk_retina.stages.judge.intensity import judge_intensity
from itk_retina.stages.locate.placement import given_start, rough_climb, search_start, shrinks
from itk_retina.stages.optimise import optimise
from itk_retina.stages.optimise.ascent import Ascent
from itk_retina.stages.pair import Pair
from itk_retina.stages.surround import flattened, without_surround
from itk_retina.transforms import LINEAR_MODELS, Transform

# Pixels across the finest level, in 2D and 3D: a portal image holds only noise beyond that.
FINEST = {2: 100, 3: 64}
# The size of each of the two samples: small, since the cost is its square and the noise helps the search.
SAMPLES = 200
# So few samples need a wide window, in standard deviations of the intensity.
SIGMA = 0.7
# Other metrics estimate from one sample, at a cost in proportion to it.
OTHER_SAMPLES = 2000


@dataclass(frozen=True)
class Portal(Checked, Method):
    """The portal paper's method: stochastic gradient ascent on a Parzen estimate of MI.

    The last level takes `iterations` steps, the first `rate` pixels long, on samples drawn by `seed`.

    `field` leaves out the edge of the treatment field and all beyond it. `flatten` removes each
    image's slowly changing background.

    It starts and is judged as `Intensity` is. The transform is a similarity by default. The pyramid, `field`
    and `flatten` are additions to the paper; turn `flatten` off for a metric of absolute intensities. The
    paper's learning rate depends on the images' units, so steps are scaled by the gradient's running size
    instead. It has been tested on simulated portal images only.
    """

    name = "portal"
    retinal = False
    dimensions = (2, 3)
    models = LINEAR_MODELS
    iterations: Annotated[int, within(1, 100_000)] = 400
    rate: Annotated[float, within(1e-3, 10)] = 0.3
    seed: Annotated[int, within(0)] = 0
    field: bool = True
    flatten: bool = True

    def run(self, pair: Pair, metric: Metric | None, model: str | None) -> Alignment:
        model, chosen = model or "similarity", metric or Parzen(SAMPLES, SIGMA)
        sampled = chosen.pointwise and chosen.has_gradient
        if not sampled and replace(self, field=True, flatten=True) != Portal():
            raise InputError(
                f"portal: iterations, rate and seed have no effect on metric '{chosen}', which has no "
                "gradient from a sample of pixels"
            )
        samples = 2 * chosen.samples if isinstance(chosen, Parzen) else OTHER_SAMPLES
        full = Ascent(samples, self.iterations, self.rate, self.seed)
        brief = replace(full, iterations=self.iterations // 8 + 1)
        images = [without_surround(image) if self.field else image for image in (pair.fixed, pair.moving)]
        fixed, moving = map(flattened, images) if self.flatten else images
        inner = replace(pair, fixed=fixed, moving=moving)

        def ascend(start: Transform, shrink: float) -> Transform:
            return brief(inner, start, chosen, "rigid", shrink)

        climb = ascend if sampled else rough_climb(inner)
        current = given_start(pair, model) or search_start(inner, climb, rescale=False)
        steps = shrinks(inner, current, chosen, FINEST[current.ndim])
        for shrink in steps:
            ascent = full if shrink == steps[-1] else brief
            current = (ascent if sampled else optimise)(inner, current, chosen, model, shrink)
        return Alignment(current, model, judge_intensity(pair, current))
