"""Mutual information of two Gaussian vectors, through their canonical correlations."""

from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array

# Directions with less than this fraction of the largest variance hold only rounding error.
RANK_TOLERANCE = 1e-12
# Keeps the information of identical images finite.
MAX_SQUARED_CORRELATION = 1 - 1e-10
# The least fraction of a variable's variance that the others may leave unexplained for determinants to be
# used.
_WELL_POSED = 1e-9


@dataclass(frozen=True, eq=False)
class Canonical:
    """Mixes of the fixed and of the moving variables, a row each: unit variance, best correlated first."""

    correlations: Array
    fixed_weights: Array
    moving_weights: Array

    @property
    def information(self) -> float:
        """H(fixed) + H(moving) - H(both) in nats, which is -1/2 sum log(1 - rho^2)."""
        return float(-0.5 * np.log1p(-(self.correlations**2)).sum())


def canonical(covariance: Array, fixed_count: int) -> Canonical:
    """Analyse a joint covariance matrix whose first `fixed_count` variables are the fixed image's."""
    n = fixed_count
    fixed, moving = whitener(covariance[:n, :n]), whitener(covariance[n:, n:])
    u, correlations, vt = np.linalg.svd(fixed @ covariance[:n, n:] @ moving.T, full_matrices=False)
    return Canonical(np.minimum(correlations, np.sqrt(MAX_SQUARED_CORRELATION)), u.T @ fixed, vt @ moving)


def moments_of(sums: Array, products: Array, count: int) -> tuple[Array, Array]:
    """The mean and the covariance matrix, from the sums of `count` vectors and of their outer products."""
    mean = np.divide(sums, max(count, 1), dtype=np.float64)
    return mean, products / max(count, 1) - np.outer(mean, mean)


def information(covariance: Array, fixed_count: int) -> float:
    """As `canonical(...).information`, but by quicker determinants unless the matrix is nearly singular."""
    n = fixed_count
    both, moving = (_pivots(block[None])[0] for block in (covariance, covariance[n:, n:]))
    if not (both**2 >= _WELL_POSED * np.diag(covariance)).all() or np.isnan(moving).any():
        return canonical(covariance, n).information
    # The first n pivots of the joint matrix are those of the fixed block, and cancel.
    return max(float(np.log(moving / both[n:]).sum()), 0.0)


def gaussian_entropies(covariances: Array) -> Array:
    """1/2 log det of each matrix: its entropy, less a constant. NaN for one that is not positive definite."""
    return np.log(_pivots(covariances)).sum(axis=1)


def information_with_whitened(own: Array, own_entropies: Array, cross: Array) -> Array:
    """`information` of many matrices [[B, C], [C^T, I]], as 1/2 log det B - 1/2 log det (B - C C^T)."""
    values = own_entropies - gaussian_entropies(own - cross @ cross.transpose(0, 2, 1).copy())
    for i in np.flatnonzero(np.isnan(values)):
        joint = np.block([[own[i], cross[i]], [cross[i].T, np.eye(cross.shape[2])]])
        values[i] = canonical(joint, len(own[i])).information
    return values


def information_weights(correlations: Array) -> Array:
    """The information moves like the squared difference of each pair of variates, with these weights."""
    return correlations / (1 - correlations**2)


def whitener(covariance: Array) -> Array:
    """Rows that mix the variables into uncorrelated ones of unit variance, as many as the rank."""
    deviations = np.sqrt(np.maximum(np.diag(covariance), 0), dtype=np.float64)
    deviations[deviations == 0] = 1
    variances, directions = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    keep = variances > RANK_TOLERANCE * max(variances[-1], 1)
    return (directions[:, keep] / np.sqrt(variances[keep])).T / deviations


def _pivots(matrices: Array) -> Array:
    """The diagonal of each Cholesky factor, or NaN."""
    try:
        return np.linalg.cholesky(matrices).diagonal(axis1=1, axis2=2)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full(matrices.shape[:2], np.nan)
        return np.concatenate([_pivots(half) for half in np.array_split(matrices, 2)])
