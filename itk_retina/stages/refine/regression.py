"""Bayesian linear regression of a 2D map on local likelihoods: mean, covariance and marginal likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms import Displacement, Map


@dataclass(frozen=True, eq=False)
class Term:
    """A displacement with a Gaussian prior: its coefficients are `modes` times standard normal numbers."""

    displacement: Displacement
    modes: Array

    def design(self, points: Points) -> Array:
        return self.displacement.basis(points) @ self.modes


@dataclass(frozen=True, eq=False)
class Observations:
    """The log-likelihood that each of the fixed `points` maps to `at` + d: g . d - d . H d / 2."""

    points: Points
    at: Points
    gradient: Array
    hessian: Array

    def gram(self, first: Array, second: Array) -> Array:
        """The normal matrix between two designs. Each column stands for two parameters: x, then y."""
        xx, xy, yy = self.hessian[:, 0, 0], self.hessian[:, 0, 1], self.hessian[:, 1, 1]
        # The curvatures along x, y and their sum are not negative, as `_product` needs, and give the rest.
        along_x, along_y, along_sum = (_product(first, each, second) for each in (xx, yy, xx + 2 * xy + yy))
        gram = np.empty((first.shape[1], 2, second.shape[1], 2))
        gram[:, 0, :, 0], gram[:, 1, :, 1] = along_x, along_y
        gram[:, 0, :, 1] = gram[:, 1, :, 0] = (along_sum - along_x - along_y) / 2
        return gram.reshape(2 * first.shape[1], 2 * second.shape[1])

    def gradient_at(self, places: Points) -> Array:
        return self.gradient + times(self.hessian, self.at - places)


@dataclass(frozen=True, eq=False)
class Regression:
    """An affine map with a flat prior, in the coordinates that `frame` gives, plus some `terms`.

    `design` has a row for each observation.
    """

    seen: Observations
    frame: Array
    terms: tuple[Term, ...]
    design: Array

    @classmethod
    def of(cls, seen: Observations, frame: Array, terms: tuple[Term, ...]) -> Self:
        return cls(seen, frame, terms, _design(seen.points, frame, terms))

    def given(self, seen: Observations) -> "Regression":
        """The same model for other likelihoods at the same points."""
        other = replace(self, seen=seen)
        if seen.hessian is self.seen.hessian:
            vars(other).update(normal=self.normal, covariance=self.covariance)
        return other

    @cached_property
    def normal(self) -> Array:
        """The inverse of the parameters' covariance."""
        return self.seen.gram(self.design, self.design) + np.diag(np.arange(2 * self.design.shape[1]) >= 6)

    @cached_property
    def covariance(self) -> Array:
        """Of the parameters. It serves every step, which makes it cheaper than solving."""
        return np.linalg.inv(self.normal)

    @cached_property
    def parameters(self) -> Array:
        """The posterior mean, with a column for x and one for y."""
        right = self.design.T @ self.seen.gradient_at(np.zeros(2))
        return (self.covariance @ right.ravel()).reshape(-1, 2)

    def map(self, parameters: Array) -> Map:
        amounts = np.split(parameters, np.cumsum([3] + [term.modes.shape[1] for term in self.terms]))
        displacements = (
            term.displacement.with_coefficients(term.modes @ amount)
            for term, amount in zip(self.terms, amounts[1:], strict=False)
        )
        return Map(np.vstack([amounts[0].T, [0, 0, 1]]) @ self.frame, tuple(displacements))

    def covariances_at(self, points: Points) -> Array:
        """Of the place that each point maps to, as 2 x 2 matrices."""
        design, covariance = _design(points, self.frame, self.terms), self.covariance
        xx, xy, yy = (
            np.einsum("nk,nk->n", design @ np.ascontiguousarray(covariance[i::2, j::2]), design)
            for i, j in ((0, 0), (0, 1), (1, 1))
        )
        return np.stack([xx, xy, xy, yy], axis=-1).reshape(-1, 2, 2)


class Addition:
    """One more term for a regression, at any scale of its prior."""

    def __init__(self, fit: Regression, term: Term) -> None:
        self.fit, self.term, self._design = fit, term, term.design(fit.seen.points)
        self._cross, self._own = (fit.seen.gram(each, self._design) for each in (fit.design, self._design))
        # The Schur complement: what the term can do that the others cannot.
        self._normal = self._own - self._cross.T @ np.linalg.solve(fit.normal, self._cross)
        self._right = (self._design.T @ fit.seen.gradient_at(fit.design @ fit.parameters)).ravel()

    def log_bayes_factor(self, scale: float) -> float:
        """By how many nats the term raises the marginal likelihood."""
        # The last row of the bordered matrix's Cholesky factor is the whitened right-hand side.
        bordered = np.eye(len(self._right) + 1)
        bordered[:-1, :-1] += scale**2 * self._normal
        bordered[-1] += np.append(scale * self._right, scale**2 * self._right @ self._right)
        lower = np.linalg.cholesky(bordered)
        return float(lower[-1, :-1] @ lower[-1, :-1] / 2 - np.log(np.diag(lower)[:-1]).sum())

    def at(self, scale: float) -> Regression:
        """The regression with the term in it."""
        fit, cross = self.fit, scale * self._cross
        normal = np.block([[fit.normal, cross], [cross.T, scale**2 * self._own + np.eye(len(self._own))]])
        terms = (*fit.terms, replace(self.term, modes=scale * self.term.modes))
        larger = Regression(fit.seen, fit.frame, terms, np.hstack([fit.design, scale * self._design]))
        vars(larger)["normal"] = normal
        return larger


def _design(points: Points, frame: Array, terms: tuple[Term, ...]) -> Array:
    linear = [apply_matrix(frame, points), np.ones((len(points), 1))]
    return np.hstack(linear + [term.design(points) for term in terms])


def _product(first: Array, weights: Array, second: Array) -> Array:
    """The first, transposed, times the weighted second. A matrix times its own transpose costs half."""
    if first is not second:
        return (first * weights[:, None]).T @ second
    scaled = first * np.sqrt(np.maximum(weights, 0))[:, None]
    return scaled.T @ scaled


def times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("nij,nj->ni", matrices, vectors)
