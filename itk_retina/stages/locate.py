"""Where one retinal image lies on the other: the global search, and the choice between its candidates."""

import numpy as np

from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.search import Range, search
from itk_retina.stages.windows import capture
from itk_retina.transforms import Map


def locate(pair: Pair) -> Map:
    """An affine map within about a hundredth of the overlap's width of the best alignment."""
    scales = (pair.scale * 0.95, pair.scale * 1.05) if pair.scale else None
    starts = (
        [pair.start]
        if pair.start
        else [Map(c.matrix) for c in search(pair, Range(np.eye(2), scales, pair.rotation), 56, 3)]
    )
    found = [capture(overlap, 160, "affine") for start in starts if (overlap := Overlap.of(pair, start))]
    return max(found, key=lambda item: item[1])[0] if found else Map.identity()
