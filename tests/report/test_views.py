"""What the report shows, in a real browser."""

from dataclasses import replace

import numpy as np
import pytest
from report_cases import BLUE, OK, RED, named, result_of, ring_result
from row_cases import scanned_map

from itk_retina.error_field import ErrorField
from itk_retina.images.geometry import Geometry, scaling_matrix
from itk_retina.images.image import Image
from itk_retina.report.page import write_report
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict, Window

VIEWS = ("Checkerboard", "Blend", "Swipe", "Flicker", "Side by side", "Before and after")


@pytest.fixture(scope="module")
def ring():
    return ring_result((700, 600), (400, 400), 0.9)[0]


@pytest.fixture(scope="module")
def plain():
    """A red image under a blue one."""
    return result_of(*(np.full((200, 200, 3), colour, np.uint8) for colour in ((200, 0, 0), (0, 0, 200))))


def blue_along_a_row(viewer):
    row = viewer.pixels()[200].astype(int)
    return row[row.sum(axis=1) > 150, BLUE] > 100


def test_every_view_and_overlay_of_the_demo_draws_something_of_its_own(show, demo_result):
    viewer, seen = show(demo_result), []
    assert demo_result.reason == viewer.page.locator("#reason").text_content()
    assert "not a medical device" in viewer.text("footer")
    for view in VIEWS:
        viewer.click(view)
        seen.append(viewer.pixels())
    seen.append(viewer.pixels(1))
    for key in "ageiw+":
        viewer.press(key)
        seen.append(viewer.pixels(1))
    assert all(pixels.std() > 15 for pixels in seen)
    assert len({pixels.tobytes() for pixels in seen}) == len(seen)
    assert viewer.page.evaluate("document.documentElement.scrollHeight <= innerHeight")


def test_tiles_blend_swipe_and_flicker_follow_their_controls(show, plain):
    viewer = show(plain)
    eight = blue_along_a_row(viewer)
    assert np.diff(eight).sum() == 7
    viewer.press("x")
    assert (blue_along_a_row(viewer)[::50] != eight[: len(blue_along_a_row(viewer))][::50]).mean() > 0.8
    viewer.press(*"[[[[")
    assert np.diff(blue_along_a_row(viewer)).sum() == 3

    viewer.press("b", *"]]]]]")
    assert viewer.pixels()[200, 500] == pytest.approx([50, 0, 150], abs=4)

    viewer.press("s")
    assert blue_along_a_row(viewer).mean() == pytest.approx(0.5, abs=0.02)
    viewer.drag(np.add(viewer.corner(), [viewer.pixels().shape[1] / 2, 100]), [-110, 0])
    assert blue_along_a_row(viewer).mean() == pytest.approx(0.75, abs=0.03)

    viewer.press("f")
    for side in ("Moving", "Fixed"):
        viewer.page.locator("figcaption", has_text=side).filter(has_not_text="|").first.wait_for()
    viewer.press("x")
    first = blue_along_a_row(viewer).mean()
    viewer.press("x")
    assert {round(first, 1), round(blue_along_a_row(viewer).mean(), 1)} == {0, 1}


@pytest.mark.parametrize(
    "case",
    [
        ((3008, 1960), (384, 384), 0.45),
        ((384, 384), (3008, 1960), 2.2),
        ((500, 125), (400, 400), (0.8, 3.2), (0.01, 0.04)),
    ],
    ids=["wide fixed", "wide moving", "tall pixels"],
)
def test_it_opens_on_the_overlap_with_matching_points_in_one_place(show, case):
    viewer = show(ring_result(*case)[0])
    viewer.press("f", "x")
    shown = [viewer.dots(RED), viewer.dots(BLUE)]
    viewer.press("x")
    red, blue = (
        max(first, viewer.dots(colour), key=len) for first, colour in zip(shown, (RED, BLUE), strict=True)
    )
    assert len(red) == 8
    assert np.abs(red - blue).max() < 0.4
    width, height = np.ptp(red, axis=0)
    assert height > 0.4 * viewer.pixels().shape[0]
    assert width / height == pytest.approx(0.5 / 0.6, rel=0.02)


def test_side_by_side_links_zoom_pan_and_cursor(show, ring):
    viewer = show(ring)
    viewer.press("d")
    before = viewer.dots(RED), viewer.dots(BLUE, 1)
    viewer.page.mouse.move(*before[0].mean(axis=0).tolist())
    viewer.page.mouse.wheel(0, 100)
    viewer.drag(before[0].mean(axis=0), [40, 0])
    red, blue = viewer.dots(RED), viewer.dots(BLUE, 1)
    for was, now in zip(before, (red, blue), strict=True):
        assert np.ptp(now, axis=0) / np.ptp(was, axis=0) == pytest.approx(1 / 1.4, rel=0.01)
        assert (now - was).mean(axis=0)[0] == pytest.approx(40, abs=3)
    viewer.page.mouse.move(*red[2].tolist())
    cross = np.argwhere(viewer.pixels(1).min(axis=2) > 170)[:, ::-1] + 0.5 + viewer.corner(1)
    assert (cross.min(axis=0) + cross.max(axis=0)) / 2 == pytest.approx(blue[2], abs=1.2)


def test_the_verdict_its_figures_and_its_windows_are_shown(show):
    windows = tuple(Window(x, 100, 100, 0.5, agrees) for x, agrees in ((50, True), (100, None), (150, False)))
    grey = np.full((201, 201), 130, np.uint8)
    viewer = show(result_of(grey, grey, verdict=replace(OK, status="uncertain", windows=windows)))
    assert viewer.text("#verdict").split() == ["Uncertain", "confidence", "0.97"]
    assert "Regions agreeing\n0.875" in viewer.text("#review > dl")
    viewer.press("a")
    assert viewer.text("#agreement-key").count("1 of 3") == 3
    pixels = viewer.pixels()
    quarter = pixels.shape[0] / 1.08 * 50 / 201
    for channel, side in ((1, -1), (RED, 1)):
        marked = np.argwhere(pixels[..., channel] > np.delete(pixels, channel, axis=2).max(axis=2) + 40.0)
        assert marked.mean(axis=0)[1] == pytest.approx(pixels.shape[1] / 2 + side * quarter, abs=2)


def test_a_failed_result_without_overlap_shows_both_images(show, plain):
    apart = Map(scaling_matrix((1, 1), (-500, 0)))
    viewer = show(replace(plain, map=apart, verdict=Verdict("failed", 0, "No.")))
    assert viewer.dots(RED)[0, 0] < viewer.dots(BLUE)[0, 0]
    assert "do not overlap" in viewer.text("#hint")
    assert viewer.page.locator("#rescue").is_visible()
    viewer.press(*"gebsfdtpl")


def test_volumes_show_three_slices_to_scale_and_no_outline_tools(show):
    pixels = np.full((15, 60, 40), 0.5, np.float32)
    pixels[0, 0, 0] = 0
    pixels[10:] = 1
    volume = Image(pixels, Geometry.of_pixels((40, 60, 15), (1.0, 1.0, 4.0)))
    viewer = show(result_of(volume, volume, method="intensity"))
    viewer.press("p")
    assert viewer.page.locator("#tools").is_hidden()
    assert viewer.page.locator("#outline").is_hidden()
    viewer.press("d")
    assert "resampled" in viewer.text("#hint")
    assert viewer.text("figcaption >> nth=1").endswith("aligned")
    viewer.press("c")
    viewer.click("x\N{EN DASH}z")
    bright = np.argwhere(viewer.pixels()[..., 0] > 128)
    height, width = np.ptp(bright, axis=0)
    assert height / width == pytest.approx(20 / 40, rel=0.03)
    assert bright[:, 0].max() < viewer.pixels().shape[0] / 2


def test_names_like_html_stay_text_and_no_folder_is_told(show, plain, tmp_path):
    names = "<img src=x onerror=alert(1)>$(id).png", "-<!--<script>'a' & $data.png"
    verdict = Verdict("failed", 0, "</script><b>so</b>", {"<i>": float("nan")})
    result = replace(named(plain, *(f"/clinic/Jane Roe/{name}" for name in names)), verdict=verdict)
    viewer = show(replace(result, settings={"method": "elastix:parameters=/clinic/Jane Roe/p.txt"}))
    assert viewer.text("h1") == f"{names[1]} on {names[0]}"
    assert viewer.text("#reason") == verdict.reason
    assert viewer.page.locator("img, i").count() == 0
    assert "Jane" not in (tmp_path / "result/report.html").read_text(encoding="utf-8")


def test_a_report_in_a_batch_leads_back_to_the_index(show, plain, tmp_path):
    assert show(plain).page.get_by_role("link").count() == 0
    write_report(plain, path := tmp_path / "result/report.html", in_batch=True)
    (tmp_path / "index.html").write_text("<title>All</title>")
    page = show(path=path).page
    page.get_by_role("link", name="All pairs").click()
    page.wait_for_url((tmp_path / "index.html").as_uri())


def test_the_review_works_inside_a_notebook(show, plain, tmp_path):
    path = tmp_path / "notebook.html"
    path.write_text('<meta charset="utf-8">' + plain.review()._repr_html_(), encoding="utf-8")
    page = show(path=path).page
    frame = page.frame_locator("iframe")
    frame.get_by_role("button", name="excellent").click()
    with page.expect_download() as caught:
        frame.get_by_role("button", name="Download").click()
    assert caught.value.path().read_text().startswith("id,grade,graded_at,stamp\nmoving.png,5,")


@pytest.mark.parametrize("kind", ["map", "inverse", "chain"])
def test_points_and_pictures_follow_the_rows_of_a_scan_across_a_jump(show, kind):
    first, second = (scanned_map((0, 0), (400, 400), (400, 400), each, jump=30, shear=60) for each in (4, 93))
    pixel_map = {"map": first, "inverse": first.inverse, "chain": first.then(second.inverse)}[kind]
    moving = np.full((400, 400, 3), 130, np.uint8)
    moving[:, 200:] = (0, 0, 250)
    viewer = show(replace(result_of(np.full_like(moving, 130), moving), map=pixel_map))
    points = np.random.default_rng(0).uniform(80, 320, (600, 2))
    carry = "([points, from, to]) => points.map((point) => state.scene.map.carry(point, from, to))"
    there = viewer.page.evaluate(carry, [points.tolist(), "fixed", "moving"])
    back = viewer.page.evaluate(carry, [pixel_map(points).tolist(), "moving", "fixed"])
    assert np.abs(there - pixel_map(points)).max() < 0.3
    assert np.abs(back - points).max() < 0.3
    viewer.press("b", *"]" * 10)
    x, y = np.array(viewer.page.evaluate("(all) => panes[0].toScreen(all)", points.tolist())).astype(int).T
    across = pixel_map(points)[:, 0] - 199.5
    clear = (np.abs(across) < 100) & (np.abs(across) > 1 + np.abs(pixel_map.jacobian(points)[:, 0]).sum(1))
    assert np.array_equal((viewer.pixels()[y, x, BLUE] > 190)[clear], across[clear] > 0)


@pytest.mark.parametrize(
    ("spacing", "largest"), [(None, "5 moving px"), ((0.01, 0.01), "50 \N{MICRO SIGN}m")]
)
def test_the_error_layer_colours_both_images_as_its_legend_says(show, spacing, largest):
    radii = np.repeat([[0.4, 4.5, np.inf]] * 2, 10, axis=1)
    verdict = replace(OK, errors=ErrorField(np.zeros(2), np.full(2, 199.0), radii))
    grey = Image(np.full((200, 200), 130, np.uint8), Geometry.of_pixels((200, 200), spacing))
    viewer = show(result_of(grey, grey, Map(scaling_matrix((-1, 1), (199, 0))), verdict))
    assert "Worst error (95%)\n4.5 px" in viewer.text("#review > dl")
    viewer.press("d", "u")
    legend = viewer.text("#error-classes").splitlines()
    assert legend[-2:] == [f"up to {largest}", "unsupported: it may be anywhere"]
    swatches = viewer.page.evaluate(
        "[...document.querySelectorAll('#error-classes span')].map((each) => each.style.backgroundColor)"
    )
    least, most = (np.array(swatches[index][4:-1].split(","), float) for index in (0, -2))
    for pane, order in ((0, 1), (1, -1)):
        pixels = viewer.pixels(pane)
        middle = pixels[pixels.shape[0] // 2].astype(float)
        small, large, none = (middle[int(at * len(middle)) :][:30] for at in (0.15, 0.47, 0.8)[::order])
        assert np.abs(small - (0.6 * least + 0.4 * 130)).max() < 3
        assert np.abs(large - (0.6 * most + 0.4 * 130)).max() < 3
        assert none[:, RED].max() > 200 > 130 > none[:, RED].min()
    viewer.press("u")
    assert viewer.page.locator("#errors-key").is_hidden()


def test_the_error_layer_of_a_volume_is_each_slices_own(show):
    volume = np.full((20, 20, 20), 130, np.uint8)
    radii = np.ones((20, 20, 20))
    radii[15:] = np.inf
    viewer = show(
        result_of(
            volume, volume, verdict=replace(OK, errors=ErrorField(*np.outer([0, 19], [1, 1, 1]), radii))
        )
    )
    viewer.press("u")
    assert not (viewer.pixels()[..., RED] > 200).any()
    viewer.click("x\N{EN DASH}z")
    hatched = viewer.pixels()[..., RED] > 200
    assert 0 < np.argwhere(hatched)[:, 0].max() < 0.3 * len(hatched)
