import csv
import pickle
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tifffile
from series_cases import frame, frames, gazes, retina, rms, worst_miss

import itk_retina
from itk_retina import simulate
from itk_retina.eye.given import expanded
from itk_retina.eye.series.files import is_series, series_writers
from itk_retina.eye.series.finding import _convinces, series_among
from itk_retina.eye.series.motion import motion_of
from itk_retina.eye.series.stack import mean_of, stack_of
from itk_retina.images.image import Image
from itk_retina.tracking.series import Series
from itk_retina.transforms.lattice import spread

TRUTH = gazes(16)


@cache
def clip():
    return np.array(frames(TRUTH, noise=4))


@cache
def aligned():
    return itk_retina.align(clip())


def test_frames_are_followed_to_a_fraction_of_a_pixel():
    eye = aligned()
    assert (eye.status, eye.reference, len(eye.links)) == ("ok", 0, 15)
    assert worst_miss(eye, TRUTH, np.max) < 0.5


def test_drift_and_saccades_are_followed_within_their_error_bars():
    truth = gazes(8, 512, drift=0.2, saccades=(0, 3, 6), seed=1)
    eye = itk_retina.align(np.array(frames(truth)))
    assert eye.status == "ok" and eye.reference not in (0, 3, 6)
    assert worst_miss(eye, truth) < 0.3
    held, points = [], spread((512, 512), 20)
    for index in set(range(8)) - {eye.reference}:
        result = eye.between(index, eye.reference)
        assert not result.map.is_smooth
        radii, places = result.error_px(points), result.map(points)
        known = np.isfinite(radii) & (np.abs(places - 256) < 256).all(axis=1)
        off = np.linalg.norm(truth[eye.reference](places) - truth[index](points), axis=1)
        held += [*(off < radii)[known]]
        assert np.median(radii[known]) < 1
    assert np.mean(held) > 0.93


def lidded(pixels, level):
    noise = np.random.default_rng(0).normal(level, 3, pixels.shape).clip(0).astype(np.uint8)
    return np.where(np.arange(256)[:, None] < 110, noise, pixels)


BAD = {
    "black": (lambda pixels: 0 * pixels, "blink"),
    "dim": (lambda pixels: pixels // 5, "blink"),
    "lid": (lambda pixels: np.random.default_rng(0).normal(150, 4, pixels.shape).astype(np.uint8), "blink"),
    "dark half": (lambda pixels: lidded(pixels, 6), "covered"),
    "bright half": (lambda pixels: lidded(pixels, 130), "covered"),
    "blurred": (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2.5), "blurred"),
    "torn": (lambda pixels: np.vstack([pixels[:150], pixels[150:, ::-1]]), "torn"),
    "another eye": (lambda pixels: pixels.T[::-1, ::-1], "another eye"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_frame_fails_with_its_reason_also_as_the_first(name):
    spoil, words = BAD[name]
    pixels = clip()[:10].copy()
    pixels[0], pixels[5] = spoil(pixels[0]), spoil(pixels[5])
    eye = itk_retina.align(pixels)
    assert [index for index, status in enumerate(eye.statuses) if status != "ok"] == [0, 5]
    assert words in eye.reasons[5] and eye.between(1, 5).status == "failed"
    assert worst_miss(eye, TRUTH) < 0.3


def grid_and_text(pixels):
    pixels[::48] = pixels[:, ::48] = 255
    return cv2.putText(pixels, "OD 30", (20, 40), 0, 1, 255, 2)


FIXED = {
    "aperture": lambda pixels: pixels * (np.hypot(*np.indices(pixels.shape) - 128) < 120),
    "sensor": lambda pixels: pixels + np.random.default_rng(0).normal(0, 12, pixels.shape),
    "overlay": grid_and_text,
}


@pytest.mark.parametrize("name", FIXED)
def test_what_is_fixed_to_the_camera_holds_nothing_back(name):
    truth = gazes(10, shift=0.08, degrees=0.3)
    eye = itk_retina.align(np.array([FIXED[name](each) for each in frames(truth)]))
    assert eye.status == "ok" and worst_miss(eye, truth) < 0.5


@pytest.mark.parametrize("shift", [0, 0.004])
def test_an_eye_at_rest_is_no_fixed_pattern(shift):
    truth = gazes(8, shift=shift, degrees=0, zoom=0)
    eye = itk_retina.align(np.array(frames(truth)))
    assert eye.status == "ok" and worst_miss(eye, truth) < 0.2


def test_different_eyes_under_one_overlay_do_not_match():
    pixels = np.array(
        [grid_and_text(frame(gaze)) for gaze in gazes(6, path=spread((3, 3), 3) - 1.2, shift=0)]
    )
    series = Series.of(lambda index: (Image.from_array(pixels[index]), None), range(6), surely=True)
    assert series.followed == [series.reference]


def test_a_gaze_may_wander_off_the_reference():
    truth = gazes(20, shift=0.01, path=np.linspace([-0.6, -0.6], [0.9, -0.3], 20))
    eye = itk_retina.align(np.array(frames(truth)), reference=0)
    assert (eye.status, eye.reference) == ("ok", 0)
    middle = np.full((1, 2), 127.5)
    assert np.linalg.norm(truth[0](eye.between(19, 0).map(middle)) - truth[19](middle)) < 3


def test_another_modality_of_the_same_size_is_placed_and_then_followed():
    other = simulate.simulate_slo(
        simulate.photograph(), centre=(0.5, 0.5), width=1, size=1411, degrees=0, curve=0, noise=0.02
    )
    scene = 0.7 * (255 - other.pixels.astype(np.float32))
    eye = itk_retina.align(np.array([*clip()[:13], *frames(TRUTH[13:], scene=scene)]))
    assert eye.status == "ok" and worst_miss(eye, TRUTH) < 1


def test_a_photograph_and_a_clip_are_one_eye_which_takes_more():
    eye = itk_retina.align([simulate.photograph()[300:1100, 220:1020], clip()[:5]]).add(clip()[5:9])
    assert (len(eye), eye.status, eye.reference) == (10, "ok", 0)
    points = spread((100, 100), 3) + 80
    for index in range(9):
        found = eye.between(index + 1, 0).map(points) + np.array([220, 300])
        assert np.abs(found - TRUTH[index](points)).max() < 1


def test_what_is_excluded_does_not_pull():
    truth, patch = gazes(6, shift=0.1), np.zeros((256, 256), bool)
    patch[60:170, 60:170] = True
    pixels = [np.where(patch, np.roll(clip()[0], 3 * n, 0), each) for n, each in enumerate(frames(truth))]
    eye = itk_retina.align(np.array(pixels), exclude=patch)
    assert eye.status == "ok" and worst_miss(eye, truth) < 0.3
    assert eye.placements[3].excluded.mask()[100, 100]


def test_the_stack_and_the_mean_are_on_the_references_grid():
    eye, clean = aligned(), frame(TRUTH[0], noise=0, flicker=0)
    stack, mean = stack_of(eye), mean_of(eye)
    assert stack.shape == (16, 256, 256) and stack.dtype == mean.dtype == np.uint8
    np.testing.assert_array_equal(stack[0], clip()[0])
    warped = eye.between(0, 7).warp()
    both = cv2.erode((stack[7] > 0).view(np.uint8), np.ones((3, 3))) > 0
    assert np.abs(stack[7] - np.asarray(getattr(warped, "pixels", warped), float))[both].max() <= 1
    assert rms(mean, clean) < 0.5 * rms(clip()[0], clean)


def test_the_mean_leaves_out_blank_borders():
    whole = retina()[572:828, 492:748]
    shifts = [(0, 0), (30, 10), (-40, 25), (15, -50), (-20, -20)]
    pixels = [cv2.warpAffine(whole, np.array([[1.0, 0, x], [0, 1, y]]), (256, 256)) for x, y in shifts]
    eye = itk_retina.align(np.array(pixels), reference=1)
    assert eye.status == "ok"
    assert np.abs(mean_of(eye)[12:-4, 34:-4] - whole[2:-14, 4:-34]).max() < 2


def test_mixed_images_take_the_references_channels_and_type():
    wide = cv2.resize(clip()[1], None, fx=1.5, fy=1.5).astype(np.uint16) * 16
    eye = itk_retina.align([np.dstack([clip()[0]] * 3), wide])
    stack = stack_of(eye)
    assert stack.shape == (2, 256, 256, 3) and stack.dtype == np.uint8
    both = stack[1] > 0
    assert np.corrcoef(stack[0][both], stack[1][both])[0, 1] > 0.8


def test_the_motion_is_the_gazes():
    for row, gaze in zip(motion_of(aligned()), TRUTH, strict=True):
        along = gaze.linear[:, 0] @ [1, 1j]
        np.testing.assert_allclose((row.x, row.y), gaze.shift - TRUTH[0].shift, atol=0.2)
        assert row.rotation == pytest.approx(np.angle(along, deg=True), abs=0.1)
        assert row.scale == pytest.approx(abs(along), abs=0.002)


def test_a_series_is_saved_loaded_and_written(tmp_path):
    pixels = clip()[:6].copy()
    pixels[2] = 0
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": "TYX", "finterval": 0.04})
    eye = itk_retina.align(tmp_path / "a.tif")
    eye.save(tmp_path / "out", report=False)
    loaded = itk_retina.load(tmp_path / "out")
    assert is_series(loaded) and loaded.statuses == eye.statuses
    for name, write in series_writers(loaded).items():
        write(tmp_path / name)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "stack.tif"), stack_of(eye))
    np.testing.assert_array_equal(itk_retina.read_image(tmp_path / "mean.png").pixels, mean_of(eye))
    rows = [*csv.DictReader((tmp_path / "motion.csv").read_text("utf-8-sig").splitlines())]
    assert [rows[2][key] for key in ("name", "time_s", "status", "x")] == ["a.tif#3", "0.08", "failed", ""]
    tifffile.imwrite(tmp_path / "a.tif", pixels[::-1])
    with pytest.raises(itk_retina.InputError, match="has changed"):
        stack_of(loaded)


def test_an_eye_of_many_arrays_can_be_pickled():
    np.testing.assert_array_equal(mean_of(pickle.loads(pickle.dumps(aligned()))), mean_of(aligned()))


def test_fields_in_one_array_are_no_series():
    at = [(0.5, 0.5), (0.27, 0.5), (0.385, 0.3), (0.615, 0.3)]
    fields = [simulate.simulate_field(simulate.photograph(), each, size=320).pixels for each in at]
    eye = itk_retina.align(np.array(fields))
    assert eye.status == "ok" and len(eye.links) > 3 and not is_series(eye)


def test_a_local_distortion_lies_within_the_error_bar():
    def bumped(points):
        return TRUTH[5](points) + 6 * np.exp(-((points - 150) ** 2).sum(axis=1, keepdims=True) / 1250)

    bumped.size, points = 256, 150 + spread((41, 41), 5) - 20
    eye = itk_retina.align(np.array([*clip()[:5], frame(bumped)]))
    result = eye.between(5, 0)
    off = np.linalg.norm(TRUTH[0](result.map(points)) - bumped(points), axis=1)
    assert result.status != "failed" and (off <= result.error_px(points)).all()


def test_tiles_in_a_row_are_stills_unless_they_are_a_clip():
    truth = gazes(13, 128, shift=0, path=np.outer(np.arange(13) - 6, [0.3, 0]))
    tiles = frames(truth, noise=1)
    as_list, as_clip = (
        series_among(dict(enumerate(expanded(each, None, None))), None, int)
        for each in (tiles, np.array(tiles))
    )
    assert not as_list and len(as_clip) == 1


def test_a_soft_visit_is_kept_among_stills():
    truth = gazes(5)
    visits = frames(truth)
    visits[3] = cv2.GaussianBlur(visits[3], (0, 0), 2.5)
    assert itk_retina.align(np.array(visits)).statuses[3] == "failed"
    assert itk_retina.align(np.array(visits), track=False).statuses[3] == "ok"


def test_a_weak_match_under_a_pattern_makes_no_key():
    camera = SimpleNamespace(pattern=np.ones(1), moves=lambda _: True)
    slid, true = (
        {"significance": nats, "windows": 120, "windows_agreeing": count}
        for nats, count in ((80, 34), (300, 100))
    )
    links = [itk_retina.Link(1, 0, None, itk_retina.Verdict("ok", 0.6, "", each)) for each in (slid, true)]
    assert [_convinces(link, camera) for link in links] == [False, True]
