"""Outlines and landmarks, drawn in a real browser and handed to the commands."""

import shlex
from dataclasses import replace

import cv2
import numpy as np
import pytest
from report_cases import BLUE, RED, dotted, ring_result

import itk_retina
from itk_retina.cli import main
from itk_retina.io.points import read_landmarks


@pytest.fixture(scope="module")
def ring():
    return ring_result((700, 600), (400, 400), 0.9)


def outlining(show, result):
    viewer = show(result)
    viewer.click("Disc outline")
    return viewer


@pytest.mark.parametrize(
    ("case", "pane"),
    [
        (((3008, 1960), (384, 384), 0.45), 0),
        (((3008, 1960), (384, 384), 0.45), 1),
        (((384, 384), (2000, 1500), 2.2), 1),
    ],
    ids=["on the wide fixed image", "on the narrow moving image", "on the wide moving image"],
)
def test_an_outline_drawn_by_mouse_comes_back_through_disc(show, tmp_path, monkeypatch, case, pane):
    result, truth = ring_result(*case)
    monkeypatch.chdir(tmp_path)
    result.save("RESULT_FOLDER")
    viewer = show(path=tmp_path / "RESULT_FOLDER/report.html")
    viewer.click("Disc outline")
    viewer.click_at(viewer.dots((RED, BLUE)[pane], pane))
    viewer.page.select_option("#eye", "left")
    viewer.download("Download outline")
    assert main(shlex.split(viewer.text("#disc-command"))[1:]) == 0
    curves = read_landmarks("RESULT_FOLDER/disc/outline.csv")
    for curve, points in zip(curves, (truth, result.fixed_to_moving(truth)), strict=True):
        gaps = [cv2.pointPolygonTest(curve.astype(np.float32), point, True) for point in points.tolist()]
        assert np.abs(gaps).max() < 1

    area = float(viewer.text("#measures dd >> nth=0").split()[0])
    viewer.click("Clear")
    viewer.page.set_input_files("#outline-file", "RESULT_FOLDER/disc/outline.csv")
    assert float(viewer.text("#measures dd >> nth=0").split()[0]) == pytest.approx(area, rel=1e-3)


@pytest.mark.parametrize(
    ("eye", "spacing", "side"),
    [("left", None, "moving"), ("right", (0.011, 0.016), "moving"), ("right", (0.011, 0.016), "fixed")],
)
def test_the_live_plot_has_the_radii_that_python_measures(show, eye, spacing, side):
    result, _ = ring_result((700, 600), (400, 400), 0.9, moving_mm=spacing, eyes=(None, eye))
    viewer = outlining(show, result)
    viewer.page.select_option("#measured", side)
    viewer.click_at(viewer.dots(RED) + np.random.default_rng(3).uniform(-25, 25, (8, 2)))
    path = viewer.download("Download outline")
    fixed, moving = read_landmarks(path)
    assert np.abs(result.fixed_to_moving(fixed) - moving).max() < 0.02
    expected = itk_retina.measure_disc(result, path).sides[side].measurement
    assert viewer.page.evaluate("outline.measurement.radii") == pytest.approx(expected.radii, rel=2e-4)
    shown = dict(
        zip(*(viewer.page.locator(f"#measures {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True)
    )
    figures = {"area": expected.area, "mean": expected.mean_radius, **expected.quadrants}
    assert {name.lower(): float(text.split()[0]) for name, text in shown.items()} == pytest.approx(
        figures, rel=1e-3
    )
    assert shown["Nasal"].endswith(expected.unit)
    assert (np.ptp(viewer.pixels(2), axis=2) > 100).sum() > 300


@pytest.mark.parametrize("eyes", [(None, None), ("left", "right")])
def test_the_eye_is_never_guessed(show, eyes):
    viewer = outlining(show, ring_result((300, 300), (300, 300), 1, eyes=eyes)[0])
    viewer.click_at(viewer.dots(RED)[::2])
    assert "Choose" in viewer.text("#outline-state")
    assert "Temporal" not in viewer.text("#measures")
    assert "--eye" not in viewer.text("#disc-command")
    viewer.page.select_option("#eye", "right")
    assert "Temporal" in viewer.text("#measures")
    assert viewer.text("#disc-command").endswith("--eye right")


def test_an_outline_that_leaves_an_image_is_flagged(show):
    viewer = outlining(show, ring_result((700, 600), (400, 400), 0.9, eyes=("left", None))[0])
    viewer.click_at(viewer.dots(RED)[::2])
    assert "leaves" not in viewer.text("#outline-state")
    viewer.click_at(np.add(viewer.corner(), [3, 240]))
    assert "leaves the moving image" in viewer.text("#outline-state")


def test_points_are_inserted_moved_removed_undone_and_opened_again(show, ring, tmp_path):
    result, truth = ring
    viewer = outlining(show, result)
    red, blue = viewer.dots(RED), viewer.dots(BLUE, 1)
    viewer.click_at(red[[0, 2, 4, 6]])
    viewer.click_at(blue[[1, 5, 3]])
    viewer.click_at(red[7] + [30, 0])
    viewer.drag(red[7] + [30, 0], [-30, 0])
    viewer.click_at(blue[4], button="right")
    viewer.click("Clear")
    viewer.press("Control+z")
    saved = viewer.download("Download outline")
    assert read_landmarks(saved)[0] == pytest.approx(np.delete(truth, 4, axis=0), abs=1)

    viewer.drag(red[0], red[4] - red[0] - [40, 0])
    assert "crosses itself" in viewer.text("#outline-state")
    assert viewer.page.locator("#save-outline").is_disabled()

    (tmp_path / "other.csv").write_text("a,b\n1,2\n3,4\n5,7\n")
    viewer.page.set_input_files("#outline-file", tmp_path / "other.csv")
    viewer.page.get_by_text("no outline of this pair").wait_for()
    before = read_landmarks(saved)[0]
    # As Excel saves it where a comma is the decimal mark.
    saved.write_text(
        "\ufeff" + saved.read_text().replace(",", ";").replace(".", ","), "utf-8", newline="\r\n"
    )
    viewer.page.set_input_files("#outline-file", saved)
    assert read_landmarks(viewer.download("Download outline"))[0] == pytest.approx(before)


def test_an_outline_is_drawn_by_keyboard_alone(show, ring):
    viewer = outlining(show, ring[0])
    viewer.page.locator("canvas").first.focus()
    for arrow in ("ArrowRight", "ArrowDown", "ArrowLeft", "ArrowUp"):
        viewer.press("Enter", *[arrow] * 4)
    viewer.press("n", "Shift+ArrowLeft", "Shift+ArrowLeft")
    corners = read_landmarks(viewer.download("Download outline"))[0]
    side = corners[2, 1] - corners[1, 1]
    assert (corners - corners[2]) / side == pytest.approx(
        np.array([[-1.1, -1], [0, -1], [0, 0], [-1, 0]]), abs=0.01
    )


def test_leaving_asks_first_only_while_points_are_not_downloaded(show, ring):
    viewer, asked = outlining(show, ring[0]), []
    viewer.page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    viewer.click_at(viewer.dots(RED)[::2])
    viewer.page.evaluate("location.reload()")
    viewer.download("Download outline")
    viewer.page.reload()
    assert asked == ["beforeunload"]


def test_downloaded_landmarks_rescue_a_pair(show, photograph, slo, tmp_path, monkeypatch):
    # Turned a quarter, the SLO image lies beyond what the search is told to try.
    points, truth = slo.landmarks()
    turned, truth = np.rot90(slo.pixels), np.column_stack([truth[:, 1], len(slo.pixels) - 1 - truth[:, 0]])
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("my eye.png", photograph[..., ::-1])
    cv2.imwrite("slo's.png", turned)
    failed = itk_retina.register("my eye.png", "slo's.png", rotation=15)
    assert failed.status != "ok"

    # Dots, painted on the report's copy of the images, stand for the vessel forks that a user would find.
    def painted(source, places, channel):
        size = source.geometry.size
        pixels = dotted(size, places[[0, 6, 45]], np.divide(size, 80), channel)
        return replace(source, held=replace(source.image, pixels=pixels))

    viewer = show(
        replace(failed, fixed=painted(failed.fixed, points, RED), moving=painted(failed.moving, truth, BLUE))
    )
    viewer.click("Landmarks")
    red, blue = viewer.dots(RED), viewer.dots(BLUE, 1)
    # The turn takes the top left, the top right and the bottom to the bottom, the top and the right.
    pairs = [
        (red[red[:, 0].argmin()], blue[blue[:, 1].argmax()]),
        (red[red[:, 0].argmax()], blue[blue[:, 1].argmin()]),
        (blue[blue[:, 0].argmax()], red[red[:, 1].argmax()]),
    ]
    viewer.click_at([*pairs[0], pairs[1][0] + 30, *pairs[1], *pairs[2], red.mean(axis=0)])
    assert viewer.text("#landmarks-state") == "3 pairs of points. Now click point 4 on the right image."
    assert viewer.download("Download points").name == "landmarks.csv"
    assert main(shlex.split(viewer.text("#register-command"))[1:]) == 0
    assert np.abs(itk_retina.load("realigned").fixed_to_moving(points) - truth).mean() < 1
