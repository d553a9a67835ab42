"""Mutual information of two Gaussian vectors, through their canonical correlations."""

from dataclasses import dataclass

import numpy as np

from itk_retina.arrays import Array

# Directions with less than this share of the largest variance hold only rounding error.
RANK_TOLERANCE = 1e-12
# Keeps the information of identical images finite.
MAX_SQUARED_CORRELATION = 1 - 1e-10
# The least share of a variable's variance that the others may leave unexplained for determinants to be used.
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


def information(covariance: Array, fixed_count: int) -> float:
    """As `canonical(...).information`, but by quicker determinants unless the matrix is nearly singular."""
    n = fixed_count
    try:
        both, moving = (np.diag(np.linalg.cholesky(block)) for block in (covariance, covariance[n:, n:]))
    except np.linalg.LinAlgError:
        return canonical(covariance, n).information
    if (both**2 < _WELL_POSED * np.diag(covariance)).any():
        return canonical(covariance, n).information
    # The first n pivots of the joint matrix are those of the fixed block, and cancel.
    return max(float(np.log(moving / both[n:]).sum()), 0.0)


def whitener(covariance: Array) -> Array:
    """Rows that mix the variables into uncorrelated ones of unit variance, as many as the rank."""
    deviations = np.sqrt(np.maximum(np.diag(covariance), 0), dtype=np.float64)
    deviations[deviations == 0] = 1
    variances, directions = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    keep = variances > RANK_TOLERANCE * max(variances[-1], 1)
    return (directions[:, keep] / np.sqrt(variances[keep])).T / deviations
