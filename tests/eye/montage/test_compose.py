from dataclasses import replace

import cv2
import eye_cases
import numpy as np
import pytest
from exports import retina, screenshot
from montage_cases import SIDE, at, crop, eye_of, fields, inner, log_ratio, placed, scene, seams, seven, under

from itk_retina.errors import InputError
from itk_retina.eye.montage import lighting
from itk_retina.eye.montage.compose import montage_of
from itk_retina.io.source import Source
from itk_retina.transforms import Map


@pytest.fixture(scope="module")
def montage():
    return montage_of(seven())


def used(montage):
    return sorted(set(np.unique(montage.sources)) - {-1})


def test_it_is_the_union_and_each_pixel_lies_in_the_field_that_the_map_names(montage):
    points = np.indices(montage.sources.shape)[::-1].reshape(2, -1).T[::7].astype(float)
    radii = np.array(
        [
            np.linalg.norm(place.then(Map(montage.from_canvas)).inverse(points) - SIDE / 2, axis=1) / SIDE
            for _, place in fields()
        ]
    )
    sources = montage.sources.ravel()[::7]
    assert used(montage) == list(range(7))
    assert (sources[np.nanmin(radii, axis=0) < 0.47] >= 0).all()
    assert radii[sources, np.arange(len(sources))][sources >= 0].max() < 0.49
    assert not montage.pixels[montage.sources < 0].any()


def test_the_lighting_is_the_photographs_own_with_its_disc_and_macula(montage):
    ratio = log_ratio(montage)[inner(montage)]
    assert ratio.std() < 0.012
    assert np.abs(ratio - ratio.mean()).max() < 0.1


def test_a_colour_cast_is_evened_and_a_lesion_in_one_field_keeps_its_contrast():
    def changed(index, pixels):
        lesion = cv2.circle(np.ones((SIDE, SIDE, 1)), (220, 160), 35, 0.4 if index == 4 else 1, -1)
        return (pixels * lesion * ([0.8, 1.2, 0.7] if index % 2 else 1)).clip(0, 255).astype(np.uint8)

    found = montage_of(seven(changed))
    centre = fields()[4][1].then(Map(found.from_canvas))(np.array([[220.0, 160]]))[0]
    away = np.linalg.norm(np.indices(found.sources.shape).T - centre[::-1], axis=2).T
    ratio = log_ratio(found)
    rest = ratio[inner(found) & (away > 42)]
    assert rest.std() < 0.02
    assert np.exp(ratio[away < 28].mean() - rest.mean()) == pytest.approx(0.4, abs=0.02)


def test_many_fields_are_lit_as_a_few_are(montage, monkeypatch):
    monkeypatch.setattr(lighting, "DENSE", 0)
    assert np.abs(montage_of(seven()).pixels.astype(int) - montage.pixels).mean() < 0.05


def test_brightening_burns_out_no_disc():
    grey = scene()[..., 1].astype(np.float32)
    bright, dark = (grey[200:520, x : x + SIDE] * gain for x, gain in ((200, 1.5), (40, 0.8)))
    found = montage_of(eye_of(placed(np.uint8(bright), at(200, 200)), placed(np.uint8(dark), at(40, 200))))
    assert grey[200:520, 40:200].max() * 1.5 > 300
    assert (found.pixels == 255).mean() < 0.002


def test_seams_lie_on_fewer_vessels_than_the_lines_midway_between_the_fields(montage):
    green = under(montage, scene())[..., 1]
    vessels = cv2.morphologyEx(green, cv2.MORPH_BLACKHAT, np.ones((11, 11))) > 12
    middles = [place.then(Map(montage.from_canvas))(np.full((1, 2), SIDE / 2))[0] for _, place in fields()]
    pixels = np.moveaxis(np.indices(green.shape)[::-1], 0, -1)
    nearest = np.argmin([np.linalg.norm(pixels - middle, axis=2) for middle in middles], axis=0)
    midway = seams(np.where(montage.sources < 0, -1, nearest))
    assert vessels[seams(montage.sources)].sum() < 0.75 * vessels[midway].sum()  # the arcades must be crossed


def test_a_seam_winds_round_every_vessel_that_it_need_not_cross():
    vessels, random = np.zeros((SIDE, 500), np.uint8), np.random.default_rng(0)
    for count, y in enumerate(range(30, SIDE, 50)):  # like fingers, from either side past the middle
        cv2.line(vessels, (500 * (count % 2), y), (235 if count % 2 else 265, y), 1, 2)
    seen = np.linspace(100, 200, 500) - 30 * vessels
    first, second = (np.uint8(seen[:, x : x + SIDE] + random.normal(0, 1.5, (SIDE, SIDE))) for x in (0, 180))
    whole = np.ones((SIDE, SIDE), bool)
    found = montage_of(eye_of(placed(first, at(0), mask=whole), placed(second, at(180), mask=whole)))
    assert used(found) == [0, 1]
    assert not under(found, cv2.dilate(vessels, np.ones((5, 5))))[seams(found.sources)].any()


@pytest.mark.parametrize("error_px", [0, 1, 2])
def test_a_thin_vessel_crosses_a_seam_unbroken_though_a_map_is_off(error_px):
    rows, random = np.arange(40, SIDE, 48), np.random.default_rng(0)
    profile = 150 - 45 * np.exp(-((np.arange(SIDE)[:, None] - rows) ** 2) / 2).sum(axis=1)
    first, second = (np.uint8(profile[:, None] + random.normal(0, 1, (SIDE, SIDE))) for _ in range(2))
    whole = np.ones((SIDE, SIDE), bool)
    found = montage_of(
        eye_of(placed(first, at(0), mask=whole), placed(second, at(200, error_px), mask=whole))
    )
    assert used(found) == [0, 1]
    for row in rows + round(found.from_canvas[1, 2]):
        strip = found.pixels[row - 8 : row + 10, 5:-5].astype(float)
        darkness = np.maximum(np.median(strip, axis=0) - strip - 5, 0)
        centres = np.arange(18) @ darkness / darkness.sum(axis=0)
        assert np.abs(centres[5:] - centres[:-5]).max() < 0.65
        assert darkness.max(axis=0).min() > 30  # a ghost would have half


def test_a_shadow_that_no_smooth_lighting_follows_leaves_no_step():
    shadow = 1 - 0.1 * (1 + np.sin(np.arange(SIDE) / 20))[:, None, None]
    found = montage_of(
        eye_of(placed(crop(120), at(120, 200)), placed(np.uint8(crop(320) * shadow), at(320, 200)))
    )
    ratio = log_ratio(found)[..., 0]
    steps = np.abs(np.roll(ratio, 5, axis=1) - np.roll(ratio, -5, axis=1))
    assert steps[seams(found.sources) & inner(found)].max() < 0.025


@pytest.mark.parametrize("flared", [0, 1])
def test_a_flared_rim_stays_out_where_another_field_shows_that_retina(flared):
    pictures, glow = (
        [crop(140), crop(300)],
        90 * np.clip(np.arange(SIDE) / 70 - (SIDE - 70) / 70, 0, 1)[:, None],
    )
    pictures[flared] = np.uint8(np.minimum(pictures[flared] + (glow[::-1] if flared else glow), 255))
    found = montage_of(eye_of(placed(pictures[0], at(140, 200)), placed(pictures[1], at(300, 200))))
    assert log_ratio(found)[inner(found)].std() < 0.02


@pytest.mark.parametrize("size", [300, 171, 64])
def test_a_small_montage_is_anti_aliased(size):
    grating = np.uint8(120 + 60 * np.cos(np.arange(640) * 2.6)[:, None] * np.ones(640))
    whole = np.ones((640, 640), bool)
    found = montage_of(eye_of(*(placed(grating, at(x), mask=whole) for x in (0, 400))), size=size)
    assert max(found.pixels.shape) == size
    assert found.pixels[inner(found, 2)].std() < 0.25 * grating.std()


@pytest.mark.parametrize("size", [1, 3, 16])
def test_the_least_sizes_give_a_picture(size):
    found = montage_of(seven(), size=size)
    assert max(found.sources.shape) == size
    assert found.pixels[size // 2, size // 2, 0] > 100


KINDS = {
    "grey": (lambda pixels: pixels[..., 1], "uint8"),
    "12 bits": (lambda pixels: pixels * np.uint16(16), "uint16"),
    "floats to 1": (lambda pixels: pixels / 255, "float32"),
    "tiny floats": (lambda pixels: np.float32(pixels[..., 1] * 1e-7), "float32"),
    "signed": (lambda pixels: pixels[..., 1] * np.int16(8) - 1000, "int16"),
    "32 bits": (lambda pixels: pixels[..., 1] * np.int32(1000), "float32"),
    "NaN around": (lambda pixels: np.where(pixels[..., 0] > 0, pixels[..., 1], np.nan), "float32"),
    "alpha": (lambda pixels: np.dstack([pixels, np.uint8(pixels[..., 0] > 0) * 255]), "uint8"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_pixel_keeps_its_values(kind):
    convert, dtype = KINDS[kind]
    found = montage_of(seven(lambda _, pixels: convert(pixels)), images=[0, 1, 4])
    truth = convert(under(found, scene()))
    ours, truth = (
        each[inner(found)].ravel() for each in (found.pixels, truth[..., :3] if kind == "alpha" else truth)
    )
    assert found.pixels.dtype == dtype
    assert np.isfinite(found.pixels).all()
    assert np.corrcoef(ours, truth)[0, 1] > 0.98
    assert ours.std() == pytest.approx(truth.std(), rel=0.1)


def test_fields_of_different_depths_take_that_of_the_reference(montage):
    found = montage_of(
        seven(lambda index, pixels: [pixels, pixels * np.uint16(257), pixels / 255][index % 3])
    )
    assert found.pixels.dtype == np.uint8
    assert log_ratio(found)[inner(found)].std() < 0.012


def angiogram(pixels):
    return np.uint8(np.where(pixels[..., 0] > 0, 230 - pixels[..., 1], 0))


@pytest.mark.parametrize(
    "photographed", [lambda pixels: pixels, lambda pixels: pixels[..., 1]], ids=["colour", "red-free"]
)
def test_two_modalities_of_the_same_fields_give_the_references_alone(photographed):
    both = (
        seven(lambda _, pixels: photographed(pixels)).placements
        + seven(lambda _, pixels: angiogram(pixels)).placements
    )
    shifted = [replace(each, to_canvas=each.to_canvas.then(at(12 * (i > 6)))) for i, each in enumerate(both)]
    assert used(montage_of(eye_of(*both))) == list(range(7))
    assert used(montage_of(eye_of(*shifted), images=range(7, 14))) == list(range(7, 14))


@pytest.mark.parametrize(
    "photographed", [lambda pixels: pixels, lambda pixels: pixels[..., 1]], ids=["colour", "red-free"]
)
def test_another_modality_fills_what_only_it_shows_and_keeps_its_own_tones(photographed):
    first, second = photographed(crop(120)), angiogram(crop(320))
    found = montage_of(eye_of(placed(first, at(120, 200)), placed(second, at(320, 200))))
    canvas = np.zeros((728, 728, 3), np.uint8)
    canvas[200:520, 320:640], canvas[200:520, 120:440] = second[..., None], np.atleast_3d(first)
    assert used(found) == [0, 1]
    assert np.abs(np.atleast_3d(found.pixels) - under(found, canvas).astype(int))[inner(found)].max() <= 1


def test_one_angiogram_does_not_displace_seven_photographs():
    pixels, place = fields()[0]
    assert used(montage_of(eye_of(placed(angiogram(pixels), place), *seven().placements))) == list(
        range(1, 8)
    )


def test_hundreds_of_frames_give_the_reference_with_a_fringe_and_few_are_read(monkeypatch):
    shifts = np.vstack([[0, 0], np.random.default_rng(0).integers(-14, 15, (199, 2))])
    first = placed(crop(200), at(200, 200))
    frames = [
        replace(
            first,
            source=replace(first.source, held=replace(first.source.held, pixels=crop(x, y))),
            to_canvas=at(x, y),
        )
        for x, y in 200 + shifts
    ]
    read = set()
    monkeypatch.setattr(Source, "read", lambda source: read.add(source) or source.held)
    found = montage_of(eye_of(*frames))
    assert len(read) <= 8
    assert min(found.sources.shape) >= SIDE + 24
    assert (
        under(found, cv2.rectangle(np.zeros((728, 728)), (264, 264), (456, 456), 1, -1))[found.sources != 0]
        == 0
    ).all()


def test_a_finer_image_sets_the_scale_and_is_laid_over_a_coarser_one(photograph):
    scale = 728 / 1411
    fine = placed(photograph[500:900, 500:900], at(500 * scale, 500 * scale, scale))
    found = montage_of(eye_of(placed(crop(200), at(200, 200)), fine))
    assert found.from_canvas[0, 0] == pytest.approx(1 / scale)
    assert 0.5 * 400**2 < (found.sources == 1).sum() <= 400**2
    assert log_ratio(found)[inner(found)].std() < 0.012


@pytest.mark.parametrize("kind", ["mirrored", "turned", "oblong pixels"])
def test_a_field_may_lie_any_way(kind):
    pixels, matrix = {
        "mirrored": (crop(320)[:, ::-1], [[-1, 0, SIDE - 1], [0, 1, 0]]),
        "turned": (np.rot90(crop(320)), [[0, -1, SIDE - 1], [1, 0, 0]]),
        "oblong pixels": (crop(320).repeat(3, axis=1), [[1 / 3, 0, -1 / 3], [0, 1, 0]]),
    }[kind]
    place = Map(np.array([*matrix, [0, 0, 1.0]])).then(at(320, 200))
    found = montage_of(eye_of(placed(crop(120), at(120, 200)), placed(pixels, place)), scale=1)
    assert found.sources.shape == pytest.approx((SIDE, 520), abs=1)
    error = found.pixels - under(found, scene()).astype(np.float32)
    assert np.abs(error - cv2.blur(error, (9, 9)))[inner(found)].mean() < 0.5  # the details are in place
    assert log_ratio(found)[inner(found)].std() < 0.012


def test_a_tiny_fine_reference_does_not_make_a_vast_montage():
    tiny = cv2.resize(crop(350, 350, 8), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    found = montage_of(eye_of(placed(tiny, at(0)), placed(crop(200), at(-6000, -6000, 40))))
    assert SIDE <= max(found.sources.shape) < 3 * SIDE


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scale": 1000}, "too large"),
        ({"scale": 1e300}, "too large"),
        ({"scale": float("nan")}, "scale: expected"),
        ({"size": 0}, "size: expected"),
        ({"size": "big"}, "size: expected"),
        ({"images": []}, "from 0 to 1"),
        ({"images": [2]}, "from 0 to 1"),
        ({"images": [True, False]}, "from 0 to 1"),
        ({"images": [0, 1]}, "image 1 failed"),
    ],
)
def test_bad_options_are_refused(options, words):
    eye = eye_of(placed(crop(100), at(100, 200)), placed(crop(300), at(1e7), status="failed"))
    with pytest.raises(InputError, match=words):
        montage_of(eye, **options)
    assert used(montage_of(eye)) == [0]


def _written(pixels, place, size=0.45):
    return cv2.putText(pixels.copy(), "DOE JANE 1950", place, cv2.FONT_HERSHEY_SIMPLEX, size, (255,) * 3, 1)


TEXTS = {
    "margin": lambda pixels: _written(pixels, (2, 14)),
    "across the rim": lambda pixels: _written(pixels, (2, 60)),
    "on the retina": lambda pixels: _written(pixels, (100, 120)),
    "banner": lambda pixels: _written(np.pad(pixels, ((0, 40), (0, 0)), constant_values=90), (9, SIDE + 25)),
}


@pytest.mark.parametrize("masked", [False, True], ids=["no mask", "a mask of the whole frame"])
@pytest.mark.parametrize("where", TEXTS)
def test_no_burnt_in_text_gets_in(where, masked):
    pictures = [(TEXTS[where](fields()[index][0][..., 1] // 2), fields()[index][1]) for index in (0, 4)]
    mask = np.ones(pictures[0][0].shape, bool) if masked else None
    found = montage_of(eye_of(*(placed(*each, mask=mask) for each in pictures)))
    assert (found.sources >= 0).sum() > 0.9 * SIDE**2
    assert found.pixels.max() < 90


def test_a_side_panel_stays_out(photograph):
    grey = retina(photograph)
    pages = [
        screenshot(np.uint8(grey[80:560, x : x + 480].clip(0, 255)), np.random.default_rng(x))
        for x in (0, 160)
    ]
    whole = np.ones(pages[0].shape, bool)
    found = montage_of(eye_of(placed(pages[0], at(0), mask=whole), placed(pages[1], at(160), mask=whole)))
    assert found.pixels.shape == pytest.approx((480, 640), abs=8)


def test_an_aligned_eye_gives_its_montage():
    pixels = eye_cases.aligned_fields().montage()
    assert pixels.shape == pytest.approx((720, 770, 3), rel=0.03)
    assert 0.7 < pixels.any(axis=2).mean() < 0.8
