import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import itk_retina
from itk_retina.errors import InputError


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "examples" / "portal_setup.py")))


@pytest.fixture(scope="module")
def images(example):
    ct = example.ct_phantom()
    portal = example.portal_image(ct, example.Setup(-15, 14, 5), np.random.default_rng(0))
    return example.planning_image(ct), portal


def test_the_example_reports_set_up_errors_within_a_millimetre(example, capsys):
    example.main(3)
    printed = capsys.readouterr().out
    misses = np.array(re.findall(r"off by (\S+) mm and (\S+) degrees", printed), float)
    assert printed.count("(ok)") == len(misses) == 3
    assert (misses <= (1, 0.5)).all()


def test_it_finds_translation_rotation_and_scale(images):
    plan, portal = images
    magnified = portal[:, :]
    magnified.SetSpacing((1.04, 1.04))
    magnified.SetOrigin(np.multiply(portal.GetOrigin(), 1.04).tolist())
    result = itk_retina.register(plan, magnified, method="portal")
    origin, beside = (np.array(result.transform.TransformPoint(point)) for point in ((0, 0), (1, 0)))
    assert origin / 1.04 == pytest.approx([-15, 14], abs=1)
    assert np.linalg.norm(beside - origin) == pytest.approx(1.04, abs=0.015)
    assert result.status == "ok"


def test_a_seed_repeats_and_another_differs(images):
    first, again, other = (
        itk_retina.register(*images, method="portal", iterations=10, seed=seed).map.matrix
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_an_empty_field_is_not_ok(example, images):
    air = np.full_like(example.ct_phantom(), -1000)
    empty = example.portal_image(air, example.Setup(0, 0, 0), np.random.default_rng(0))
    assert itk_retina.register(images[0], empty, method="portal").status != "ok"


@pytest.mark.parametrize(
    "options", [{"transform": "bspline"}, {"rate": 0}, {"metric": "gmi", "seed": 1}], ids=str
)
def test_options_that_cannot_be_honoured_are_refused(images, options):
    with pytest.raises(InputError):
        itk_retina.register(*images, method="portal", **options)
