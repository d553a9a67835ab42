"""A starting map from the user's landmarks."""

from dataclasses import replace

import numpy as np

from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import similarity_through

# Points closer together than this many pixels say nothing of scale or rotation.
MIN_SPREAD_PX = 2.0


def through_landmarks(pair: Pair) -> Pair:
    """The pair with, as its start, the similarity in physical space that fits its landmarks best."""
    if pair.landmarks is None or min(np.ptp(half, axis=0).max() for half in pair.landmarks) < MIN_SPREAD_PX:
        return pair
    return replace(pair, start=similarity_through(pair, *pair.landmarks))
