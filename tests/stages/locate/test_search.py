"""The global search's work stays bounded, whatever the images' shapes."""

import math

import cv2
import numpy as np
import pytest

from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.stages.locate import search
from itk_retina.stages.locate.retinal import QUICK
from itk_retina.stages.pair import Pair


def correlated_cells(monkeypatch, shape):
    """Over the full circle, with a square moving image stretched to the fixed one's shape."""
    random, cells, inverse = np.random.default_rng(0), [], cv2.idft
    pair = Pair(*(Pyramid(Image.from_array(random.normal(size=each))) for each in (shape, (256, 256))))
    stretch = math.sqrt(shape[1] / shape[0])
    with monkeypatch.context() as patch:
        patch.setattr(cv2, "idft", lambda a, **flags: cells.append(a.size) or inverse(a, **flags))
        search.search(pair, search.Range(np.diag([1 / stretch, stretch]), None, 180), QUICK)
    return sum(cells)


@pytest.mark.parametrize("length", [3000, 12000])
def test_a_strip_costs_a_few_times_as_much_as_a_square_at_any_length(monkeypatch, length):
    assert 0 < correlated_cells(monkeypatch, (16, length)) < 5 * correlated_cells(monkeypatch, (256, 256))
