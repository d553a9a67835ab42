"""Exports and the module, against Slicer's own readers and CTK's parser."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import ctk_cli
import eye_cases
import numpy as np
import pytest
import SimpleITK as sitk
from interop.scenes import CASES, fixed_points, made_up_result

import itk_retina
from itk_retina import cli
from itk_retina.cli import slicer_run
from itk_retina.interop.points import write_points
from itk_retina.interop.slicer.install import MODULE
from itk_retina.methods import METHODS
from itk_retina.transforms import MODELS


def in_slicer(jobs):
    script = Path(__file__).with_name("headless_slicer.py")
    done = subprocess.run([sys.executable, script], input=json.dumps(jobs), text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def voxels(pixels, geometry):
    if geometry.ndim == 3:
        return pixels
    whole = np.zeros((len(pixels), 3))
    whole[:, geometry.volume.plane_axes if geometry.volume else [0, 1]] = pixels
    return whole


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    results, jobs = [made_up_result(*case) for case in CASES], []
    for result in results:
        folder, points = tmp_path_factory.mktemp("slicer"), fixed_points(result)
        result.export(folder, to="slicer", points=points[-10:], on="fixed")
        jobs.append(
            {"scene": str(folder / "scene.mrml"), "voxels": voxels(points, result.fixed.geometry).tolist()}
        )
    return dict(zip(CASES, zip(results, in_slicer(jobs), strict=True), strict=True))


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_the_scene_lines_up_in_slicer(scenes, case):
    result, seen = scenes[case]
    points = fixed_points(result)
    fixed = voxels(points, result.fixed.geometry)
    assert (
        np.abs(seen["moving"] - voxels(result.fixed_to_moving(points), result.moving.geometry)).max() < 0.05
    )
    assert np.abs(seen["registered"] - fixed).max() < 1e-3
    assert np.abs(seen["fixed points"] - fixed[-10:]).max() < 1e-3
    assert np.abs(seen["moving points"] - fixed[-10:]).max() < 0.05
    assert seen["channels"] == [3, 1, 1]
    assert seen["layers"] == ["fixed", "moving"]


def test_an_eye_opens_as_one_scene(tmp_path):
    fields = [eye_cases.fields()[each] for each in (1, 0, 2)]
    itk_retina.align([each.pixels for each in fields], reference=1).save(tmp_path / "eye", report=False)
    assert cli.main(["export", tmp_path / "eye", "--to", "slicer", "-o", tmp_path / "scene"]) == 0
    job = {
        "scene": str(tmp_path / "scene" / "scene.mrml"),
        "volumes": ["image_001", "image_000", "image_002"],
    }
    matches = [
        np.pad(eye_cases.true_matches(fields[1], fields[each]), ((0, 0), (0, 0), (0, 1))) for each in (0, 2)
    ]
    opened = in_slicer([job | {"voxels": points.tolist()} for points, _ in matches])
    for seen, name, (_, places) in zip(opened, job["volumes"][1:], matches, strict=True):
        assert np.abs(seen[name] - places).max() < 0.5
        assert seen["layers"] == job["volumes"][:2]


@pytest.fixture(scope="module")
def slices(tmp_path_factory, photograph, slo):
    """The demo pair as Slicer hands it to a module."""
    folder = tmp_path_factory.mktemp("module")
    for name, pixels, spacing, z in (("fixed", photograph, 0.01, 4), ("moving", slo.pixels, 0.02, -3)):
        image = sitk.GetImageFromArray(pixels[None], isVector=pixels.ndim == 3)
        image.SetSpacing((spacing, spacing, 1))
        image.SetOrigin((5, z, z))
        image.SetDirection((-1, 0, 0, 0, -1, 0, 0, 0, 1))
        sitk.WriteImage(image, folder / f"{name}.nrrd")
    return folder


def test_the_installed_module_registers_two_slices(slices, slo, tmp_path):
    assert cli.main(["slicer", "--install", tmp_path / "module"]) == 0
    files = {name: str(slices / f"{name}.nrrd") for name in ("fixed", "moving")}
    files |= {"transform": str(tmp_path / "out.h5"), "registered": str(tmp_path / "out.nrrd")}
    module = ctk_cli.CLIModule(str(tmp_path / "module" / "ITKRetina.xml"))
    defaults = [each for each in module.classifyParameters()[1] if each.default is not None]
    command = [sys.executable, "-E", "-S", tmp_path / "module" / "ITKRetina.py"]
    command += [word for each in defaults for word in (each.longflag, str(each.default))]
    command += ["--outputTransform", files["transform"], "--outputVolume", files["registered"]]
    command += ["--returnparameterfile", tmp_path / "out.params", files["fixed"], files["moving"]]
    # As under Slicer's launcher, the environment names another Python.
    environment = os.environ | {"PYTHONHOME": str(tmp_path)}
    done = subprocess.run(command, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    progress = [float(share) for share in re.findall("<filter-progress>(.*)</filter-progress>", done.stdout)]
    assert progress == sorted(progress) and len(progress) > 2 and progress[-1] == 1
    returned = dict(line.split(" = ", 1) for line in (tmp_path / "out.params").read_text().splitlines())
    assert list(returned) == [each.name for each in module.classifyParameters()[2]]
    assert returned["status"] == "ok"
    fixed, moving = (np.pad(half, ((0, 0), (0, 1))) for half in slo.landmarks())
    (seen,) = in_slicer([files | {"voxels": fixed.tolist()}])
    assert np.linalg.norm(seen["moving"] - moving, axis=1).mean() < 1.5
    assert np.abs(seen["registered"] - fixed).max() < 1e-3


def test_the_module_takes_landmarks_and_its_own_transform_as_a_start(slices, slo, tmp_path, capsys):
    images = [str(slices / f"{name}.nrrd") for name in ("fixed", "moving")]
    marks = []
    for name, image, points in zip(("fixed", "moving"), images, slo.landmarks(2), strict=True):
        write_points(tmp_path / f"{name}.fcsv", points, itk_retina.read_image(image).geometry)
        marks += [f"--{name}Landmarks", str(tmp_path / f"{name}.fcsv")]
    assert slicer_run.main([*images, *marks, "--outputTransform", str(tmp_path / "first.h5")]) == 0
    assert slicer_run.main([*images, "--initialTransform", str(tmp_path / "first.h5")]) == 0
    assert len(re.findall("^ok: ", capsys.readouterr().out, re.MULTILINE)) == 2
    assert slicer_run.main([*images, *marks[:2]]) == 2
    assert "both images" in capsys.readouterr().err


def test_ctk_parses_the_description(caplog, capsys):
    assert cli.main(["slicer"]) == 0
    folder = Path(capsys.readouterr().out.strip())
    assert folder == MODULE and (folder / "ITKRetina.py").read_text().startswith("#!")
    module = ctk_cli.CLIModule(str(folder / "ITKRetina.xml"))
    arguments, options, _ = module.classifyParameters()
    # This parser remarks on every returned value and on a transform's reference, both of which Slicer wants.
    assert not [text for text in caplog.messages if not re.search("'reference'|cannot be passed", text)]
    assert [each.name for each in arguments] == ["fixedVolume", "movingVolume"]
    choices = {each.name: set(each.elements) for each in options if each.elements}
    assert choices == {"method": set(METHODS), "transformModel": {"automatic", *MODELS}}
    given = [word for each in options for word in (each.longflag, "1")]
    assert slicer_run.main([*given, "missing.nrrd", "missing.nrrd"]) == 2


def test_each_preset_has_a_folder_with_its_maps(tmp_path):
    for _ in range(2):
        assert cli.main(["slicer", "--presets", tmp_path]) == 0
    descriptions = sorted(tmp_path.glob("*/*.xml"))
    assert len(descriptions) == len({path.parent for path in descriptions}) == 8
    for path in descriptions:
        (preset,) = ElementTree.parse(path).getroot()
        assert set(preset.keys()) == {"id", "modality", "content", "description", "publications"}
        names = [file.get("Name") for file in preset.find("ParameterFiles")]
        assert names
        for name in names:
            assert (path.parent / name).read_text() == itk_retina.parameter_map_path(name[:-4]).read_text()
