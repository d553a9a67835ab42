import numpy as np
import pytest

from itk_retina.metrics.covariance.joint import JointGaussian
from itk_retina.metrics.covariance.neighbourhoods import Neighbourhoods


@pytest.mark.parametrize(("step", "single", "tolerance"), [(1, False, 1e-9), (2, True, 1e-3)])
def test_the_information_and_the_variates_are_the_textbooks(step, single, tolerance):
    random = np.random.default_rng(0)
    fixed = random.normal(size=(3, 60, 70)).astype(np.float32)
    moving = (np.tensordot(random.normal(size=(3, 3)), fixed, 1) + random.normal(size=fixed.shape)).astype(
        np.float32
    )
    valid = random.random((60, 70)) < 0.8
    joint = JointGaussian(Neighbourhoods([*fixed, *moving], valid, 0, step, single))
    taken = valid[::step, ::step]
    covariance = np.cov(np.concatenate([fixed, moving])[:, ::step, ::step][:, taken], bias=True)
    determinants = [np.linalg.det(block) for block in (covariance[:3, :3], covariance[3:, 3:], covariance)]
    assert joint.information == pytest.approx(
        np.log(determinants[0] * determinants[1] / determinants[2]) / 2, abs=tolerance
    )
    mixed = map(np.tensordot, joint.mixes(np.ones(3)), (fixed, moving), (1, 1))
    for variates in (joint.variates(np.ones(3)), mixed):
        first, second = (each[:, ::step, ::step][:, taken] for each in variates)
        expected = np.diag(joint.canonical.correlations)
        np.testing.assert_allclose(
            np.cov(first, second, bias=True),
            np.block([[np.eye(3), expected], [expected, np.eye(3)]]),
            atol=1e-3,
        )
