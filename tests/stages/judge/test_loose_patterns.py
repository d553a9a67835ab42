"""Patterns that match under many maps, so that no map of them may be trusted."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from itk_retina import register
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.stages.judge import judge
from itk_retina.stages.judge.intensity import judge_intensity
from itk_retina.stages.pair import Pair
from itk_retina.transforms import Map


def profile(positions):
    return np.interp(
        positions, np.arange(2000), gaussian_filter(np.random.default_rng(0).normal(size=2000), 3)
    )


PATTERNS = {
    "ramp": lambda y, x: x,
    "oblique ramp": lambda y, x: 0.37 * x + 0.2 * y,
    "8-bit ramp": lambda y, x: (x * 255 / x.max()).astype(np.uint8),
    "vignette": lambda y, x: np.exp(-((x - x.mean()) ** 2 + (y - y.mean()) ** 2) / (x.size / 3)),
    "stripes": lambda y, x: np.sin(x / 9),
    "oblique bars": lambda y, x: profile(0.8 * x + 0.6 * y),
}


def judged(verdict_of, pixels):
    image = Pyramid(Image.from_array(pixels), retinal=verdict_of is judge)
    return verdict_of(Pair(image, image), Map(np.eye(pixels.ndim + 1)))


@pytest.mark.parametrize("verdict_of", [judge, judge_intensity])
@pytest.mark.parametrize("shape", [(200, 300), (787, 627), (445, 793)])
@pytest.mark.parametrize("name", PATTERNS)
def test_slopes_and_stripes_do_not_confirm_a_map(name, shape, verdict_of):
    verdict = judged(verdict_of, PATTERNS[name](*np.indices(shape, float)))
    assert verdict.status != "ok"
    assert verdict.confidence < 0.5


def test_rings_do_not_confirm_a_rotation():
    y, x = np.indices((400, 500))
    verdict = judged(judge, profile(np.hypot(x - 220, y - 190)))
    assert verdict.status == "uncertain"
    assert "slid or turned" in verdict.reason


@pytest.mark.parametrize("axis", range(3))
def test_a_volume_whose_slices_are_all_alike_does_not_confirm_a_map(axis):
    volume = gaussian_filter(np.random.default_rng(axis).normal(size=(60, 60, 60)), 1.5)
    assert judged(judge_intensity, volume).status == "ok"
    assert judged(judge_intensity, volume.take([30] * 60, axis)).status == "uncertain"


def test_scan_lines_that_unrelated_images_share_are_no_evidence(slo):
    grey = slo.pixels.astype(np.float32)
    lines = profile(np.arange(len(grey)))[:, None]
    lines *= 2 * grey.std() / lines.std()
    assert register(grey + lines, cv2.flip(grey, 0) + lines).status != "ok"
