"""Whether a freer map fits better than a plainer one by more than the luck of a few places."""

from functools import reduce

import numpy as np

from itk_retina.metrics.bins import bin_count
from itk_retina.metrics.histogram import NMI
from itk_retina.stages.objective import Objective, overlap_levels
from itk_retina.stages.pair import Pair
from itk_retina.transforms import Map

# Blocks along each axis, in 2D and 3D. Neighbouring pixels err together, so blocks are the samples.
BLOCKS = {2: 6, 3: 3}
# Standard errors by which the freer map must win.
SIGNIFICANT = 2.0
# Maps that differ by less than this many pixels of the level need no test.
SAME_PX = 1.0


def better_supported(pair: Pair, plain: Map, free: Map, shrink: float) -> Map:
    """`free`, unless its gain in NMI is within the jackknife's error over blocks of the overlap.

    Where two modalities draw an organ's border in different places, a stretch gains there and loses elsewhere.
    """
    levels = overlap_levels(pair, free, shrink)
    if levels is None:
        return plain
    objective = Objective(NMI(), *levels)
    mapped = [candidate(objective.points) for candidate in (plain, free)]
    counted = objective.counted(mapped[0]) & objective.counted(mapped[1])
    apart = np.linalg.norm(mapped[1] - mapped[0], axis=1)[counted]
    if counted.sum() < objective.counted(mapped[1]).sum() / 2 or not counted.any():
        return free
    if apart.mean() < SAME_PX * free.scale * Map(levels[0].to_full).scale:
        return free
    count = BLOCKS[free.ndim]
    along = np.ix_(*(np.arange(length) * count // length for length in objective.fixed.shape))
    blocks = reduce(lambda slow, fast: slow * count + fast, along).ravel()[counted]
    fixed, moving = (
        objective.fixed.ravel()[counted],
        [objective.seen(each).ravel()[counted] for each in mapped],
    )
    rests = [blocks != block for block in np.unique(blocks)]
    if len(rests) < 2:
        return free
    metric = NMI(bins=(max(bin_count(fixed), 2), max(bin_count(moving[1]), 2)))
    gains = [metric(fixed[rest], moving[1][rest]) - metric(fixed[rest], moving[0][rest]) for rest in rests]
    return free if np.mean(gains) > SIGNIFICANT * np.std(gains) * np.sqrt(len(gains) - 1) else plain
