"""The montage, the graph, the visits and the change view, in a browser."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from report_cases import OK, RED, dotted, eye_of, ring_eye

from itk_retina import simulate
from itk_retina.eye.parts import Link
from itk_retina.images.resample import sample
from itk_retina.transforms import Map, RowMotion
from itk_retina.transforms.fit import affine_matrix, rotation_matrix


def caption(viewer):
    viewer.pixels()
    return viewer.page.locator("figcaption").first.inner_text()


def test_the_dots_stand_still_from_the_montage_through_the_visits(show):
    viewer = show(ring_eye()[0])
    viewer.press("a", "+")
    expected = viewer.dots(RED)
    assert len(expected) == 8
    viewer.press("v")
    for index in (0, 1, 2):
        assert caption(viewer).startswith(f"[{index}] image_00{index}.")
        assert viewer.dots(RED) == pytest.approx(expected, abs=0.6)
        viewer.press("]")
    viewer.press("f")
    viewer.page.wait_for_function("() => state.image.index === 0")
    viewer.press("x")
    stopped = caption(viewer)
    viewer.page.wait_for_timeout(600)
    assert caption(viewer) == stopped
    assert viewer.page.evaluate("document.documentElement.scrollHeight <= innerHeight")


def test_a_click_on_a_link_compares_its_images(show):
    eye, _ = ring_eye()
    links = (replace(eye.links[0], guided=True), eye.links[1], Link(2, 0, Map.identity(), OK, false=True))
    viewer = show(replace(eye, links=links))
    classes = viewer.page.locator("#graph .link").evaluate_all(
        "all => all.map(each => each.className.baseVal)"
    )
    assert classes == ["link ok guided", "link false", "link ok"]
    middle = """(path) => {
        const point = path.getPointAtLength(path.getTotalLength() / 2);
        const { x, y } = point.matrixTransform(path.getScreenCTM());
        return [x, y];
    }"""
    viewer.click_at(viewer.page.locator("[data-ends='1 2'] path").first.evaluate(middle))
    assert caption(viewer) == "Fixed: [1] image_001.png · Moving: [2] image_002.nrrd"
    viewer.press("f", "x")
    first = viewer.dots(RED)
    viewer.press("x")
    assert len(first) == 8
    assert viewer.dots(RED) == pytest.approx(first, abs=0.5)
    viewer.press(",")
    assert "False link" in viewer.text("#pair-doubts")

    viewer.page.click("#graph .node.failed")
    assert "Image 3 is failed. Its vessels are failed." in viewer.text("#pair-doubts")
    assert viewer.page.get_by_role("button", name="Blend").is_disabled()
    assert len(viewer.dots(RED, 1)) == 8
    viewer.press(".")
    assert viewer.page.get_by_role("button", name="Blend").is_enabled()


def test_a_frame_with_a_saccade_is_straightened(show):
    points = np.array([[x, y] for y in (60.0, 150, 250, 340) for x in (110, 300)])
    knots = np.where(np.arange(100)[:, None] < 50, 0, [25.0, 6])
    jump = Map(np.eye(3), (RowMotion(np.diag([1, 0.25, 1]), knots),))
    frames = [dotted((400, 400), each, np.full(2, 6), RED) for each in (points, jump.inverse(points))]
    viewer = show(eye_of(frames, [Map.identity(), jump]))
    viewer.press("v")
    expected = viewer.dots(RED)
    viewer.press(".")
    assert viewer.dots(RED) == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(
    ("before", "after", "depth"), [(50, 58, 0.45), (0, 115, 0.45), (60, 60, 0.45), (30, 45, 1.5)]
)
def test_the_change_view_shows_growth_and_not_lighting(show, before, after, depth):
    retina = cv2.resize(simulate.photograph()[300:1100, 300:1100], (400, 400), interpolation=cv2.INTER_AREA)
    y, x = np.indices((400, 400))
    radius, random = np.hypot(x - 220, y - 190), np.random.default_rng(0)

    def painted(size):
        return retina * (1 + (depth - 1) * np.clip(size - radius, 0, 1))[..., None]

    turned = Map(affine_matrix(rotation_matrix(6), np.full(2, 200), np.array([206, 195])))
    light = (0.55 + x / 700) * (1 - 0.35 * (np.hypot(x - 150, y - 220) / 300) ** 2)
    second = (
        255 * (cv2.GaussianBlur(sample(painted(after), turned.on_grid((400, 400))), (0, 0), 0.8) / 255) ** 0.8
    )
    images = [painted(before), second * light[..., None] + 8]
    images = [np.clip(each + random.normal(0, 2, each.shape), 0, 255).astype(np.uint8) for each in images]
    viewer = show(eye_of(images, [Map.identity(), turned]))
    viewer.press("p", "t")
    screen = viewer.pixels().astype(int)
    a, d, e, f = viewer.page.evaluate("[...'adef'].map((key) => panes[0].matrix[key])")
    seen = screen[np.clip(d * y + f, 0, len(screen) - 1).astype(int), (a * x + e).astype(int)]
    colour = (seen[..., 0] - seen[..., 2]) * np.sign(1 - depth)
    if after > before:
        assert (colour[(radius > before + 1) & (radius < after - 2)] > 100).mean() > 0.97
    assert (np.abs(colour[(radius < before - 4) | (radius > after + 3)]) > 50).mean() < 0.003
    assert not viewer.page.is_visible("#pair-doubts")


def test_the_change_view_does_not_compare_the_black_over_text(show):
    retina = simulate.photograph()[400:1000, 400:1000, 1]
    images = [retina[:400, :400].copy(), retina[30:430, 20:420].copy()]
    for pixels, place in zip(images, [(60, 90), (150, 290)], strict=True):
        cv2.putText(pixels, "JANE DOE 1947", place, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2)
    viewer = show(eye_of(images, [Map.identity(), Map(np.array([[1, 0, 20], [0, 1, 30], [0, 0, 1.0]]))]))
    viewer.press("p", "t")
    screen = viewer.pixels().astype(int)
    assert (np.abs(screen[..., 0] - screen[..., 2]) > 50).mean() < 0.001
    assert not viewer.page.locator("#same-names").count()


def test_the_change_view_doubts_two_modalities(show):
    green = simulate.photograph()[400:1000:2, 400:1000:2, 1]
    viewer = show(eye_of([green, 255 - green]))
    viewer.press("p", "t")
    assert "two modalities" in viewer.text("#pair-doubts")


def test_names_stay_text_and_an_eye_without_links_opens(show):
    name = "<img src=x onerror=alert(1)>'\"<!--<script>.png"
    eye = eye_of([np.full((60, 60), 200, np.uint8)] * 2, statuses={1: "failed"})
    renamed = [
        replace(each, source=replace(each.source, path=Path("jane_doe", name), saved_identity="a"))
        for each in eye.placements
    ]
    viewer = show(replace(eye, placements=tuple(renamed)))
    assert viewer.page.locator("#images button").all_inner_texts() == [name, name]
    assert "images.csv" in viewer.text("#same-names")
    viewer.press("v", ".", "]", "f", "x", "p", ".", "t", "e", "l", ".")
    assert caption(viewer) == f"[1] {name} · failed"
    assert not viewer.page.locator("img").count()
    assert "jane_doe" not in viewer.page.content()
