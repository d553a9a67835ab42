"""The joint adjustment on exact ties, with no image."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from itk_retina import Verdict
from itk_retina._util.threads import small_arrays
from itk_retina.eye.adjustment import Tie, misfits
from itk_retina.eye.layout import Anchors, Layout
from itk_retina.eye.outline import Outline, area
from itk_retina.eye.parts import Link
from itk_retina.transforms import Map
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import spread

SIZE = (400, 400)
POINTS = spread(SIZE, 40)


@small_arrays()
def laid_out(count, mapping):
    ties = []
    for fixed, moving in itertools.combinations(range(count), 2):
        places = mapping(fixed, moving, POINTS)
        both = ((places >= 0) & (places < 400)).all(axis=1)
        if both.sum() > 30:
            link = Link(
                fixed,
                moving,
                Map(fit_linear("affine", POINTS[both], places[both])),
                Verdict("ok", 1, "", {"overlap": both.mean()}),
            )
            ties.append(
                Tie(link, POINTS[both], places[both], np.full(both.sum(), 0.05), 400 * both.mean() ** 0.5)
            )
    outlines = dict.fromkeys(range(count), Outline(SIZE))
    return Layout.of(outlines, ties, Anchors(0, np.eye(2), {})).refined()


def test_fields_on_a_sphere_fit_and_keep_their_size():
    """Nine equidistant views of 50 degrees. On the plane that touches the first, the last would be vast."""
    turns = [Rotation.from_euler("xy", at, degrees=True) for at in itertools.product((0, 25, 50), repeat=2)]
    step = np.radians(50) / 400

    def mapping(fixed, moving, points):
        angles = np.linalg.norm(points - 200, axis=1) * step
        rays = np.c_[(points - 200) * step * np.sinc(angles / np.pi)[:, None], np.cos(angles)]
        rays = (turns[moving].inv() * turns[fixed]).apply(rays)
        return rays[:, :2] / np.sinc(np.arccos(rays[:, 2:]) / np.pi) / step + 200

    layout = laid_out(9, mapping)
    assert max(misfits(tie, layout.plates).max() for tie in layout.ties) < 0.3
    assert [area(each) / 400**2 for each in layout.footprints.values()] == pytest.approx([1] * 9, abs=0.1)


def test_a_long_strip_does_not_shrink_under_noise():
    random = np.random.default_rng(0)
    layout = laid_out(
        20, lambda i, j, points: np.add(points, [(i - j) * 250, 0]) + random.normal(0, 0.05, points.shape)
    )
    last = layout.plates[19].to_canvas
    assert last.scale == pytest.approx(1, abs=0.03)
    assert np.linalg.norm(last(np.zeros((1, 2)))) == pytest.approx(19 * 250, rel=0.02)
