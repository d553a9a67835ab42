"""Every metric works with every method that optimises one."""

import cv2
import numpy as np
import pytest

import itk_retina
from itk_retina import metrics

SHIFT = (3, -2)


def closeness(fixed, moving, mask):
    return -np.abs(fixed - moving)[mask].mean()


@pytest.fixture(scope="module")
def images(photograph):
    grey = cv2.resize(photograph[400:1000, 250:850, 1], (100, 100), interpolation=cv2.INTER_AREA)
    return grey[6:86, 10:90].copy(), grey[8:88, 7:87].copy()


@pytest.mark.parametrize(
    "options",
    [{"method": "intensity"}, {"method": "portal"}, {"method": "thesis", "scale": 1, "rotations": 1}],
)
@pytest.mark.parametrize("name", [*metrics.METRICS, "mi:density=partial_volume", "mi:density=np_windows"])
def test_the_metric_finds_a_shift(images, name, options):
    special = {
        "function": closeness,
        "weighted": "weighted:metrics=mi+ncc",
        "parzen": "parzen:samples=200",
        metrics.PriorMI.name: metrics.PriorMI(metrics.Prior.learn([(images[0], images[0])])),
    }
    result = itk_retina.register(*images, metric=special.get(name, name), transform="rigid", **options)
    points = np.array([[20.0, 20], [60, 60]])
    assert result.fixed_to_moving(points) == pytest.approx(points + SHIFT, abs=0.75)
