import json
import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import correlate
from scipy.ndimage import shift as shifted
from variates_cases import modalities, on_two_grids

import itk_retina
from itk_retina import InputError, canonical_variates, metrics
from itk_retina.cli import main
from itk_retina.features.symmetric import ring_means

IDENTITY = sitk.Transform(2, sitk.sitkIdentity)
IN_PLACE = {"alignment": IDENTITY, "method": "intensity"}


def grid_of(image):
    return [*image.GetSize(), *image.GetSpacing(), *image.GetOrigin(), *image.GetDirection()]


def inverted(shape, seed=0):
    """A pair that the features of FMI and FNMI relate well by themselves."""
    fixed, other = modalities(shape, seed)
    return fixed, 0.3 * other - fixed


def shift_between(fixed, moving, metric="MeanSquares", start=0.0):
    method, n = sitk.ImageRegistrationMethod(), fixed.GetDimension()
    getattr(method, f"SetMetricAs{metric}")()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1, 0.01, 50, gradientMagnitudeTolerance=1e-9)
    method.SetInitialTransform(sitk.TranslationTransform(n, [start] * n))
    return np.array(method.Execute(fixed, moving).GetParameters())


@pytest.mark.parametrize("seed", range(3))
def test_weighted_mean_squares_moves_as_the_information_does(seed):
    fixed, moving = inverted((160, 160), seed)
    offset = np.random.default_rng(seed).normal(size=2)
    offset *= 1.5 / np.linalg.norm(offset)
    found = canonical_variates(fixed, shifted(moving, offset, mode="reflect"), metric="fmi", **IN_PLACE)

    def information(step):
        return metrics.FMI()(fixed, shifted(moving, offset * (1 + step), mode="reflect"))

    def mean_squares(step):
        moved = [shifted(each, offset * step, mode="reflect") for each in found.moving]
        return np.mean(np.subtract(found.fixed, moved) ** 2, axis=(1, 2)) @ found.weights

    assert -np.log1p(-np.square(found.correlations)).sum() / 2 == pytest.approx(information(0), rel=1e-3)
    rise = information(-0.1) - information(0.1)
    assert rise > 0.005
    assert (mean_squares(0.1) - mean_squares(-0.1)) / 2 == pytest.approx(rise, rel=0.1)


def test_the_variates_are_standard_and_as_correlated_as_is_said():
    fixed, moving = inverted((160, 160))
    found = canonical_variates(fixed, moving, metric="fnmi", count=99, **IN_PLACE)
    first, second = (np.reshape(each[:3], (3, -1)) for each in (found.fixed, found.moving))
    across = np.diag(found.correlations[:3])
    np.testing.assert_allclose(
        np.corrcoef(first, second), np.block([[np.eye(3), across], [across, np.eye(3)]]), atol=0.02
    )
    np.testing.assert_allclose([first.std(axis=1), second.std(axis=1)], 1, atol=0.02)
    np.testing.assert_allclose([first.mean(axis=1), second.mean(axis=1)], 0, atol=0.02)
    information = -np.log1p(-np.square(found.correlations)).sum() / 2
    assert metrics.FMI()(fixed, moving) < information < metrics.FNMI()(fixed, moving)


@pytest.mark.parametrize("metric", [None, "fnmi", "rmi:radius=2"])
def test_variates_learnt_a_pixel_off_do_not_absorb_that_shift(metric):
    image = modalities((96, 96))[0]
    fixed, moving = map(sitk.GetImageFromArray, (image[:, 1:], -image[:, :-1]))
    found = canonical_variates(fixed, moving, metric=metric, **IN_PLACE)
    assert shift_between(found.fixed[0], found.moving[0]) == pytest.approx([1, 0], abs=0.05)


@pytest.mark.parametrize(("ndim", "metric"), [(2, "MeanSquares"), (2, "Correlation"), (3, "MeanSquares")])
def test_a_transform_between_the_variates_holds_for_images_on_different_grids(ndim, metric):
    fixed, moving, truth = on_two_grids(ndim)
    rough = sitk.TranslationTransform(ndim, (truth + 0.5).tolist())
    found = canonical_variates(fixed, moving, alignment=rough, method="intensity", count=1)
    for image, own in (
        (fixed, (*found.fixed, found.fixed_mask)),
        (moving, (*found.moving, found.moving_mask)),
    ):
        assert [grid_of(each) for each in own] == [pytest.approx(grid_of(image))] * 2
    assert found.result is None
    assert found.affine.TransformPoint([9] * ndim) == pytest.approx(9.5 + truth)
    assert shift_between(found.fixed[0], found.moving[0], metric) == pytest.approx(truth, abs=0.15)


def test_demons_aligns_the_variates_and_not_the_images():
    fixed, moving = modalities((96, 96))
    images = [sitk.GetImageFromArray(each) for each in (fixed, shifted(moving, (1.5, -1), mode="reflect"))]
    found = canonical_variates(*images, method="intensity")

    def miss(*pair):
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(40)
        demons.SetStandardDeviations(3)
        field = sitk.GetArrayFromImage(demons.Execute(*pair))[10:-10, 10:-10]
        return np.linalg.norm(field - [-1, 1.5], axis=2).mean()

    assert miss(found.fixed[0], found.moving[0]) < 0.4 < 2 < miss(*images)


def test_tissues_are_captured_from_afar_though_nobody_says_that_they_are_no_retina():
    fixed, moving = map(sitk.GetImageFromArray, modalities((128, 128), sigma=10))
    found = canonical_variates(fixed, moving, alignment=IDENTITY)
    assert shift_between(found.fixed[0], found.moving[0], start=7) == pytest.approx([0, 0], abs=0.1)


def test_a_colour_photograph_and_an_slo_image_are_aligned_first(photograph, slo, demo_result):
    found = canonical_variates(photograph, slo.pixels)
    assert found.result.status == "ok"
    assert [each.shape for each in found.fixed] == [photograph.shape[:2]] * 3
    assert (found.moving[0].dtype, found.moving_mask.dtype) == (np.float32, np.uint8)
    assert not found.fixed_mask[:100, :100].any()
    assert not found.fixed[0][found.fixed_mask == 0].any()
    for one, other in zip(found.fixed, found.moving, strict=True):
        assert (one.min(), one.max()) == (other.min(), other.max())
    both = (demo_result.warp(found.moving_mask) & found.fixed_mask) > 0
    correlation = np.corrcoef(found.fixed[0][both], demo_result.warp(found.moving[0])[both])[0, 1]
    assert correlation == pytest.approx(found.correlations[0], abs=0.05)
    assert correlation > 0.5


def test_pixels_outside_a_mask_and_missing_ones_change_nothing():
    fixed, moving = modalities((64, 64))
    mask = np.ones(fixed.shape, bool)
    mask[20:30, 25:40] = False
    clean = canonical_variates(fixed, moving, fixed_mask=mask, **IN_PLACE)
    np.testing.assert_array_equal(clean.fixed_mask, mask)
    for value, given in ((99, mask), (np.nan, None)):
        found = canonical_variates(np.where(mask, fixed, value), moving, fixed_mask=given, **IN_PLACE)
        np.testing.assert_allclose(found.fixed, clean.fixed, atol=1e-3)


def test_each_side_comes_back_as_its_own_kind(tmp_path):
    import itk

    fixed, moving, truth = on_two_grids(2)
    sitk.WriteImage(fixed, tmp_path / "fixed.nrrd")
    keywords = {"alignment": sitk.TranslationTransform(2, truth.tolist()), "method": "intensity"}
    expected = canonical_variates(fixed, moving, **keywords)
    found = canonical_variates(
        tmp_path / "fixed.nrrd", itk_retina.Image.from_sitk(moving).to_itk(), **keywords
    )
    assert grid_of(found.fixed[0]) == grid_of(fixed)
    assert type(found.moving[0]) is itk.Image[itk.F, 2]
    assert type(found.moving_mask) is itk.Image[itk.UC, 2]
    assert grid_of(itk_retina.Image.from_itk(found.moving[0]).to_sitk()) == pytest.approx(grid_of(moving))
    np.testing.assert_allclose(found.moving[0], sitk.GetArrayFromImage(expected.moving[0]), atol=1e-4)


def slices(direction):
    """Two volumes of one slice at different heights, and the 3D transform between them."""
    fixed, moving = (sitk.GetImageFromArray(each[None]) for each in modalities((48, 56)))
    shift = np.reshape(direction, (3, 3)) @ [3, -2, 4]
    for image, offset in ((fixed, 0), (moving, shift)):
        image.SetOrigin(np.add([1.0, 2, 7], offset).tolist())
        image.SetDirection(direction)
    return fixed, moving, sitk.TranslationTransform(3, shift.tolist())


SLICERS = (-1, 0, 0, 0, -1, 0, 0, 0, 1)


@pytest.mark.parametrize("direction", [SLICERS, sitk.VersorTransform((1, 2, 3), 0.7).GetMatrix()])
def test_the_manuals_recipe_runs_on_volumes_of_one_slice(direction, monkeypatch):
    fixed, moving, truth = slices(direction)
    rough = sitk.CompositeTransform([truth, sitk.TranslationTransform(3, direction[::3])])
    found = canonical_variates(fixed, moving, alignment=rough, method="intensity")
    assert grid_of(found.fixed[0]) == grid_of(found.fixed_mask) == pytest.approx(grid_of(fixed))
    manual = (Path(__file__).parents[1] / "docs" / "guides" / "itk.md").read_text(encoding="utf-8")
    names = {"sitk": sitk, "variates": found, "slo": fixed, "fundus": moving}
    exec(re.search(r"^method = .*?(?=```)", manual, re.DOTALL | re.MULTILINE)[0], names)
    point = fixed.TransformIndexToPhysicalPoint((28, 24, 0))
    assert found.affine.TransformPoint(point) == pytest.approx(rough.TransformPoint(point))
    reached = found.affine.TransformPoint(names["spline"].TransformPoint(point))
    assert reached == pytest.approx(truth.TransformPoint(point), abs=0.3)


def test_a_slice_is_2d_beside_a_picture_or_on_request(tmp_path):
    fixed, moving, truth = slices(SLICERS)
    expected = sitk.GetArrayFromImage(moving)[0]
    found = canonical_variates(fixed, moving[:, :, 0], alignment=IDENTITY, method="intensity")
    assert grid_of(found.fixed[0]) == grid_of(found.fixed_mask) == grid_of(fixed[:, :, 0])
    assert found.affine.GetDimension() == 2
    paths = [tmp_path / name for name in ("a.nrrd", "b.nrrd", "truth.tfm")]
    sitk.WriteImage(fixed, paths[0])
    sitk.WriteImage(moving, paths[1])
    sitk.WriteTransform(truth, paths[2])
    words = ["variates", *paths[:2], "--alignment", paths[2], "--method", "intensity", "-o", tmp_path / "out"]
    for more, image in (([], moving), (["--as-2d"], moving[:, :, 0])):
        assert main([*words, *more]) == 0
        grid, affine = (
            sitk.ReadImage(words[-1] / "fixed_1.nrrd"),
            sitk.ReadTransform(words[-1] / "affine.tfm"),
        )
        carried = sitk.GetArrayFromImage(sitk.Resample(image, grid, affine))
        np.testing.assert_allclose(carried.squeeze(), expected, atol=1e-3)


def test_a_results_verdict_holds_for_its_own_images_alone(tmp_path, capsys):
    fixed, moving = modalities((64, 64))
    paths = [tmp_path / f"{name}.nrrd" for name in ("fixed", "moving", "other")]
    for pixels, path in zip((fixed, moving, moving**2), paths, strict=True):
        sitk.WriteImage(sitk.GetImageFromArray(pixels), path)
    result = itk_retina.register(*paths[:2], method="intensity", start=IDENTITY, transform="rigid")
    result.save(folder := tmp_path / "result", report=False)

    def status(*images, alignment=result):
        return canonical_variates(*images, alignment=alignment).result.status

    assert status(fixed, moving) == status(*paths[:2], alignment=folder) == "ok"
    assert status(moving, fixed, alignment=result.inverse()) == "ok"
    assert status(fixed, moving**2) == status(*modalities((64, 64), 5)) == "uncertain"
    failed = replace(result, verdict=replace(result.verdict, status="failed"))
    assert status(fixed, moving**2, alignment=failed) == "failed"
    for swapped in ((moving, fixed), (moving**2, fixed)):
        with pytest.raises(InputError, match=r"swapped.*result\.inverse\(\)"):
            status(*swapped)
    paths[1].unlink()
    assert main(["variates", paths[0], paths[2], "--alignment", folder, "-o", tmp_path / "out"]) == 3
    assert "made from other pixels" in capsys.readouterr().err
    assert json.loads((tmp_path / "out" / "variates.json").read_text())["status"] == "uncertain"


@pytest.mark.parametrize("case", ["tissues", "retina", "colour", "volume"])
def test_what_lies_outside_either_mask_has_no_effect_on_any_grid(case):
    fixed, moving, truth = on_two_grids(3 if case == "volume" else 2)
    random, alignment = np.random.default_rng(0), sitk.TranslationTransform(len(truth), truth.tolist())

    def variates(spoil):
        images, masks = [], {}
        for side, image in (("fixed", fixed), ("moving", moving)):
            pixels = (40 + 50 * sitk.GetArrayFromImage(image)).astype(np.uint8)
            masks[f"{side}_mask"] = mask = np.pad(np.ones(np.subtract(pixels.shape, 12), bool), (5, 7))
            pixels = np.dstack([pixels, pixels // 4, pixels // 2]) if case == "colour" else pixels
            if spoil:
                pixels[~mask] = 255 * random.integers(2, size=pixels[~mask].shape)
            images.append(sitk.GetImageFromArray(pixels, isVector=case == "colour"))
            images[-1].CopyInformation(image)
        method = "intensity" if case == "tissues" else None
        found = canonical_variates(*images, alignment=alignment, method=method, **masks)
        return [sitk.GetArrayFromImage(each) for each in found.fixed + found.moving]

    for clean, spoilt in zip(variates(False), variates(True), strict=True):
        np.testing.assert_allclose(spoilt, clean, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_each_fixed_variate_rises_with_the_intensity(seed):
    fixed, moving = modalities((64, 64), seed)
    for each in canonical_variates(fixed, moving, metric="fmi", **IN_PLACE).fixed:
        assert np.corrcoef(each.ravel(), fixed.ravel())[0, 1] > 0


def test_identical_images_get_weights_that_an_optimizer_can_use():
    image = modalities((48, 48))[0]
    assert canonical_variates(image, image, **IN_PLACE).weights == pytest.approx([100] * 3, rel=0.01)


@pytest.mark.parametrize(("ndim", "radius"), [(2, 0), (2, 1), (2, 5), (3, 1), (3, 3)])
def test_ring_means_are_those_of_the_pixels_at_each_distance(ndim, radius):
    image = np.random.default_rng(0).random((9, 8, 7)[:ndim])
    squares = ((np.indices((2 * radius + 1,) * ndim) - radius) ** 2).sum(axis=0)
    rings = [squares == each for each in np.unique(squares)]
    np.testing.assert_allclose(ring_means(image, radius), [correlate(image, r / r.sum()) for r in rings])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"count": 0}, "count is 0"),
        ({"metric": "mi"}, "has no canonical variates"),
        ({"start": IDENTITY}, "start: has no effect"),
        ({"alignment": sitk.TranslationTransform(2, (500, 0))}, "no overlap"),
        ({"fixed_msk": None}, "did you mean 'fixed_mask'"),
        ({"alignment": None, "alignmnet": IDENTITY}, "did you mean 'alignment'"),
        ({"levels": 2}, "levels: has no effect"),
        ({"fixed": np.ones((20, 48, 48)), "as_2d": True}, "as_2d: is for volumes of one slice"),
        ({"alignment": 3}, "alignment: expected"),
        ({"alignment": "missing.tfm"}, "missing.tfm: cannot be read"),
        ({"alignment": None, "rotatoin": 3}, "did you mean 'rotation'"),
        ({"fixed_mask": np.pad(np.ones((3, 3)), ((9, 36), (9, 36)))}, "too few pixels"),
        ({"moving": np.ones((48, 48))}, "blank"),
        ({"moving": np.ones((48, 48)), "method": None}, "blank"),
        ({"moving": np.ones((20, 48, 48))}, "a 2D image and a volume"),
        ({"moving": modalities((48, 48), 7)[1], "alignment": None}, "could not be aligned"),
    ],
)
def test_bad_input_is_refused(keywords, message):
    fixed, moving = modalities((48, 48))
    with pytest.raises(InputError, match=message):
        canonical_variates(**{"fixed": fixed, "moving": moving} | IN_PLACE | keywords)


def test_the_command_writes_files_that_align_and_replaces_only_its_own(tmp_path, capsys):
    *images, truth = on_two_grids(2)
    paths = [tmp_path / "a.nrrd", tmp_path / "b.nrrd"]
    for image, path in zip(images, paths, strict=True):
        sitk.WriteImage(image, path)
    sitk.WriteTransform(sitk.TranslationTransform(2, truth.tolist()), tmp_path / "start.tfm")
    itk_retina.register(*paths, method="intensity", start=tmp_path / "start.tfm").save(
        tmp_path / "result", report=False
    )
    folder = tmp_path / "out"
    words = ["variates", *paths, "--alignment", tmp_path / "result", "-o", folder]
    assert main(words) == 0
    assert len(json.loads((folder / "variates.json").read_text())["weights"]) == 3
    fixed, moving = (sitk.ReadImage(folder / f"{side}_1.nrrd") for side in ("fixed", "moving"))
    assert shift_between(fixed, moving) == pytest.approx(truth, abs=0.15)
    assert sitk.ReadTransform(folder / "affine.tfm").TransformPoint((50, 50)) == pytest.approx(
        50 + truth, abs=0.2
    )
    assert main([*words, "--count", 1]) == 0
    assert not (folder / "fixed_2.nrrd").exists()
    (folder / "fixed_mask.nrrd").write_text("mine")
    assert main(words) == 2
    assert "fixed_mask.nrrd: was changed" in capsys.readouterr().err
    assert (folder / "fixed_mask.nrrd").read_text() == "mine"


@pytest.mark.parametrize(("name", "limit"), [("simpleitk_variates", 0.2), ("syn_variates", 1.0)])
def test_an_example_succeeds_where_the_toolkits_mi_fails(name, limit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"), run_name="__main__")
    start, by_mi, by_variates = map(float, re.findall(r"(\S+) px", capsys.readouterr().out))
    assert by_variates < limit < start < by_mi
