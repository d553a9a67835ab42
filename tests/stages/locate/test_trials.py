import pytest

from itk_retina import simulate
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.stages.locate.trials import Trials
from itk_retina.stages.pair import Pair
from itk_retina.transforms import Map


def shift(x, y):
    return Map(scaling_matrix((1, 1), (x, y)))


@pytest.fixture(scope="module")
def pair():
    pixels = simulate.photograph()[::3, ::3]
    return Pair(Pyramid(Image.from_array(pixels[20:, 30:])), Pyramid(Image.from_array(pixels)))


def test_starts_that_lead_to_one_map_give_it_once(pair):
    trials = Trials(pair)
    [found] = trials.matches([shift(30, 20), shift(32, 19)])
    assert found.map(pair.fixed.bounds[1][None] / 2)[0] - pair.fixed.bounds[1] / 2 == pytest.approx(
        [30, 20], abs=0.1
    )
    assert not list(trials.matches([shift(29, 21)]))


def test_a_poor_start_is_settled_unless_a_match_is_beyond_doubt(pair):
    trials = Trials(pair)
    [poor] = trials.matches([shift(-40, 70)])
    [right] = trials.matches([shift(30, 20), shift(90, -30)])
    assert right.agreement.convinces
    assert not poor.agreement.beats_chance
