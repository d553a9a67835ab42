"""`Result.pair`, against images whose pixels say where they lie."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import exports
import eye_cases
import numpy as np
import pytest
import SimpleITK as sitk
from report.test_imaged_field import BURNT, round_field
from report_cases import OK, result_of
from study_files import contents, write_pair

import itk_retina
from itk_retina import Geometry, Image, InputError, read_image
from itk_retina.cli import main
from itk_retina.images.geometry import scaling_matrix
from itk_retina.transforms import Map, Quadratic
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import spread

CROPS = ("overlap", "fixed", "moving", "union")
CURVE = Quadratic.over(np.zeros(2), np.array([300.0, 200])).with_coefficients(np.full((3, 2), 1.5))
# The moving image is twice as fine, and juts out to the right and below.
TRUTH = Map(affine_matrix(2 * rotation_matrix(10), np.array([260.0, 160]), np.array([160.0, 140])), (CURVE,))


def ramps():
    """In both images, a pixel holds its x and y in the fixed image, and a constant."""

    def places(size, to_fixed):
        pixels = np.indices(size[::-1]).reshape(2, -1)[::-1].T.astype(float)
        found = 1000 + to_fixed(pixels).reshape(*size[::-1], 2)
        return np.dstack([found, np.full(size[::-1], 1100)]).astype(np.float32)

    return result_of(places((300, 200), Map.identity()), places((320, 280), TRUTH.inverse), TRUTH)


@pytest.fixture(scope="module")
def ramp():
    return ramps()


@pytest.mark.parametrize("crop", CROPS)
@pytest.mark.parametrize("size", [None, 128, (150, 90)])
def test_both_images_show_the_same_place_on_square_pixels(ramp, crop, size):
    grid = ramp.pair_grid(crop, size)
    fixed, moving, valid = ramp.pair(crop=crop, size=size)
    assert (fixed.dtype, moving.dtype, valid.dtype) == (np.float32, np.float32, bool)
    assert fixed.shape == moving.shape == (*valid.shape, 3)
    assert size is None or valid.shape[::-1] == tuple(np.broadcast_to(size, 2))
    inner = cv2.erode(valid.view(np.uint8), np.ones((5, 5)), borderValue=0).view(bool)
    assert np.abs(fixed - moving)[inner].max() < 0.1
    points = np.argwhere(inner)[::50, ::-1].astype(float)
    np.testing.assert_allclose(grid.to_fixed(points), fixed[inner][::50, :2] - 1000, atol=0.1)
    np.testing.assert_allclose(grid.to_moving(points), TRUTH(grid.to_fixed(points)), atol=1e-4)
    linear = (grid.to_moving if crop == "moving" else grid.to_fixed).affine[:2, :2]
    np.testing.assert_allclose(linear, linear[0, 0] * np.eye(2))
    both = (fixed[..., 2] > 0) & (moving[..., 2] > 0)
    assert both[valid].all() and valid[both].mean() > 0.98


def test_each_crop_holds_what_it_names_and_no_more(ramp):
    np.testing.assert_array_equal(ramp.pair("fixed").fixed, ramp.fixed.image.pixels)
    np.testing.assert_array_equal(ramp.pair("fixed").moving, ramp.warp())
    np.testing.assert_array_equal(ramp.pair("moving").moving, ramp.moving.image.pixels)
    shared, overlap = ramp.pair("fixed").valid, ramp.pair().valid
    assert overlap.sum() == pytest.approx(shared.sum(), abs=5)
    assert all(edge.any() for edge in (overlap[0], overlap[-1], overlap[:, 0], overlap[:, -1]))
    union = ramp.pair("union")
    corners = TRUTH.inverse(spread((320, 280), 2))
    assert (corners.max(axis=0) > [340, 230]).all()
    np.testing.assert_allclose(union.valid.shape[::-1], corners.max(axis=0) + 1, atol=1)
    np.testing.assert_array_equal(union.fixed[:200, :300], ramp.fixed.image.pixels)
    assert (union.moving[..., 2] > 0).sum() == pytest.approx(320 * 280 / 4, rel=0.02)


def test_oblong_pixels_become_square_and_keep_their_place(scene):
    grey = cv2.resize(exports.view(scene), (400, 100), interpolation=cv2.INTER_AREA)
    image = Image(grey.astype(np.uint16) * 200, Geometry.of_pixels((400, 100), (0.015, 0.06)))
    result = result_of(image, image)
    assert result.pair("fixed").fixed.shape == (400, 400)
    grid = result.pair_grid("fixed", 200)
    assert grid.geometry.spacing == pytest.approx((0.03, 0.03))
    carried = grid.warp(image.to_sitk(), on="moving")
    assert carried.GetPixelID() == sitk.sitkUInt16
    np.testing.assert_allclose(carried.GetOrigin(), (0.0075, -0.015))


def test_a_fine_grating_does_not_alias():
    grating = 128 + 100 * np.sin(np.arange(900) * 2 * np.pi / 2.9) * np.ones((900, 1))
    result = result_of(*[grating.round().astype(np.uint8)] * 2, Map(scaling_matrix((1, 1), 3.3)))
    for pixels in result.pair("fixed", 100)[:2]:
        assert pixels[5:-5, 5:-5].std() < 0.1 * grating.std()


def test_labels_land_with_their_image_and_gain_no_value(ramp):
    grid = ramp.pair_grid("union", 200)
    for side, pixels in zip(("fixed", "moving"), grid.pair(), strict=False):
        x = getattr(ramp, side).image.pixels[..., 0]
        carried = grid.warp(np.select([x > 1270, x > 1220], [9, 4]).astype(np.uint8), on=side, labels=True)
        assert set(np.unique(carried)) == {0, 4, 9}
        assert (carried == np.select([pixels[..., 0] > 1270, pixels[..., 0] > 1220], [9, 4])).mean() > 0.995
    with pytest.raises(InputError, match="check the direction"):
        grid.warp(np.zeros((200, 300), np.uint8), on="moving")


@pytest.mark.parametrize(
    ("kind", "retinal"),
    [*((kind, True) for kind in BURNT), ("touching the rim", False), ("uneven surround", False)],
)
def test_no_surround_rim_banner_or_text_is_valid(scene, kind, retinal):
    """The retina is grey, and the text has a colour."""
    pixels = BURNT[kind](exports.view(scene))
    result = result_of(pixels, pixels, retinal=retinal)
    fixed, _, valid = result.pair("fixed", 300)
    for shown, field in ((pixels, result.imaged_field("moving")), (fixed, valid)):
        assert np.ptp(shown[field][:, :3], axis=1).max() <= 12
        assert shown[field].min() >= 0.8 * exports.view(scene).min()
    smallest_aperture = np.pi * (0.46 * exports.SIDE) ** 2
    assert result.imaged_field("fixed").sum() > 0.9 * smallest_aperture


def test_the_imaged_field_is_the_aperture_to_within_its_rim_and_has_no_missing_value(scene):
    grey = round_field(exports.view(scene)).astype(np.float32)
    grey[200:220, 300:340] = np.nan
    result = result_of(grey, grey, Map(scaling_matrix((1, 1), 0.5)), retinal=True)
    field = result.imaged_field("fixed")
    assert not field[~(grey > 0)].any()
    assert field.sum() > 0.92 * (grey > 0).sum()
    fixed, moving, valid = result.pair(size=64)
    assert (fixed[valid] > 0).all() and (moving[valid] > 0).all()


def test_the_black_between_a_vessel_maps_vessels_is_valid(scene):
    grey = exports.view(scene)
    vessels = (exports.blur(grey, 1) < exports.blur(grey, 6) - 3) * np.uint8(255)
    fixed, _, valid = result_of(vessels, grey, retinal=True).pair("fixed", 200)
    assert valid.mean() > 0.8
    assert set(np.unique(fixed)) == {0, 255}


def test_loaded_inverted_and_chained_results_and_an_eyes_give_pairs(tmp_path):
    eye = itk_retina.align([each.pixels for each in eye_cases.fields()[:3]])
    result = eye.between(1, 2)
    result.save(tmp_path, report=False)
    expected = result.pair("fixed", 128)
    chained = eye.between(1, 0).then(eye.between(0, 2))
    for fixed, moving, valid in (itk_retina.load(tmp_path).pair("fixed", 128), chained.pair("fixed", 128)):
        assert (valid == expected.valid).mean() > 0.998
        assert np.abs(moving.astype(int) - expected.moving)[valid].mean() < 0.5
        assert min(fixed[valid][:, 0].min(), moving[valid][:, 0].min()) > 60
    np.testing.assert_array_equal(result.inverse().pair("moving", 128).fixed, expected.moving)
    first, second = eye_cases.fields()[1:3]
    points = result.pair_grid("fixed", 128).to_fixed(spread((128, 128), 128))
    places = points, second.to_photograph.inverse(first.to_photograph(points))
    radius = np.max([np.linalg.norm(each - 191.5, axis=1) for each in places], axis=0).reshape(128, 128) / 384
    assert expected.valid[radius < 0.46].all() and not expected.valid[radius > 0.485].any()


def test_what_has_no_pair_is_refused(ramp):
    apart = replace(ramp, map=Map(scaling_matrix((1, 1), -400)))
    volume = result_of(*[np.ones((20, 20, 20), np.uint8)] * 2, Map.identity(3))
    for cause, call in {
        "failed": replace(ramp, verdict=replace(OK, status="failed")).pair,
        "no retina in common": apart.pair,
        "is a volume": volume.pair,
        "only 2D": lambda: volume.imaged_field("fixed"),
        "crop: expected": lambda: ramp.pair("both"),
        "as the side": lambda: ramp.imaged_field("left"),
        "past the limit": lambda: ramp.pair(size=10**6),
        "megapixels": lambda: replace(ramp, map=Map(scaling_matrix((1e-3, 1e-3)))).pair("union"),
    }.items():
        with pytest.raises(InputError, match=cause):
            call()
    for size in (0, -5, 1.5, True, "512", (1, 2, 3), (64, 0), (), np.nan):
        with pytest.raises(InputError, match="size: expected"):
            ramp.pair(size=size)
    assert apart.pair("union").moving.any() and not apart.pair("union").valid.any()
    assert ramp.pair(size=np.int64(1)).fixed.shape == (1, 1, 3)


def test_the_command_writes_a_pair_that_goes_with_its_map(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = ["register", *write_pair("in"), "-o", "out"]
    assert main([*command, "--size", "0"]) == main([*command, "--pair", "all"]) == 2
    assert not Path("out").exists()
    assert main([*command, "--pair", "union", "--size", "96x64", "--json"]) == 0
    assert str(Path("out/pair/valid.png")) in json.loads(capsys.readouterr().out)["files"]
    for name, pixels in itk_retina.load("out").pair("union", (96, 64))._asdict().items():
        expected = pixels * np.uint8(255) if name == "valid" else pixels
        np.testing.assert_array_equal(read_image(f"out/pair/{name}.png").pixels, expected)
    with Path("out/pair/fixed.png").open("ab") as file:
        file.write(b"mine")
    before = contents("out/pair")
    assert main([*command, "--size", "32"]) == 2
    assert contents("out/pair") == before
    assert main([*command, "--size", "32", "--overwrite"]) == 0
    assert read_image("out/pair/fixed.png").geometry.size == (32, 32)
    assert main(["register", "out", "--scale", "3", "--pair"]) == 3
    assert "gives no aligned pair" in capsys.readouterr().err
    assert not Path("out/pair").exists()


def test_values_that_png_cannot_hold_are_saved_as_they_are(ramp, tmp_path):
    names = [path.name for path in ramp.pair_grid(size=40).save(tmp_path)]
    assert names == ["fixed.nrrd", "moving.nrrd", "valid.png", "pair.json"]
    np.testing.assert_array_equal(read_image(tmp_path / "moving.nrrd").pixels, ramp.pair(size=40).moving)
