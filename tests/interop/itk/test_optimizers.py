"""The intensity method, run by ITK's optimizers."""

import itk
import numpy as np
import pytest
from interop.scenes import grid, itk_pair, itk_transform, result_miss_px

import itk_retina
from itk_retina import InputError, cli
from itk_retina.interop.itk.optimizers import OPTIMIZERS

PLANE = grid((128, 112), (0.8, 1.1), (12.0, -30.0), 20)
VOLUME = grid((36, 32, 28), (1.0, 1.2, 1.5), (5.0, -7.0, 20.0), (10, -15, 25))


@pytest.mark.parametrize(
    ("optimizer", "model", "geometry"),
    [
        *((name, "affine", PLANE) for name in OPTIMIZERS),
        ("lbfgsb", "bspline", PLANE),
        ("regular_step", "bspline", PLANE),
        ("regular_step", "rigid", VOLUME),
    ],
)
def test_each_optimizer_recovers_a_known_map_from_afar(optimizer, model, geometry):
    truth = itk_transform(model, geometry, moved=True)
    options = {"optimizer": optimizer, "transform": model, "search": False}
    result = itk_retina.register(*itk_pair(truth, geometry), method="intensity", **options)
    assert result_miss_px(result, truth, geometry) < 0.25


def test_the_command_line_takes_an_optimizer(tmp_path):
    truth, paths = (
        itk_transform("rigid", PLANE, moved=True),
        [tmp_path / "fixed.mha", tmp_path / "moving.mha"],
    )
    for image, path in zip(itk_pair(truth, PLANE), paths, strict=True):
        itk.imwrite(image, path)
    options = [
        "--method",
        "intensity",
        "--metric",
        "fnmi",
        "--optimizer",
        "powell",
        "--transform",
        "similarity",
    ]
    assert cli.main(["register", *paths, *options, "-o", tmp_path / "out"]) == 0
    result = itk_retina.load(tmp_path / "out")
    assert result_miss_px(result, truth, PLANE) < 0.25
    assert np.ptp(np.linalg.svd(np.reshape(result.transform.GetMatrix(), (2, 2)))[1]) < 1e-6


@pytest.mark.parametrize(
    ("optimizer", "model", "message"),
    [("lbfgs", "rigid", "choose from"), ("amoeba", "bspline", "too slow"), ("lbfgsb", "tps", "no transform")],
)
def test_what_cannot_run_is_refused(optimizer, model, message):
    images = itk_pair(itk_transform("rigid", PLANE), PLANE)
    with pytest.raises(InputError, match=message):
        itk_retina.register(*images, method="intensity", optimizer=optimizer, transform=model)
