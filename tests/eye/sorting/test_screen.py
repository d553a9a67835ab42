import cv2
import numpy as np
import pytest
from sorting_cases import view_of

from itk_retina.api import prepared
from itk_retina.eye.sorting.index import Index
from itk_retina.eye.sorting.keypoints import Keypoints
from itk_retina.eye.sorting.screen import Screen


def test_the_index_finds_what_a_full_search_does():
    random = np.random.default_rng(0)
    held = random.normal(0, 20, (3000, 64)).astype(np.int8)
    queries, kinds = (held[:500] + random.normal(0, 8, (500, 64))).astype(np.float32), np.arange(3000) % 7
    index = Index(held)
    rows, found = index.nearest(queries, 2, np.full(500, -1), kinds)
    assert np.mean(rows[:, 0] == (queries @ held.T).argmax(axis=1)) > 0.95
    assert np.allclose(found, np.einsum("qd,qkd->qk", queries, held[rows]), rtol=1e-4)
    rows, _ = index.nearest(queries, 2, kinds[:500], kinds)
    assert (kinds[rows] != kinds[:500, None]).all()


@pytest.mark.parametrize(("degrees", "zoom"), [(0, 1.0), (-9, 1.4), (50, 1.12), (180, 1.0), (-90, 2.0)])
def test_the_best_proposal_is_the_true_image_under_the_true_map(degrees, zoom):
    first, matrix = view_of(1), cv2.getRotationMatrix2D((150, 165), degrees, zoom)
    images = [first, view_of(2), cv2.warpAffine((255 - first) * (first > 0), matrix, (320, 320)), view_of(3)]
    screen = Screen([Keypoints.of(prepared(each, None, "image", retinal=True)) for each in images])
    ((best,),) = screen.proposals([2], np.arange(4), 1, turned=abs(degrees) > 10)
    points = np.array([[120.0, 130], [190, 140], [150, 210]])
    assert best.moving == 0
    assert np.abs(best.map(points @ matrix[:, :2].T + matrix[:, 2]) - points).max() < 3
