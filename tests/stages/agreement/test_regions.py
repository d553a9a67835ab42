import itertools

import numpy as np
import pytest

from itk_retina.stages.agreement.regions import place, worst_bands, worst_rectangles


@pytest.mark.parametrize("seed", range(10))
def test_the_worst_rectangle_is_that_of_a_full_search(seed):
    nats = np.random.default_rng(seed).normal(-0.3, 2, (6, 9))
    spans = (itertools.combinations(range(length + 1), 2) for length in nats.shape)
    highest = max(nats[slice(*rows), slice(*columns)].sum() for rows, columns in itertools.product(*spans))
    (left, top), (right, bottom), total = worst_rectangles(nats)[0]
    assert total == pytest.approx(highest, abs=0.06)
    assert nats[top : bottom + 1, left : right + 1].sum() == pytest.approx(highest, abs=0.06)


def test_a_band_runs_right_across():
    nats = np.full((6, 9), -1.0)
    nats[4:, 2:8] = 2
    [(first, last, total)] = worst_bands(nats)
    assert (first.tolist(), last.tolist(), round(total)) == ([0, 4], [8, 5], 18)


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ([0, 200, 300, 300], "the lower third"),
        ([150, 10, 320, 290], "the right half"),
        ([0, 130, 300, 170], "the middle strip"),
        ([0, 0, 90, 120], "the upper left"),
        ([120, 200, 180, 300], "the lower part"),
        ([20, 0, 300, 280], "most"),
    ],
)
def test_a_place_in_words(box, words):
    assert place(np.reshape(box, (2, 2)), np.zeros(2), np.full(2, 300)) == words
