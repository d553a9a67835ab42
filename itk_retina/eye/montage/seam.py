"""Where a new field takes over from the montage so far: a minimum cut through plain retina.

After Kwatra et al., "Graphcut textures", 2003. The cost is that of the structure which is cut, and not only
of the difference, so that a seam avoids a vessel even where both sides agree on it.
"""

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.eye.montage.field import local_mean
from itk_retina.images.resample import resize

# The blurs, in working pixels, between which vessels lie.
FINE, BROAD = 0.8, 4.0
# A step through plain retina costs 1. These are the most that it costs more on a vessel, at the very edge of
# a field, and where the two differ, as under flare or a shadow.
ON_VESSEL, ON_RIM, ON_DIFFERENCE = 40.0, 15.0, 20.0
# Plain retina has this many times the median relief, and logarithms that differ by this cost one more.
PLAIN, DIFFERENT = 2.0, 0.04
# The new field must take what it shows better by this fraction of its best.
BETTER = 0.6
# Beyond that it may take at least and at most this fraction of its width: a sliver stays a sliver.
MIN_REACH, MAX_REACH = 0.08, 0.3
# The cut adds 1 to the cost of every step, also outside the montage, where a seam should be free.
_UNIT = 100.0


def relief(logs: Array, known: Mask) -> Array:
    """Vessels and other fine structure."""
    return (local_mean(logs, known, FINE) - local_mean(logs, known, BROAD)) * known


def cost_of(reliefs: Array, difference: Array, off_rims: Array, both: Mask) -> Array:
    """Of a step through each cell, from the two `reliefs` and the `difference` on a finer grid."""
    size = both.shape[::-1]
    strongest = np.abs(reliefs).max(axis=0)
    # Widened, so that a seam clears a vessel by more than a map's error.
    strongest = resize(cv2.dilate(strongest, np.ones((3, 3), np.uint8)), size)
    vessels = (strongest / (PLAIN * np.quantile(strongest[both], 0.25) + 1e-4)) ** 3
    differences = (local_mean(resize(difference, size), both, 1) / DIFFERENT) ** 2
    cost = 1 + np.minimum(vessels, ON_VESSEL) + np.minimum(differences, ON_DIFFERENCE)
    return cost + ON_RIM * (1 - off_rims) ** 2


def taken(cost: Array, old: Mask, new: Mask, advantage: Array) -> Mask:
    """The cells that go to the new field. Its `advantage` over the old runs up to 1."""
    must = new & (~old | (advantage > BETTER))
    width = max(must.shape)
    thickness = float(distance_to(~must).max(initial=0, where=must))
    may = distance_to(must) <= min(MIN_REACH * width + thickness, MAX_REACH * width)
    free = old & new & ~must & may & (advantage > -BETTER)
    if not free.any():
        return must
    # OpenCV cuts where two pictures differ least, so the cost is given as their squared difference.
    pictures = np.zeros((2, *cost.shape, 3), np.float32)
    pictures[0, ..., 0] = np.sqrt(_UNIT * cost * (old | new))
    masks = [side.view(np.uint8) * np.uint8(255) for side in (old & ~must, must | free)]
    finder = cv2.detail.GraphCutSeamFinder("COST_COLOR", 1e7, 0)
    return finder.find(list(pictures), [(0, 0)] * 2, masks)[1].get() > 0


def distance_to(cells: Mask) -> Array:
    return np.minimum(cv2.distanceTransform((~cells).view(np.uint8), cv2.DIST_L2, 3), sum(cells.shape))
