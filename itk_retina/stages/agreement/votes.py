"""What each window says of a map: it matches, it should but does not, or it has nothing to say."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.features.vessels import blur
from itk_retina.images.resample import erode
from itk_retina.stages.vessels import WINDOWS

# A window's score is about 1 by chance. It agrees if its best is at least CLEAR, and within TIE of that
# near the map. It is silent if it scores under SILENT there. It matches elsewhere if a score of STRONG is
# MARGIN above any near the map.
SILENT, CLEAR, STRONG, TIE, MARGIN = 1.5, 2.5, 3.5, 0.3, 1.5
# A window shows a vessel if this fraction of it is ridge: one across a third of it.
VESSEL_FRACTION = 0.04
# It shows texture if this fraction of it has half of the image's mean contrast.
TEXTURE_FRACTION = 0.6
# An image shows hardly any vessels if under this fraction of its windows does.
HARDLY = 0.15


class Vote(IntEnum):
    AGREES = 0
    ORPHANS = 1  # both images show vessels there, and they do not match
    ELSEWHERE = 2  # it matches, but a few pixels away
    UNPARTNERED = 3  # one image shows a vessel, and the other only texture
    NOTHING = 4


# For each vote, the logarithm of how much more often a wrong map gets it than a right one.
VOTE_NATS = np.array([-2.5, 4.2, 1.3, 2.9, 1.2])


def cast(
    scores: Array, chosen: Mask, vessels: Sequence[Mask], details: Sequence[Array], inside: Mask
) -> tuple[Array, Mask]:
    """The votes of the `chosen` windows, and which of them show a vessel. The lists hold both images."""
    shown = [WINDOWS.cover(each)[chosen] > VESSEL_FRACTION for each in vessels]
    # A misplaced vessel may lie just outside its partner's window.
    nearby = [WINDOWS.cover(~erode(~each, WINDOWS.reach))[chosen] > 4 * VESSEL_FRACTION for each in vessels]
    either, both = shown[0] | shown[1], shown[0] & nearby[1] | shown[1] & nearby[0]
    first, second = (blur(np.abs(each), 2) > 0.5 for each in details)
    textured = WINDOWS.cover(inside & first & second)[chosen] > TEXTURE_FRACTION
    near, best = WINDOWS.peaks(scores)
    agrees, silent = (near > CLEAR) & (near > best - TIE), WINDOWS.at_rest(scores) < SILENT
    elsewhere = (best > STRONG) & (near < best - MARGIN)
    # Where texture matches strongly with hardly a vessel, as cones do, it stands in for them.
    if either.mean() < HARDLY and np.count_nonzero(agrees & (near > STRONG + 1)) > agrees.sum() / 2:
        both = textured
    cases = [agrees, both & (silent | elsewhere), elsewhere, either & textured & silent]
    return np.select(cases, list(Vote)[:-1], Vote.NOTHING), either
