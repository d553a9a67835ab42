"""Drawing lesions on an eye's page, and opening them again."""

import json

import numpy as np
import pytest
from report_cases import RED, ring_eye

from itk_retina.eye.report.notebook import eye_review

EYE, DOTS = ring_eye()


@pytest.fixture
def viewer(show):
    viewer = show(EYE)
    viewer.press("l")
    return viewer


def square(centre, reach):
    return centre + reach * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])


def draw(viewer, places):
    viewer.click_at([*places, places[0]])


def features_of(viewer):
    path = viewer.download("Download lesions.geojson")
    assert path.name == "lesions.geojson"
    saved = json.loads(path.read_text(encoding="utf-8"))
    assert saved["type"] == "FeatureCollection"
    return saved["features"]


def ordered(points):
    return np.array(sorted(np.array(points).tolist(), key=lambda point: point[0] + 0.37 * point[1]))


def signed_area(ring):
    x, y = np.array(ring).T
    return (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def test_foci_holes_and_dates_are_saved_in_each_images_own_pixels(viewer, tmp_path):
    viewer.press(".")
    dots = viewer.dots(RED)
    middle = dots.mean(axis=0)
    for ring in (square(middle, 50), dots, square(middle, 20), square(middle + 170, 20)):
        draw(viewer, ring)
    assert viewer.text("#lesion-state") == "3 foci, 1 hole."
    viewer.press(".", "s", ",", ",")
    viewer.page.click("#date", position={"x": 10, "y": 10})
    viewer.page.keyboard.type("03032021m")
    viewer.click("Next image")
    assert "saved as having no lesion: [0]." in viewer.text("#lesion-doubts")
    dated, drawn, inherited = features_of(viewer)

    assert dated["geometry"] == {"type": "MultiPolygon", "coordinates": []}
    for index, (feature, date) in enumerate(((dated, "2021-03-03"), (drawn, None), (inherited, None))):
        identity = EYE.placements[index].source.identity
        assert feature["properties"] == {"image": index, "identity": identity, "date": date}
    polygons = drawn["geometry"]["coordinates"]
    assert [len(rings) for rings in polygons] == [2, 1, 1]
    assert all(ring[0] == ring[-1] for rings in polygons for ring in rings)
    assert signed_area(polygons[0][0]) > -signed_area(polygons[0][1]) > 0
    for index, feature in ((1, drawn), (2, inherited)):
        outer = feature["geometry"]["coordinates"][0][0][:-1]
        assert ordered(outer) == pytest.approx(ordered(DOTS[index] + 0.5), abs=0.3)
    assert viewer.arguments("lesions") == ["lesions", str(tmp_path / "result"), "lesions.geojson"]


def test_an_outline_is_edited_and_each_step_undone(viewer):
    def pixels():
        return viewer.page.evaluate("state.image.lesion.shape.rings")

    corners = square(viewer.dots(RED).mean(axis=0), 80)
    draw(viewer, corners)
    steps = [pixels()]
    viewer.click_at(corners[:2].mean(axis=0))
    steps.append(pixels())
    assert steps[1][0][1] == pytest.approx(np.mean(steps[0][0][:2], axis=0), abs=0.01)
    viewer.drag(corners[0], [300, 60])
    steps.append(pixels())
    assert "Outlines cross on image 0" in viewer.text("#lesion-doubts")
    assert viewer.page.is_disabled("#save-lesions")
    viewer.press("Delete")
    steps.append(pixels())
    assert viewer.page.is_enabled("#save-lesions")
    viewer.click_at(corners[2])
    viewer.press("d")
    assert not pixels()
    for expected in reversed(steps):
        viewer.press("z")
        assert pixels() == expected


def test_outlines_are_traced_by_hand_and_set_by_keyboard(viewer):
    dots, mouse = viewer.dots(RED), viewer.page.mouse
    viewer.press("h")
    mouse.move(*dots[0])
    mouse.down()
    for dot in (*dots[1:], dots[0], dots[0] + 0.5 * (dots[1] - dots[0])):
        mouse.move(*dot, steps=2)
    mouse.up()
    viewer.page.focus("canvas")
    viewer.press("Enter", *["ArrowRight"] * 4, "Enter", *["ArrowDown"] * 4, "Enter", "c")
    ((outer, hole),) = features_of(viewer)[0]["geometry"]["coordinates"]
    assert signed_area(outer) == pytest.approx(signed_area([*DOTS[0], DOTS[0][0]]), rel=0.01)
    assert len(hole) == 4
    assert [200, 200] in hole


def test_dates_put_the_visits_in_order(viewer):
    for date in ("2024-01-01", "2022-01-01", "2023-01-01"):
        viewer.page.fill("#date", date)
        draw(viewer, viewer.dots(RED)[::2])
        viewer.click("Next image")
    viewer.press(".")
    assert viewer.text("#inherit") == "Start from image 2's"
    viewer.press(".")
    assert viewer.page.is_disabled("#inherit")
    viewer.press("v")
    assert viewer.page.input_value("#slider") == "0"


def test_a_saved_file_opens_again_and_a_bad_one_changes_nothing(viewer, tmp_path):
    def opened(text):
        (tmp_path / "given.geojson").write_text(text, encoding="utf-8")
        viewer.page.set_input_files("#lesions-file", tmp_path / "given.geojson")
        viewer.page.wait_for_function("() => !byId('lesions-file').value")
        return viewer.page.locator("#lesion-doubts").text_content()

    rings = [[*square(200.0, reach).tolist(), [200 - reach] * 2] for reach in (90, 30)]
    feature = {
        "type": "Feature",
        "geometry": {"type": "MultiPolygon", "coordinates": [[rings[0][::-1], rings[1]]]},
        "properties": {"image": 1, "identity": EYE.placements[1].source.identity, "date": "2020-02-29"},
    }
    good = json.dumps({"type": "FeatureCollection", "features": [feature]})
    assert not opened("\N{BYTE ORDER MARK}" + good.replace('"image": 1', '"image": 7'))
    for text, problem in {
        good[:-5]: "not JSON",
        "null": "not JSON",
        "[]": "no FeatureCollection",
        good.replace("02-29", "02-30"): "date of image 1",
        good.replace("290.0", "601"): "leaves the image",
        good.replace("290.0", '"290"'): "not made of polygons",
        good.replace("MultiPolygon", "constructor"): "not made of polygons",
        good.replace(feature["properties"]["identity"], "other"): "none of this page's images",
    }.items():
        assert problem in opened(text)
    assert features_of(viewer) == [feature]


def test_a_notebook_warns_that_it_keeps_no_drawing(show, tmp_path):
    (tmp_path / "notebook.html").write_text(eye_review(EYE)._repr_html_(), encoding="utf-8")
    frame = show(path=tmp_path / "notebook.html").page.frames[-1]
    frame.click("[value=lesions]")
    frame.fill("#date", "2020-01-01")
    assert "cannot keep the drawing" in frame.inner_text("#lesion-doubts")
    assert frame.inner_text("#lesions-command") == "itk-retina lesions DIR lesions.geojson"
