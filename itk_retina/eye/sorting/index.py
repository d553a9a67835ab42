"""Approximate nearest neighbours among many descriptors: an inverted file (Sivic and Zisserman, 2003).

There are about as many cells as descriptors in each, so a query costs the root of their number.
"""

from collections.abc import Iterator

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array

# A query is compared with the descriptors of so many cells, those with the nearest centres.
PROBES = 6
# The centres are those of k-means, after so many steps on so many descriptors for each.
STEPS, SAMPLE_PER_CELL = 3, 24
# The rows of one product of matrices, which bounds its memory.
BLOCK = 1024


class Index:
    """Of descriptors of one length. Their similarity to a query is the dot product."""

    def __init__(self, descriptors: Array) -> None:
        self.descriptors = descriptors
        self._centres = _k_means(descriptors, int(np.sqrt(len(descriptors))))
        self._members = dict(_by_cell(_nearest_cells(descriptors, self._centres, 1)))

    def nearest(self, queries: Array, count: int, own: Array, kinds: Array) -> tuple[Array, Array]:
        """For each query, the rows of the most similar descriptors and their similarities, best first.

        A descriptor is passed over if its entry in `kinds` is the query's in `own`. Where too few are left,
        the similarity is minus infinity.
        """
        cells = _nearest_cells(queries, self._centres, PROBES)
        rows = np.zeros((cells.size, count), np.int32)
        found = np.full(rows.shape, -np.inf, np.float32)

        def search(task: tuple[Array, Array]) -> None:
            members, probes = task
            held, their_kinds = self.descriptors[members].astype(np.float32), kinds[members]
            for some in _blocks(probes):
                asking = some // cells.shape[1]
                similarities = queries[asking] @ held.T
                np.copyto(similarities, -np.inf, where=own[asking, None] == their_kinds)
                best, found[some] = _largest(similarities, count)
                rows[some] = members[best]

        side_by_side(
            search, [(self._members[cell], at) for cell, at in _by_cell(cells) if cell in self._members]
        )
        best, similarities = _largest(found.reshape(len(queries), -1), count)
        return np.take_along_axis(rows.reshape(len(queries), -1), best, axis=1), similarities


def _k_means(descriptors: Array, count: int) -> Array:
    """Spherical: the centres have unit length."""
    chosen = np.random.default_rng(0).permutation(len(descriptors))[: count * SAMPLE_PER_CELL]
    sample = descriptors[chosen].astype(np.float32)
    centres = sample[:count].copy()
    for _ in range(STEPS):
        for cell, members in _by_cell(_nearest_cells(sample, centres, 1)):
            centres[cell] = sample[members].sum(axis=0)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
    return centres


def _nearest_cells(vectors: Array, centres: Array, count: int) -> Array:
    count = min(count, len(centres))
    return np.vstack([_largest(some.astype(np.float32) @ centres.T, count)[0] for some in _blocks(vectors)])


def _by_cell(cells: Array) -> Iterator[tuple[int, Array]]:
    """Each cell that occurs, with its places in the flattened array."""
    order = np.argsort(cells, axis=None, kind="stable")
    names, starts = np.unique(cells.ravel()[order], return_index=True)
    return zip(names.tolist(), np.split(order, starts[1:]), strict=True)


def _blocks(rows: Array) -> list[Array]:
    return [rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK)]


def _largest(values: Array, count: int) -> tuple[Array, Array]:
    """The columns and values of each row's few largest, which it strikes out. Quicker than a partition."""
    rows, columns, found = np.arange(len(values)), [], []
    for _ in range(count):
        columns.append(values.argmax(axis=1))
        found.append(values[rows, columns[-1]])
        values[rows, columns[-1]] = -np.inf
    return np.column_stack(columns), np.column_stack(found)
