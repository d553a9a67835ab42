"""Transforms that go out, read by SimpleITK, ITK and transformix themselves."""

import json
import re

import itk
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
from clinic_files import retina, second_view
from interop.scenes import CASES, fixed_points, made_up_result

from itk_retina import InputError, cli, register
from itk_retina.interop.itk.values import transformed
from itk_retina.interop.points import read_points

cases = pytest.mark.parametrize("case", CASES, ids="-".join)


def miss_px(result, physical):
    return np.abs(
        result.moving.geometry.to_pixels(physical) - result.fixed_to_moving(fixed_points(result))
    ).max()


@cases
def test_simpleitk_and_itk_read_the_saved_transform(case, tmp_path):
    result = made_up_result(*case)
    result.save(tmp_path, report=False)
    points = result.fixed.geometry.to_physical(fixed_points(result))
    simple = sitk.ReadTransform(tmp_path / "transform.h5")
    assert miss_px(result, np.array([simple.TransformPoint(point) for point in points.tolist()])) < 0.05
    (transform,) = itk.transformread(tmp_path / "transform.h5")
    assert miss_px(result, transformed(transform, points)) < 0.05


@cases
@pytest.mark.parametrize("given", ["last file", "all files"])
def test_transformix_maps_points_and_images_as_we_do(case, given, tmp_path):
    result = made_up_result(*case)
    result.export(tmp_path, to="elastix", points=fixed_points(result), on="fixed")
    files = sorted(map(str, tmp_path.glob("TransformParameters.*.txt")))
    moving = itk.imread(tmp_path / "moving.mha", itk.F)
    transformix = itk.TransformixFilter.New(moving, OutputDirectory=str(tmp_path))
    if given == "last file":
        transformix.SetTransformParameterFileName(files[-1])
    else:
        parameters = itk.ParameterObject.New()
        parameters.ReadParameterFiles(files)
        transformix.SetTransformParameterObject(parameters)
    transformix.SetFixedPointSetFileName(str(tmp_path / "fixed_points.txt"))
    transformix.UpdateLargestPossibleRegion()
    printed = re.findall(r"OutputPoint = \[(.*?)]", (tmp_path / "outputpoints.txt").read_text())
    assert miss_px(result, np.array([row.split() for row in printed], float)) < 0.05
    difference = itk.array_from_image(transformix.GetOutput()) - result.warp()
    assert np.quantile(np.abs(difference), 0.9) < 0.5


@pytest.mark.parametrize("to", ["elastix", "slicer"])
def test_an_export_fits_what_itk_reads_of_the_users_own_files(to, tmp_path):
    photo, exif = retina(), PIL.Image.Exif()
    exif[274] = 6
    PIL.Image.fromarray(np.rot90(photo[..., 1])).save(tmp_path / "a.jpg", dpi=(300, 300), exif=exif)
    PIL.Image.fromarray(second_view(photo)[0]).save(tmp_path / "b.tif", dpi=(72, 72))
    result = register(tmp_path / "a.jpg", tmp_path / "b.tif", transform="quadratic")
    result.export(out := tmp_path / "out", to=to, points=[[100, 150]], on="fixed")
    fixed, moving = (sitk.ReadImage(tmp_path / name) for name in ("a.jpg", "b.tif"))
    position = fixed.TransformIndexToPhysicalPoint((150, 319 - 100))
    expected = moving.TransformContinuousIndexToPhysicalPoint(result.fixed_to_moving([100, 150]).tolist())
    name = "{}_points.txt" if to == "elastix" else "{}_points.mrk.json"
    for side, point in (("fixed", position), ("moving", expected)):
        np.testing.assert_allclose(read_points(out / name.format(side)).points[0, :2], point, atol=1e-4)
    np.testing.assert_allclose(
        read_points(out / name.format("fixed"), result.fixed.geometry).points, [[100, 150]], atol=1e-3
    )
    if to == "slicer":
        found = sitk.ReadTransform(out / "transform.h5").TransformPoint((*position, 0))
        np.testing.assert_allclose(found[:2], expected, atol=0.02)
        assert sitk.ReadImage(out / "moving.nrrd").GetSpacing()[:2] == pytest.approx(moving.GetSpacing())
        return
    transformix = itk.TransformixFilter.New(itk.imread(tmp_path / "b.tif", itk.F))
    transformix.SetTransformParameterFileName(str(out / "TransformParameters.1.txt"))
    transformix.UpdateLargestPossibleRegion()
    assert np.quantile(np.abs(itk.array_from_image(transformix.GetOutput()) - result.warp()), 0.99) < 1
    assert sitk.ReadImage(out / "moving.mha").GetSpacing() == pytest.approx(moving.GetSpacing())


def test_an_export_replaces_an_earlier_one_and_nothing_else(tmp_path):
    bent, flat = made_up_result("plain", "bspline"), made_up_result("plain", "rigid")
    (tmp_path / "notes.txt").write_text("mine")
    bent.export(tmp_path, to="elastix")
    written = flat.export(tmp_path, to="elastix")
    assert {*tmp_path.iterdir()} == {*written, tmp_path / "notes.txt"}
    assert not (tmp_path / "TransformParameters.1.txt").exists()
    (tmp_path / "transform.h5").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=r"transform\.h5: is not from an earlier export"):
        flat.export(tmp_path, to="slicer")
    with pytest.raises(InputError, match="is one of the inputs"):
        bent.export(tmp_path, to="elastix", points=tmp_path / "moving_points.txt")
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize("manifest", ["[]", "{", '{"format": "itk-retina export", "files": 3}'])
def test_a_damaged_manifest_frees_no_file(tmp_path, manifest):
    (tmp_path / "export.json").write_text(manifest)
    with pytest.raises(InputError, match=r"export\.json"):
        made_up_result("plain", "rigid").export(tmp_path, to="elastix")


def test_the_command_carries_labelled_points(tmp_path):
    result = made_up_result("oblique", "tps")
    result.save(tmp_path / "out", report=False)
    (tmp_path / "marks.csv").write_text("x,y,label\n70,60,disc\n90,75,fovea\n")
    command = ["export", tmp_path / "out", "--to", "slicer", "-o", tmp_path / "slicer"]
    assert cli.main([*command, "--points", tmp_path / "marks.csv"]) == 0
    found = read_points(tmp_path / "slicer" / "fixed_points.mrk.json", result.fixed.geometry)
    assert found.labels == ("disc", "fovea")
    assert result.fixed_to_moving(found.points) == pytest.approx(np.array([[70, 60], [90, 75]]), abs=1e-4)
    assert json.loads((tmp_path / "slicer" / "export.json").read_text())["status"] == "ok"


@pytest.mark.parametrize(
    "arguments", [{"to": "ants"}, {"to": "slicer", "points": [1, 2, 3]}, {"to": "slicer", "points": []}]
)
def test_bad_arguments_write_nothing(tmp_path, arguments):
    with pytest.raises(InputError):
        made_up_result("plain", "rigid").export(tmp_path / "new", **arguments)
    assert not [*tmp_path.iterdir()]
