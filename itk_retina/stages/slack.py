"""Whether matching windows hold a map in place. Stripes match as well when slid, and rings when turned."""

import itertools

import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.transforms.maps import lattice

# Stripes and rings keep nearly all of their score, and a patch of vessels that mostly run one way about half.
MAX_SLACK = 0.7
# In a plain slope of lighting, rounding makes up less than this share of the change in brightness.
SLOPE_RIPPLE = 0.1
# A match along an edge, such as an aperture's, is as good when slid this far.
SLIDE_PX = 4
PIVOTS = 15
LOOSE = "The images match about as well when slid or turned, as stripes or rings do, so the map may be off."


def slack(centres: Points, scores: Array) -> float:
    """The share of the windows' score that is left after the slide or turn which they resist least.

    `scores` holds each window's score over a square or cube of shifts, with no shift in its middle.
    """
    count, n = centres.shape
    if not count:
        return 0.0
    ways = lattice([np.arange(-SLIDE_PX, SLIDE_PX + 1.0)] * n)
    ways = ways[np.abs(np.linalg.norm(ways, axis=1) - SLIDE_PX) < 0.5]
    moves = [np.repeat(ways[:, None], count, axis=1)]
    for plane in map(list, itertools.combinations(range(n), 2)):
        places = centres[:, plane]
        pivots = lattice(list(np.linspace(places.min(axis=0), places.max(axis=0), PIVOTS).T))
        angles = np.angle((places - pivots[:, None]) @ [1, 1j])
        turns = np.zeros((*angles.shape, n))
        turns[..., plane] = SLIDE_PX * np.stack([-np.sin(angles), np.cos(angles)], axis=-1)
        moves.append(np.round(turns))
    steps = (np.concatenate(moves) @ scores.shape[1] ** np.arange(n)).astype(int)
    flat, rows = scores.reshape(count, -1), np.arange(count)
    still = flat.shape[1] // 2
    kept = (flat[rows, still + steps] + flat[rows, still - steps]).sum(axis=1) / 2
    return float(kept.max() / max(flat[:, still].sum(), 1))
