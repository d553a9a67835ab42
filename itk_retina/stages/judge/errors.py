"""The error of any retinal map: its distance from the best supported map, plus that one's own."""

from collections.abc import Iterable

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.error_field import ErrorField
from itk_retina.stages.agreement.regions import Region
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.refine.feature_mi import FINE_SIZE, Refined
from itk_retina.stages.refine.priors import with_possible_bend
from itk_retina.transforms import RowMotion
from itk_retina.transforms.lattice import over_box
from itk_retina.transforms.map import last_displacement

# Nodes across the overlap; more where rows move, since a jump is narrow.
NODES, ROW_NODES = 24, 56
# What the model leaves out, such as a vessel that looks different in two modalities, widens the error by this
# factor. `benchmarks/calibration.py` fits it.
INFLATION = 1.8
# The 95% points of chi-squared with one and with two degrees of freedom.
CHI_SQUARED = 3.84, 5.99


def error_field(overlap: Overlap, best: Refined, wrong: Iterable[Region]) -> ErrorField:
    """Of the overlap's map. It is unbounded in the `wrong` regions, and away from the overlap."""
    assert best.fit is not None
    step = overlap.extent / (ROW_NODES if last_displacement(best.map, RowMotion) else NODES)
    low, high = overlap.low - step, overlap.high + step
    counts = np.ceil((high - low) / step).astype(int) + 1
    nodes = over_box(low, high, counts)
    places, pair = overlap.map(nodes), overlap.pair
    both = pair.in_both(nodes, places).reshape(counts[::-1])
    known = cv2.dilate(both.view(np.uint8), np.ones((5, 5), np.uint8)).ravel().view(np.bool_)
    for region in wrong:
        known &= ~region.contains(nodes)
    least, most = np.linalg.eigvalsh(with_possible_bend(overlap, best.fit).covariances_at(nodes[known])).T
    # Exact for a circle and for a line, and a little over in between.
    spread = INFLATION * np.sqrt(CHI_SQUARED[0] * most + (CHI_SQUARED[1] - CHI_SQUARED[0]) * least)
    spread = np.hypot(np.hypot(spread, best.unmodelled_px), _seam_errors(overlap, best, nodes[known]))
    radii = np.full(len(nodes), np.inf)
    radii[known] = spread
    if best.map is not overlap.map:
        radii[known] += np.linalg.norm(places[known] - best.map(nodes[known]), axis=1)
    return ErrorField(low, high, radii.reshape(counts[::-1]))


def on_seam(overlap: Overlap, best: Refined, points: Points) -> Mask:
    """Which points lie so near a jump that the field's nodes carry its error to them."""
    step, pixel = overlap.extent / ROW_NODES, overlap.shrink(FINE_SIZE) * best.map.scale
    around = over_box(np.full(2, -step), np.full(2, step), 2)
    return np.max([_seam_errors(overlap, best, points + offset) for offset in around], axis=0) > pixel


def _seam_errors(overlap: Overlap, best: Refined, points: Points) -> Array:
    """Where rows jump is known only to a few rows, so about a jump the error is as large as the jump."""
    rows = last_displacement(best.map, RowMotion)
    if rows is None:
        return np.zeros(len(points))
    step = rows.frame[1, :2] / np.linalg.norm(rows.frame[1, :2]) * overlap.extent / ROW_NODES
    places = np.array([rows(points + count * step) for count in np.arange(-1.5, 2, 0.5)])
    kinks = np.linalg.norm(places[:-4] - 2 * places[2:-2] + places[4:], axis=2).max(axis=0)
    # A kink of under a pixel of the grid is mostly followed.
    return kinks**2 / (kinks / INFLATION + overlap.shrink(FINE_SIZE) * best.map.scale)
