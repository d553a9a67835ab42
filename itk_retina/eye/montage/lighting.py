"""Exposure, colour and vignetting, from how the fields differ where they overlap.

A field's logarithm is the retina's plus a smooth lighting. The retina cancels in the difference of two
fields, so no anatomy enters the fit, and none can be flattened by it.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array
from itk_retina.eye.montage.field import Field, off_rim

# The prior standard deviations of a field's own terms: 1, x, y, x^2, xy, y^2 and r^4, with r = 1 at its edge.
OWN = (100.0, 0.08, 0.08, 0.05, 0.05, 0.05, 0.03)
# And of r^2 and r^4 in the vignetting that the fields of one size share, as those of one camera do.
SHARED = (0.3, 0.15)
# Colour varies across a field by this fraction of what brightness does.
COLOUR = 0.3
# The model's misfit, and the fraction of an overlap's samples at which that is independent.
MISFIT, INDEPENDENT = 0.03, 0.045
# Rounds of reweighting, which discount flare, shadows and lesions that have changed.
ROUNDS = 3
# Beyond the overlaps the terms are extrapolated, so the logarithm is kept this near to the exposure's.
MAX_SHADING = 0.9
# Up to this many unknowns, a dense solution takes less time than loading SciPy, and little memory.
DENSE = 500


@dataclass(frozen=True, eq=False)
class Lighting:
    """That of a `field`, as `coefficients` with a row for each term and a column for each channel."""

    field: Field
    coefficients: Array

    def at(self, points: Array) -> Array:
        """Its logarithm at points of the canvas."""
        shading = _terms(self.field, points)[..., 1:] @ self.coefficients[1:]
        return self.coefficients[0] + np.clip(shading, -MAX_SHADING, MAX_SHADING)


def lightings(fields: Sequence[Field]) -> list[Lighting]:
    """Of one modality's fields, by robust least squares. The first one's middle stays as it is."""
    sizes = sorted({field.shown.size for field in fields})
    own = len(OWN) * len(fields)
    unknowns = {
        field: np.append(
            len(OWN) * count + np.arange(len(OWN)),
            own + len(SHARED) * sizes.index(field.shown.size) + np.arange(len(SHARED)),
        )
        for count, field in enumerate(fields)
    }
    spreads = np.concatenate([np.tile(OWN, len(fields)), np.tile(SHARED, len(sizes))])
    spreads[0] = 1e-4
    colour_spreads = np.where(spreads == OWN[0], spreads, COLOUR * spreads)
    channels = max(field.channels for field in fields) if fields[0].is_colour else 1
    solution = np.zeros((len(spreads), channels))
    for done in range(ROUNDS if len(fields) > 1 else 0):
        blocks, right = [], np.zeros_like(solution)
        for pair, design, differences, depths in _overlaps(fields, channels):
            used = np.concatenate([unknowns[field] for field in pair])
            misfits = differences - design @ solution[used]
            weights = _weights(misfits if done else misfits - np.median(misfits, axis=0), depths)
            weighted = design.T * (weights * INDEPENDENT / MISFIT**2)
            blocks.append((used, weighted @ design))
            np.add.at(right, used, weighted @ differences)
        brightness = right.mean(axis=1, keepdims=True)
        solution = _solved(blocks, spreads, brightness) + _solved(blocks, colour_spreads, right - brightness)
    return [Lighting(field, solution[unknowns[field]].astype(np.float32)) for field in fields]


def _weights(misfits: Array, depths: Array) -> Array:
    """Cauchy's, and stricter where the field that is nearer to its rim is too bright, as flare makes it."""
    sizes = np.abs(misfits).mean(axis=1) / (2 * MISFIT)
    flared = misfits.mean(axis=1) * (depths[1] - depths[0]) > 0
    return off_rim(depths.min(axis=0)) / (1 + sizes**2) ** (1 + 2 * flared)


def _terms(field: Field, points: Array) -> Array:
    """Its own and then the shared, along a last axis."""
    middle, radius = field.box.mean(axis=0).tolist(), field.width / 2
    x, y = ((points[axis] - middle[axis]) / radius for axis in range(2))
    r2 = x * x + y * y
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y, r2 * r2, r2, r2 * r2], axis=-1)


def _overlaps(
    fields: Sequence[Field], channels: int
) -> Iterator[tuple[Sequence[Field], Array, Array, Array]]:
    """For two fields at a time: the design matrix, the differences of their logarithms, and both depths."""
    for pair in itertools.combinations(fields, 2):
        if pair[0].meets(pair[1].box):
            points = min(pair, key=lambda field: field.width).points[:, ::3, ::3]
            first, second = (field.at(field.thumbnail.astype(np.float32), points) for field in pair)
            # A thumbnail's outermost pixels take in some of the surround.
            depths = np.array([first[..., -1], second[..., -1]]) - 0.03
            if not (both := depths.min(axis=0) > 0).any():
                continue
            design = np.hstack([_terms(pair[0], points[:, both]), -_terms(pair[1], points[:, both])])
            differences = first[both, :channels] - second[both, :channels]
            yield pair, design.astype(np.float64), differences, depths[:, both]


def _solved(blocks: Sequence[tuple[Array, Array]], spreads: Array, right: Array) -> Array:
    """The normal equations: a sum of blocks, each over some of the unknowns, and the priors."""
    every = np.arange(len(spreads))
    rows = np.concatenate([every, *(np.repeat(used, len(used)) for used, _ in blocks)])
    columns = np.concatenate([every, *(np.tile(used, len(used)) for used, _ in blocks)])
    values = np.concatenate([spreads**-2, *(block.ravel() for _, block in blocks)])
    if len(spreads) <= DENSE:
        matrix = np.zeros((len(spreads),) * 2)
        np.add.at(matrix, (rows, columns), values)
        return np.linalg.solve(matrix, right)
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    return splu(csc_array((values, (rows, columns)))).solve(right)
