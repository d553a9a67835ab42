import json
import shutil
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from clinic_files import retina, second_view

import itk_retina
from itk_retina.errors import InputError
from itk_retina.report.grades import stamp_of

PHOTO = retina()
# Each stands in turn in every place of result.json.
INTRUDERS = [None, True, -1, 0, 1.5, 1e308, 10**400, float("nan"), "", "a\0\nb", [], [[]], [1, 2, 3], {}]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    PIL.Image.fromarray(PHOTO).save(folder / "a.png")
    PIL.Image.fromarray(second_view(PHOTO)[0]).save(folder / "b.png")
    itk_retina.register(folder / "a.png", folder / "b.png", transform="bspline").save(
        folder / "out", report=False
    )
    return folder


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy") / "out/result.json"


def places(value, route=()):
    """The route to every value in a JSON document; in a long list, only to the first."""
    keys = value if isinstance(value, dict) else range(len(value) > 0) if isinstance(value, list) else ()
    for key in keys:
        yield (*route, key)
        yield from places(value[key], (*route, key))


def test_a_result_follows_its_images_when_they_move_together(original, path):
    result = itk_retina.load(path)
    assert result.moving.path == path.parents[1] / "b.png"
    np.testing.assert_array_equal(result.warp(), itk_retina.load(original / "out").warp())


def test_an_image_that_changed_since_is_refused_but_points_still_map(path, tmp_path):
    path = itk_retina.register(tmp_path / "copy/a.png", tmp_path / "copy/b.png").save(tmp_path / "own")[-1]
    PIL.Image.fromarray(PHOTO[:256, :256]).save(tmp_path / "copy/b.png")
    result = itk_retina.load(path.parent)
    assert np.isfinite(result.fixed_to_moving([[100, 100]])).all()
    with pytest.raises(InputError, match=r"b\.png: .*changed"):
        result.warp()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_saved_again_by_an_editor_loads(path, encoding):
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert itk_retina.load(path).status == "ok"


def test_a_damaged_foreign_or_newer_result_is_refused_by_name(path):
    text = path.read_text()
    causes = {
        "": "damaged",
        text[: len(text) // 2]: "damaged",
        "[" * 100_000: "damaged",
        '{"status": "ok"}': "not a result of itk-retina",
        text.replace('"format_version": 2', '"format_version": 3'): "newer itk-retina",
    }
    for changed, cause in causes.items():
        path.write_text(changed)
        with pytest.raises(InputError, match=rf"result\.json: .*{cause}"):
            itk_retina.load(path.parent)
    path.unlink()
    with pytest.raises(InputError, match=r"result\.json: No such file"):
        itk_retina.load(path.parent)


def test_any_value_in_any_place_gives_a_usable_result_or_our_error(path):
    text = path.read_text()
    for route in places(json.loads(text)):
        for intruder in INTRUDERS:
            stored = json.loads(text)
            reduce(getitem, route[:-1], stored)[route[-1]] = intruder
            path.write_text(json.dumps(stored))
            try:
                result = itk_retina.load(path)
            except InputError as error:
                assert str(error).startswith(f"{path}: ")
                continue
            assert 0 <= result.confidence <= 1
            assert result.moving_to_fixed(result.fixed_to_moving([[100, 100]])).shape == (1, 2)
            if route[0] == "moving":
                with suppress(InputError):
                    assert result.warp().shape == PHOTO.shape[:2]


def test_a_result_of_format_1_still_opens():
    stored = itk_retina.load(Path(__file__).parent / "format_1")
    assert (stored.status, stored.model, stored.verdict.figures["evidence"]) == ("ok", "bspline", 32.29)
    assert (stored.fixed.geometry.size, len(stored.verdict.windows)) == ((1411, 1411), 3)
    expected = [[151.6838317528, 112.4395311160], [445.7299991915, 429.9695348355]]
    np.testing.assert_allclose(stored.fixed_to_moving([[300, 500], [600, 900]]), expected, atol=1e-8)


def test_a_result_of_format_1_keeps_the_stamp_that_its_grade_is_tied_to():
    assert "-ff1eb56bbd7595f5-" in stamp_of(itk_retina.load(Path(__file__).parent / "format_1"))


@pytest.mark.parametrize(
    ("method", "retinal"),
    [
        *((each, True) for each in ("auto", "thesis:starts=3", "elastix", "elastix:maps=affine", "climb")),
        *(
            (each, False)
            for each in ("intensity", "portal:seed=1", "elastix:family=portal", "elastix:maps=portal_rigid")
        ),
    ],
)
def test_the_method_of_format_1_tells_whether_its_images_are_retinal(method, retinal, tmp_path):
    stored = json.loads((Path(__file__).parent / "format_1" / "result.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(stored | {"settings": {"method": method}}))
    assert itk_retina.load(tmp_path).moving.retinal is retinal
