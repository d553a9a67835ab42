import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from itk_retina import load
from itk_retina.cli import COMMANDS, main


def test_the_demo_says_that_it_is_simulated_and_how_wrong_it_is(demo_run, tmp_path, capsys):
    folder, summary = demo_run
    assert summary["true_error_px"] < 0.3
    assert main(["demo", "-o", shutil.copytree(folder, tmp_path / "again")]) == 0
    assert "simulated" in capsys.readouterr().out


def test_the_demo_leaves_a_users_image_alone(tmp_path, capsys):
    Image.new("L", (30, 30)).save(tmp_path / "slo.png")
    assert main(["demo", "-o", tmp_path]) == 2
    assert "slo.png" in capsys.readouterr().err
    with Image.open(tmp_path / "slo.png") as kept:
        assert kept.size == (30, 30)


def test_the_default_path_imports_no_heavy_library(demo, tmp_path):
    script = (
        "import sys; from itk_retina.cli import main; status = main(sys.argv[1:]);"
        "print(status, *{'itk', 'scipy', 'matplotlib', 'pydicom'} & set(sys.modules))"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "register",
        demo / "fundus.jpg",
        demo / "slo.png",
        "-o",
        tmp_path,
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (run.stdout.splitlines()[-1], run.stderr) == ("0", "")
    written = {path.name for path in tmp_path.iterdir()}
    assert written == {"result.json", "transform.h5", "registered.png", "report.html"}


def test_a_doubtful_result_is_written_with_status_3(demo, slo, tmp_path, capsys):
    Image.fromarray(slo.pixels.T).save(tmp_path / "other.png")
    assert (
        main(["register", demo / "fundus.jpg", tmp_path / "other.png", "-o", tmp_path / "out", "--json"]) == 3
    )
    assert json.loads(capsys.readouterr().out)["status"] == load(tmp_path / "out").status == "failed"


def test_apply_carries_points_and_images_both_ways(demo, slo, tmp_path):
    fixed, moving = slo.landmarks()
    for to, given, expected in (("fixed", moving, fixed), ("moving", fixed, moving)):
        np.savetxt(tmp_path / "in.csv", given, delimiter=",", header="x,y", comments="")
        assert main(["apply", demo, tmp_path / "in.csv", "--to", to, "-o", tmp_path / f"{to}.csv"]) == 0
        np.testing.assert_allclose(
            np.loadtxt(tmp_path / f"{to}.csv", delimiter=",", skiprows=1, usecols=(0, 1)), expected, atol=1
        )
    assert main(["apply", demo, demo / "slo.png", "-o", tmp_path / "slo.png"]) == 0
    assert (tmp_path / "slo.png").read_bytes() == (demo / "registered.png").read_bytes()
    assert main(["apply", demo, demo / "fundus.jpg", "--to", "moving", "-o", tmp_path / "fundus.png"]) == 0
    with Image.open(tmp_path / "fundus.png") as carried:
        assert (carried.size, carried.mode) == ((512, 512), "RGB")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"usage: itk-retina {name}" in capsys.readouterr().out


def test_verbose_shows_the_stages_before_or_after_the_command_and_from_workers(demo, tmp_path, capfd):
    images = [demo / "fundus.jpg", demo / "slo.png"]
    for words in (
        ["-v", "register", *images],
        ["register", *images, "--verbose"],
        ["batch", "-v", "--fixed", images[0], "--moving", images[1]],
    ):
        assert main([*words, "-o", tmp_path]) == 0
        assert capfd.readouterr().err.count("judge: {'evidence'") == 1
    assert main(["register", *images, "-o", tmp_path]) == 0
    assert not capfd.readouterr().err
