"""The commands that a page shows, from wherever it is opened."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from clinic_files import retina, second_view
from report_cases import BLUE, RED, ring_result
from study_files import summary

import itk_retina


@pytest.fixture(scope="module")
def ring():
    return ring_result((300, 300), (300, 300), 1, eyes=("left", None))[0]


@pytest.mark.parametrize(
    "name",
    ['it\'s $(touch x) `id` "a"; b! #c? 100%41 \\ é', "two\nlines\x1b '%s\n", os.fsdecode(b"caf\xe9 $HOME")],
    ids=["shell syntax", "control characters", "not UTF-8"],
)
def test_a_shell_takes_any_folder_for_its_name(show, ring, tmp_path, name):
    viewer = show(ring, name)
    viewer.press("l")
    assert os.path.normpath(viewer.arguments("register")[1]) == str(tmp_path / name)
    assert tmp_path.name not in (tmp_path / name / "report.html").read_text(encoding="utf-8")


def test_windows_and_web_addresses_get_their_own_forms(show, ring):
    page = show(ring).page
    for address, expected in {
        "file:///C:/Eye%20study/a&b/": r'itk-retina disc "C:\Eye study\a&b"',
        "file:///D:/": r'itk-retina disc "D:\."',
        "file://server/c$/out/": r'itk-retina disc "\\server\c$\out"',
        "file:///C:/$(calc)%20it's%20%25PATH%25/": r"& itk-retina disc 'C:\$(calc) it''s %PATH%'",
        "https://example.invalid/study/out/": "itk-retina disc .",
    }.items():
        assert page.evaluate("(address) => commandAt(new URL(address), 'disc').start", address) == expected
    in_firefox = {"protocol": "file:", "host": "", "pathname": "///server/share/out/"}
    assert page.evaluate("(at) => commandAt(at, 'disc').start", in_firefox).endswith(r'"\\server\share\out"')


def test_the_button_copies_the_whole_command(show, ring):
    viewer = show(ring)
    viewer.press("p")
    viewer.click_at(viewer.dots(RED))
    viewer.click("Copy command")
    viewer.page.evaluate(
        "addEventListener('paste', (event) => (window.pasted = event.clipboardData.getData('text')))"
    )
    viewer.press("Control+v")
    assert viewer.page.evaluate("window.pasted") == viewer.text("#disc-command")


def test_a_notebook_gets_python(show, ring, tmp_path):
    direct = show(ring)
    direct.press("p")
    path = tmp_path / "notebook.html"
    path.write_text(
        '<meta charset="utf-8"><body style="margin:0">' + ring.review()._repr_html_(), encoding="utf-8"
    )
    viewer = show(path=path)
    frame = viewer.page.frames[-1]
    frame.get_by_role("button", name="Disc outline").click()
    viewer.click_at(direct.dots(RED))
    names = {"itk_retina": itk_retina, "result": ring}
    area = eval(frame.inner_text("#disc-command"), names).moving.measurement.area
    assert area == pytest.approx(float(frame.inner_text("#measures dd").split()[0]), rel=1e-3)

    direct.press("l")
    frame.get_by_role("button", name="Landmarks").click()
    viewer.click_at(
        [direct.dots(colour, pane)[dot] for dot in (0, 3) for pane, colour in enumerate((RED, BLUE))]
    )
    exec(frame.inner_text("#register-command"), names)
    assert names["result"].settings["landmarks"]


def test_the_pasted_command_mends_a_cohort(show, tmp_path):
    photo = retina()
    view, truth = second_view(photo)
    for name, pixels in (("photos/a.png", photo), ("scans/a.png", np.rot90(view))):
        (tmp_path / name).parent.mkdir()
        PIL.Image.fromarray(pixels).save(tmp_path / name)
    (tmp_path / "pairs.csv").write_text("id,fixed,moving\nit's me,photos/a.png,scans/a.png\n")
    out = tmp_path / "my cohort"
    assert itk_retina.register_batch(tmp_path / "pairs.csv", out, rotation=15)[0].status != "ok"

    fixed = np.array([[90.0, 100], [230, 110], [150, 230]])
    x, y = (fixed @ truth[:, :2].T + truth[:, 2]).T
    moving = np.c_[y, len(view) - 1 - x]
    viewer = show(path=out / "it's me/report.html")
    viewer.press("l")
    for pair in zip(fixed.tolist(), moving.tolist(), strict=True):
        for pane, pixel in enumerate(pair):
            place = viewer.page.evaluate("([pane, pixel]) => panes[pane].toScreen([pixel])[0]", [pane, pixel])
            viewer.click_at(viewer.corner(pane) + place)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = viewer.page.locator("#register-command").text_content()
    subprocess.run(["sh", "-c", command], cwd=tmp_path / "scans", env=os.environ | {"PATH": path}, check=True)

    np.testing.assert_allclose(itk_retina.load(out / "it's me").fixed_to_moving(fixed), moving, atol=0.5)
    assert [(row["status"], row["by_hand"]) for row in summary(out).values()] == [("ok", "yes")]
    assert "All pairs" in (out / "it's me/report.html").read_text(encoding="utf-8")
