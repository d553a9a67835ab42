import logging

import numpy as np
import PIL.Image
import pytest

from itk_retina import InputError, load, register
from itk_retina.methods import Alignment, Method
from itk_retina.report.slices import scenes_of
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ({"transfrom": "rigid"}, "transform"),
        ({"fixedmask": "mask.png"}, "fixed_mask"),
        ({"method": "thesis", "widnows": 3}, "windows"),
        ({"method": "thesis:search=simplx"}, "simplex"),
        ({"method": "elastics"}, "elastix"),
        ({"metric": "fnmii"}, "fnmi"),
        ({"transform": "afine"}, "affine"),
        ({"settings": {"rotaton": 5}}, "rotation"),
    ],
)
def test_a_slip_in_a_word_gets_the_right_one(slip, meant):
    with pytest.raises(InputError, match=f"did you mean '{meant}'"):
        register("a.png", "b.png", **slip)


def test_a_results_settings_give_that_result_again(photograph, slo, tmp_path):
    PIL.Image.fromarray(np.pad(np.full((400, 400), 255, np.uint8), 56)).save(tmp_path / "mask.png")
    first = register(
        photograph, slo.pixels, transform="affine", rotation=9, moving_mask=tmp_path / "mask.png"
    )
    first.save(tmp_path / "out", report=False)
    again = register(photograph, slo.pixels, settings=load(tmp_path / "out").settings)
    assert (again.settings, again.map.to_dict()) == (first.settings, first.map.to_dict())
    assert register(photograph, slo.pixels, settings=first.settings, transform="rigid").model == "rigid"
    assert register(slo.pixels, photograph, settings=first.inverse().settings).status == "ok"


def test_settings_cannot_bring_back_what_was_in_memory(photograph, slo, demo_result):
    settings = register(photograph, slo.pixels, start=demo_result).settings
    with pytest.raises(InputError, match="start was given in memory"):
        register(photograph, slo.pixels, settings=settings)
    assert register(photograph, slo.pixels, settings=settings, landmarks=slo.landmarks(2)).status == "ok"


@pytest.mark.parametrize("retinal", [True, False])
def test_a_result_keeps_whether_its_method_was_retinal(photograph, tmp_path, retinal):
    class Still(Method):
        name = "still"

        def run(self, pair, metric, model):
            return Alignment(Map.identity(), "rigid", Verdict("ok", 1.0, ""))

    Still.retinal = retinal
    register(photograph[::4, ::4], photograph[::4, ::4], method=Still()).save(tmp_path, report=False)
    (scene,) = scenes_of(load(tmp_path))
    corner_is_shown = np.abs(scene.fixed.edge).sum(axis=1).min() < 2
    assert corner_is_shown != retinal


def test_the_stages_log_what_they_find(photograph, slo, caplog):
    with caplog.at_level(logging.INFO, "itk_retina"):
        register(photograph, slo.pixels)
    stages = {record.name.split(".")[2] for record in caplog.records if ".stages." in record.name}
    assert stages == {"locate", "refine", "judge"}
