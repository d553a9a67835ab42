"""What both verdicts ask of their matched windows."""

import itertools

import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.images.geometry import apply_matrix
from itk_retina.stages.block_matching import Matches
from itk_retina.stages.overlap import View
from itk_retina.transforms.lattice import bounds, lattice, over_box
from itk_retina.verdict import Window

# Stripes and rings keep nearly all of their score, and a patch of vessels that mostly run one way about half.
MAX_SLACK = 0.7
# In a plain slope of lighting, rounding makes up less than this fraction of the change in brightness.
SLOPE_RIPPLE = 0.1
# A match along an edge, such as an aperture's, is as good when slid this far.
SLIDE_PX = 4
PIVOTS = 15
LOOSE = "The images match about as well when slid or turned, as stripes or rings do, so the map may be off."


def reported(view: View, matches: Matches, agrees: Mask, disagrees: Mask) -> tuple[Window, ...]:
    """The windows as a verdict lists them, in fixed pixels. A volume's are not listed."""
    if matches.windows.ndim != 2:
        return ()
    centres, width = apply_matrix(view.fixed.to_full, matches.centres), matches.windows.width * view.pixel
    return tuple(
        Window(x, y, width, correlation, True if yes else False if no else None)
        for (x, y), correlation, yes, no in zip(
            centres.tolist(), matches.correlations.tolist(), agrees, disagrees, strict=True
        )
    )


def slack(matches: Matches, scores: Array, agrees: Mask) -> float:
    """The fraction of the agreeing windows' score left after the translation or rotation they resist least.

    Stripes match as well when translated, and rings when rotated, so such windows do not hold a map in place.
    """
    centres, flat = matches.centres[agrees], scores[agrees]
    count, n = centres.shape
    if not count:
        return 0.0
    strides = (2 * matches.windows.reach + 1) ** np.arange(n)
    translations = lattice([np.arange(-SLIDE_PX, SLIDE_PX + 1.0)] * n)
    translations = translations[np.abs(np.linalg.norm(translations, axis=1) - SLIDE_PX) < 0.5]
    moves = [np.repeat((translations @ strides)[:, None], count, axis=1)]
    for plane in map(list, itertools.combinations(range(n), 2)):
        places = centres[:, plane]
        low, high = bounds(places)
        x, y = np.subtract(places.T[:, None], over_box(low, high, PIVOTS).T[..., None])
        x += (x == 0) & (y == 0)  # a window on the pivot moves too
        slide = SLIDE_PX / np.sqrt(x * x + y * y)
        moves.append(np.rint(x * slide) * strides[plane[1]] - np.rint(y * slide) * strides[plane[0]])
    # The shifts are symmetric about the middle one, so reversing them gives each move's opposite.
    both_ways, still = (flat + flat[:, ::-1]) / 2, flat.shape[1] // 2
    kept = both_ways.take(np.concatenate(moves).astype(np.intp) + still + flat.shape[1] * np.arange(count))
    return float(kept.sum(axis=1).max() / max(flat[:, still].sum(), 1))
