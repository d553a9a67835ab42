"""The report's file and the notebook's pictures, without a browser."""

import base64
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from report_cases import BLUE, RED, data_of, decoded, dots_in, result_of, ring_result

import itk_retina
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry, scaling_matrix
from itk_retina.images.image import Image
from itk_retina.report.facts import facts_of
from itk_retina.report.page import report_html
from itk_retina.report.pictures import displayable
from itk_retina.report.slices import scenes_of
from itk_retina.transforms import Map, Quadratic
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import lattice


def test_even_two_photographs_of_noise_stay_under_3_mb():
    noise = np.random.default_rng(0).integers(0, 256, (2, 1960, 3008, 3), np.uint8)
    bend = Quadratic.over(np.zeros(2), np.array([3008, 1960])).with_coefficients(np.ones((3, 2)))
    assert len(report_html(result_of(*noise, Map(scaling_matrix((1, 1), 900), (bend,)))).encode()) < 3e6


def test_the_overlap_keeps_the_detail_of_the_finer_image():
    stripes = np.tile(np.array([0, 0, 255, 255], np.uint8), (1960, 752))
    small = np.full((200, 200), 200, np.uint8)
    for images, matrix, layer in (
        ((stripes, small), scaling_matrix((0.25, 0.25), -200), "fixed"),
        ((small, stripes), scaling_matrix((4, 4), 800), "aligned"),
    ):
        data = data_of(result_of(*images, Map(matrix), method="none"))
        finest = data["pictures"][data["scenes"][0][layer]["pictures"][-1]]
        assert decoded(finest["url"]).std() > 85


def test_the_page_needs_no_heavy_library(tmp_path):
    code = """if True:
        import sys, numpy
        from report_cases import result_of
        from itk_retina.report.page import report_html
        for shape in (40, 40), (9, 40, 40):
            report_html(result_of(*numpy.random.default_rng(0).random((2, *shape))))
        print(*{"SimpleITK", "itk", "scipy", "matplotlib"} & set(sys.modules))
    """
    code = f"import sys; sys.path[:] = {sys.path!r}\n{code}"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []


@pytest.mark.parametrize(
    "kind", ["uint16", ">u2", "int16", "uint32", "int64", "float16", "float32", "float64"]
)
def test_any_pixel_type_is_shown_over_its_range(kind):
    ramp = np.tile(np.arange(256), (30, 1))
    pixels = (ramp * 4 + 1000).astype(kind)
    if pixels.dtype.kind == "f":
        pixels[0, :3], ramp[0, :3] = (np.nan, -np.inf, np.inf), (0, 0, 255)
    assert np.abs(displayable(Image.from_array(pixels)) - ramp).max() <= 1


def test_a_speck_on_a_flat_image_shows():
    pixels = np.zeros((600, 600), np.uint16)
    pixels[301, 301] = 1
    assert np.array_equal(displayable(Image.from_array(pixels)), 255 * pixels)


@pytest.mark.parametrize("seed", range(25))
def test_any_images_under_any_map_give_a_page_and_a_checkerboard(seed):
    random = np.random.default_rng(seed)

    def image():
        size = tuple(random.integers(16, 300, 2).tolist())
        pixels = random.random((*size[::-1], *[(), (2,), (3,), (4,), (6,)][random.integers(5)]))
        pixels = [pixels, pixels > 0.5, pixels * 0, pixels * np.nan, (pixels * 255).astype(np.uint8)]
        return Image(pixels[random.integers(5)], Geometry.of_pixels(size, tuple(random.uniform(0.1, 1, 2))))

    linear = (
        10 ** random.uniform(-2, 2) * rotation_matrix(random.uniform(0, 360)) * [1, random.choice([1, -1])]
    )
    bend = Quadratic.over(np.zeros(2), np.full(2, 200.0)).with_coefficients(random.normal(0, 30, (3, 2)))
    pixel_map = Map(affine_matrix(linear, *random.uniform(-100, 300, (2, 2))), (bend,) * (seed % 2))
    result = result_of(image(), image(), pixel_map, retinal=seed % 3 > 0)
    data = data_of(result)
    assert all(
        (np.diff(each["box"], axis=0) > 0).all() and decoded(each["url"]).size for each in data["pictures"]
    )
    assert max(result.checkerboard().shape) == 900


def test_the_grid_shows_what_an_affine_map_cannot_do():
    grey = np.full((201, 201), 200, np.uint8)
    bend = Quadratic.over(np.zeros(2), np.full(2, 200.0)).with_coefficients(
        np.array([[0, 3.0], [0, 0], [0, 0]])
    )
    grid = data_of(result_of(grey, grey, Map(np.eye(3), (bend,))))["scenes"][0]["grid"]
    shifts = np.frombuffer(base64.b64decode(grid["shifts"]), "<f4").reshape(-1, 2)
    squares = (lattice([grid["xs"], grid["ys"]])[:, 0] / 100 - 1) ** 2
    assert shifts == pytest.approx(np.column_stack([0 * squares, -3 * (squares - squares.mean())]), abs=0.01)


def test_slices_of_volumes_are_aligned_and_upright_however_the_voxels_are_stored():
    z, y, x = np.indices((21, 31, 41), dtype=float)
    values = x + 100 * y + 10_000 * z
    # The first index runs down, the second along x, and the third along y.
    geometry = Geometry((21, 41, 31), (1.0,) * 3, (0.0,) * 3, (0, 1, 0, 0, 0, 1, -1, 0, 0))
    stored = Image(values[::-1].transpose(1, 2, 0), geometry)
    to_plain = Map(np.array([[0, 1, 0, 0.5], [0, 0, 1, 0], [-1, 0, 0, 20], [0, 0, 0, 1]]))
    scenes = scenes_of(result_of(stored, values, to_plain))
    for scene, expected in zip(scenes, (values[10], values[::-1, 15], values[::-1, :, 20]), strict=True):
        assert scene.fixed.image.pixels == pytest.approx(expected)
        assert scene.moving.image.pixels[:, :-1] == pytest.approx(expected[:, :-1] + 0.5)


def test_every_figure_of_a_verdict_is_explained(demo_result, scene):
    general = itk_retina.register(scene[:160, :160], scene[4:164, :160], method="intensity")
    for result in (demo_result, general):
        facts = facts_of(result)
        assert len(facts) > len(result.verdict.figures) > 3
        assert [fact.name for fact in facts if not fact.meaning] == ["Fixed image", "Moving image"]
    assert 'meaning">How surely this is one eye' in report_html(demo_result)


def test_the_checkerboard_is_plotted_in_fixed_pixels():
    result, points = ring_result((500, 125), (400, 400), (0.8, 3.2), (0.01, 0.04))
    ax = result.plot_checkerboard(2, ax=Figure().subplots())
    pixels, (left, right, bottom, top) = ax.images[0].get_array().data, ax.images[0].get_extent()
    assert np.array_equal(pixels, result.checkerboard(2))
    assert ax.get_aspect() == pytest.approx(4, rel=0.01)
    for colour, expected in ((RED, points[[0, 1, 4, 5]]), (BLUE, points[[2, 3, 6, 7]])):
        found = dots_in(pixels, colour) / pixels.shape[1::-1] * [right - left, bottom - top] + [left, top]
        assert found == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("shape", [(60, 80), (10, 30, 40)])
def test_the_joint_histogram_counts_the_overlap(shape):
    fixed = np.random.default_rng(0).integers(0, 4000, shape, np.uint16)
    shift = Map(scaling_matrix(np.ones(len(shape)), np.eye(len(shape))[0] * -10))
    result = result_of(fixed, 5000 - fixed[..., 10:], shift, method="intensity")
    counts = result.plot_joint_histogram(16, ax=Figure().subplots()).collections[0].get_array().filled(0)
    assert np.nansum(counts) == pytest.approx(fixed[..., 10:].size, rel=0.03)  # less a few on the very edge
    assert np.nansum(np.diag(counts[::-1])) > 0.995 * np.nansum(counts)
    with pytest.raises(InputError, match="do not overlap"):
        replace(result, map=Map(scaling_matrix(np.ones(len(shape)), 500))).plot_joint_histogram()


@pytest.mark.parametrize("count", [0, 2.5, "8", 10**9])
def test_a_bad_count_is_named(count):
    result = result_of(*np.ones((2, 20, 20)))
    for call, name in ((result.checkerboard, "tiles"), (result.plot_joint_histogram, "bins")):
        with pytest.raises(InputError, match=f"{name}: expected"):
            call(count)


def test_a_notebook_shows_the_verdict_even_when_the_images_are_gone(demo_result, tmp_path):
    result = replace(demo_result, verdict=replace(demo_result.verdict, reason="a <b> c"))
    shown = result._repr_html_()
    assert "a &lt;b&gt; c" in shown
    assert "<script" not in shown
    assert np.abs(decoded(re.search('src="(.*?)"', shown)[1]) - result.checkerboard().astype(int)).mean() < 4
    result.save(tmp_path, report=False)
    (tmp_path / "moving.png").unlink()
    assert re.search(r"(?s)>OK<.*No picture: .*moving\.png", itk_retina.load(tmp_path)._repr_html_())
