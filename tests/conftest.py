import pytest

import itk_retina
from itk_retina import simulate


@pytest.fixture(scope="session")
def photograph():
    return simulate.photograph()


@pytest.fixture(scope="session")
def slo(photograph):
    return simulate.simulate_slo(photograph)


@pytest.fixture(scope="session")
def demo_result(photograph, slo):
    return itk_retina.register(photograph, slo.pixels)
