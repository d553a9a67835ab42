import numpy as np
import pytest
from baseline_cases import miss_in_volume, miss_on_retina
from clinic_files import retina, second_view

from itk_retina import InputError, register
from itk_retina.evaluation.baselines import Ants, SimpleItk, StockElastix
from itk_retina.evaluation.sift import Sift


@pytest.mark.parametrize("kind", [StockElastix, SimpleItk, Sift])
def test_a_baseline_recovers_an_affine_map_across_modalities(kind):
    assert miss_on_retina(kind()) < (1 if kind is Sift else 0.5)


@pytest.mark.parametrize("kind", [StockElastix, SimpleItk])
def test_a_toolkit_recovers_a_rigid_map_between_volumes(kind):
    assert miss_in_volume(kind()) < 0.5


@pytest.mark.parametrize(("method", "scale"), [(SimpleItk(size=200), 0.6), (Sift(size=300), None)])
def test_the_map_of_shrunk_images_of_different_scales_is_between_the_full_ones(method, scale):
    photo = retina(size=400)
    view, matrix = second_view(photo, size=160, turn=2, scale=0.6)
    points = np.array([[120, 120], [280, 140], [200, 280]])
    found = register(photo, view, method=method, scale=scale).fixed_to_moving(points)
    assert found == pytest.approx(points @ matrix[:, :2].T + matrix[:, 2], abs=0.6)


@pytest.mark.parametrize("other", [retina(size=200, seed=1), np.full((200, 200), 90, np.uint8)])
def test_sift_fails_without_enough_matches(other):
    assert register(retina(size=200), other, method=Sift()).status == "failed"


def test_a_toolkit_that_stops_gives_a_failed_result():
    blank = np.zeros((64, 64), np.uint8)
    assert register(blank, blank, method=SimpleItk()).status == "failed"


def test_ants_names_its_extra_when_it_is_missing(monkeypatch):
    monkeypatch.setattr(Ants, "installed", staticmethod(lambda: False))
    with pytest.raises(InputError, match=r"itk-retina\[ants\]"):
        Ants()
