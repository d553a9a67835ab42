"""What both verdicts ask of their matched windows."""

import itertools

import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.images.geometry import apply_matrix
from itk_retina.stages.block_matching import Matches
from itk_retina.stages.overlap import View
from itk_retina.transforms.lattice import lattice, over_box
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
    translations = lattice([np.arange(-SLIDE_PX, SLIDE_PX + 1.0)] * n)
    translations = translations[np.abs(np.linalg.norm(translations, axis=1) - SLIDE_PX) < 0.5]
    moves = [np.repeat(translations[:, None], count, axis=1)]
    for plane in map(list, itertools.combinations(range(n), 2)):
        places = centres[:, plane]
        pivots = over_box(places.min(axis=0), places.max(axis=0), PIVOTS)
        angles = np.angle((places - pivots[:, None]) @ [1, 1j])
        rotations = np.zeros((*angles.shape, n))
        rotations[..., plane] = SLIDE_PX * np.stack([-np.sin(angles), np.cos(angles)], axis=-1)
        moves.append(np.round(rotations))
    steps = (np.concatenate(moves) @ (2 * matches.windows.reach + 1) ** np.arange(n)).astype(int)
    rows, still = np.arange(count), flat.shape[1] // 2
    kept = (flat[rows, still + steps] + flat[rows, still - steps]).sum(axis=1) / 2
    return float(kept.max() / max(flat[:, still].sum(), 1))
