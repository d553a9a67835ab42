import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from itk_retina.stages.refine.regression import Addition, Observations, Regression, Term
from itk_retina.transforms import BSpline


@pytest.mark.parametrize("seed", range(3))
def test_the_posterior_and_the_bayes_factor_are_those_of_a_gaussian_process(seed):
    random = np.random.default_rng(seed)
    points, roots = random.uniform(0, 1, (30, 2)), random.normal(size=(30, 2, 2))
    hessian, targets = roots @ roots.transpose(0, 2, 1) + np.eye(2), points + random.normal(size=(30, 2))
    seen = Observations(points, points, np.einsum("nij,nj->ni", hessian, targets - points), hessian)
    spline = BSpline.over(np.zeros(2), np.ones(2), 0.5)
    term = Term(spline, random.normal(size=(len(spline.coefficients), 7)))
    addition = Addition(Regression.of(seen, np.eye(3), ()), term)
    fit = addition.at(1.7)

    # Rasmussen and Williams, 2.23, 2.24 and 2.30, with a very wide prior for the affine part.
    linear, modes = np.column_stack([points, np.ones(30)]), 1.7 * term.design(points)
    plain, noise = np.kron(1e6 * linear @ linear.T, np.eye(2)), block_diag(*np.linalg.inv(hessian))
    kernel = plain + np.kron(modes @ modes.T, np.eye(2))
    gain = np.linalg.solve(kernel + noise, kernel).T
    covariance = (gain @ noise).reshape(30, 2, 30, 2)[np.arange(30), :, np.arange(30)]
    with_term, without = (
        multivariate_normal(cov=each + noise).logpdf(targets.ravel()) for each in (kernel, plain)
    )
    np.testing.assert_allclose(fit.map(fit.parameters)(points).ravel(), gain @ targets.ravel(), atol=1e-4)
    np.testing.assert_allclose(fit.covariances_at(points), covariance, atol=1e-4)
    assert addition.log_bayes_factor(1.7) == pytest.approx(with_term - without, abs=1e-3)
