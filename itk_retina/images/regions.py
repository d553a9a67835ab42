"""The connected regions of a mask or a label map."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from itk_retina._util.types import Array, Points

# An image whose value changes along its rows more often than this is a texture, with no regions to speak of.
MAX_RUNS = 500_000


@dataclass(frozen=True, eq=False)
class Regions:
    """Pixels of one value that touch, also by a corner.

    Attributes:
        index: for each pixel its region, counted from 1.
        values, areas: each region's value in every channel, and its count of pixels.
        centres: for each region, a pixel of it near its centroid, as x, y[, z].
    """

    index: Array
    values: Array
    areas: Array
    centres: Points

    @classmethod
    def of(cls, pixels: Array) -> Self | None:
        """Of pixels with a last axis for their channels; None for a texture.

        It joins runs along x, which takes the same time for any number of labels.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        shape, flat = pixels.shape[:-1], pixels.reshape(-1, pixels.shape[-1])
        begins = np.zeros(len(flat), bool)
        for channel in flat.T:
            begins[1:] |= channel[1:] != channel[:-1]
        if np.count_nonzero(begins) > MAX_RUNS:
            return None
        begins[:: shape[-1]] = True
        starts = np.flatnonzero(begins)
        lengths, firsts = np.diff(starts, append=len(flat)), np.column_stack(np.unravel_index(starts, shape))
        links = []
        # Of two runs that touch, one touches the other with its first pixel.
        for step in itertools.product((-1, 0, 1), repeat=len(shape)):
            if any(step[:-1]):
                beside = np.ravel_multi_index(tuple((firsts + step).T), shape, mode="clip")
                (alike,) = np.nonzero((flat[beside] == flat[starts]).all(axis=1))
                links.append([alike, np.searchsorted(starts, beside[alike], "right") - 1])
        ends = np.hstack(links)
        graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(len(starts),) * 2)
        region = connected_components(graph, directed=False)[1]
        middles = firsts[:, ::-1] + np.outer((lengths - 1) / 2, np.eye(len(shape))[0])
        areas = np.bincount(region, lengths)
        centroids = np.column_stack([np.bincount(region, lengths * along) / areas for along in middles.T])
        order = np.lexsort([np.linalg.norm(middles - centroids[region], axis=1), region])
        central = order[np.searchsorted(region[order], np.arange(len(areas)))]
        index = np.repeat((region + 1).astype(np.min_scalar_type(len(areas))), lengths).reshape(shape)
        return cls(index, flat[starts[central]], areas, middles[central])


def is_binary(pixels: Array) -> bool:
    """Whether they take at most two values, as a mask's do."""
    if len(np.unique(pixels.flat[:: pixels.size // 1000 + 1])) > 2:
        return False
    return bool(((pixels == pixels.min()) | (pixels == pixels.max())).all())
