"""A drawing on a real file:// page outlasts a reload and is downloaded, in Chromium and in Firefox."""

import json
from dataclasses import replace

import numpy as np
import pytest
from browsers import chromium, firefox
from report_cases import ring_eye

from itk_retina.eye.report.page import write_eye_report


@pytest.mark.parametrize("browser", [chromium, firefox])
def test_a_drawing_outlasts_a_reload_and_a_new_page(browser, tmp_path):
    (eye, dots), path = ring_eye(), tmp_path / "report.html"
    for name in ("browser", "downloads"):
        (tmp_path / name).mkdir()
    write_eye_report(replace(eye, placements=eye.placements[:3]), path)
    with browser(tmp_path / "browser") as visit, visit(tmp_path / "downloads") as user:
        user.goto(path)
        user.wait_for("[data-ready]")
        for key in "ptl.":
            user.press(key)
        box = user.all("canvas", "each.getBoundingClientRect().toJSON()")[0]
        middle, zoom = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2], box["height"] / 600
        for place in middle + zoom * (dots[1][::2] - 299.5):
            user.click_at(*place)
        assert not user.is_warned_on_leaving()

        write_eye_report(eye, path)
        user.goto("about:blank")
        user.goto(path)
        user.wait_for("[data-ready]")
        user.press("l")
        saved = user.download("#save-lesions")
    assert saved.name == "lesions.geojson"
    (feature,) = json.loads(saved.read_text(encoding="utf-8"))["features"]
    assert feature["properties"]["image"] == 1
    ((ring,),) = feature["geometry"]["coordinates"]
    assert np.array(ring[:-1]) == pytest.approx(dots[1][::2] + 0.5, abs=1)
