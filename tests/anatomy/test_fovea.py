from dataclasses import replace

import cv2
import numpy as np
import pytest
from report_cases import OK, result_of
from scipy.special import i0

from itk_retina import InputError, find_anatomy, find_disc, find_fovea, find_side, measure_disc
from itk_retina.anatomy.arcades.model import course
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.transforms import Map

# The bundled photograph's, at half size, model-labelled. It is a left eye.
FOVEA, DISC, RADIUS = np.array([351, 349]), np.array([108, 322]), 50


@pytest.fixture(scope="module")
def half(photograph):
    return cv2.resize(photograph, (705, 705), interpolation=cv2.INTER_AREA)


def apart(place, truth):
    return np.hypot(*(np.subtract(place.centre, truth)))


def drawn_eye(seed, eye, vessels=-0.35, disc=-0.5, pit=-0.25, size=400):
    """Parabolic arcades and nasal spokes, with their fovea and disc. Contrasts are logarithms."""
    random = np.random.default_rng(seed)
    way = (1 if eye == "left" else -1) * random.uniform(0.33, 0.4) * size
    axis = way * np.exp(1j * np.sign(way) * np.radians(random.uniform(2, 12)))
    origin = size * (0.5 + 0.5j + random.uniform(-0.04, 0.04, 2) @ [1, 1j]) - 0.65 * axis
    along, lines = np.linspace(0, 1, 40), np.zeros((size, size), np.float32)
    for up in (1, -1):
        paths = [(2.2 * along**2 + 1j * up * high * along, 4) for high in (1.2, 1.6)]
        paths += [
            (2 * along * np.exp(1j * up * (angle + random.uniform(-0.1, 0.1))), 3) for angle in (1.9, 2.6)
        ]
        paths += [
            (x + 1j * up * 0.8 * x**0.5 + 0.6 * along * (1 - x - 0.8j * up * x**0.5), 1)
            for x in (0.5, 1, 1.5)
        ]
        for path, width in paths:
            points = origin + axis * path
            cv2.polylines(
                lines, [np.column_stack([points.real, points.imag]).astype(np.int32)], False, 1, width
            )
    y, x = np.indices(lines.shape)
    places = (x + 1j * y - origin) / axis
    logs = (
        vessels * lines + disc * (np.abs(places) < 0.19) + pit * np.exp(-((np.abs(places - 1) / 0.12) ** 2))
    )
    pixels = 130 * np.exp(cv2.GaussianBlur(logs, (0, 0), 1)) + random.normal(0, 2, logs.shape)
    fovea = origin + axis
    return pixels.clip(0, 255).astype(np.uint8), (fovea.real, fovea.imag), (origin.real, origin.imag)


def test_the_photograph(photograph):
    fovea = find_fovea(photograph)
    assert (fovea.status, find_side(photograph)) == ("ok", "left")
    assert 0.5 <= fovea.confidence <= 1
    assert apart(fovea, 2 * FOVEA) < 15


def test_a_mirrored_photograph_is_the_other_eye(half):
    found = find_anatomy(half[:, ::-1])
    assert (found.side.status, found.side.eye, found.fovea.status) == ("ok", "right", "ok")
    assert apart(found.fovea, (704 - FOVEA[0], FOVEA[1])) < 8


@pytest.mark.parametrize(
    "change",
    [lambda a: a[..., 1], lambda a: a.astype(np.uint16) * 257, lambda a: np.where(a < 5, np.nan, a / 255)],
    ids=["red-free", "16 bits", "floats with NaN"],
)
def test_the_places_stay(half, change):
    found = find_anatomy(change(half))
    assert (found.fovea.status, found.disc.status, found.side.eye) == ("ok", "ok", "left")
    assert max(apart(found.fovea, FOVEA), apart(found.disc, DISC)) < 10


@pytest.mark.parametrize("spacing", [(0.019, 0.038), (0.1, 0.2)], ids=["true scale", "wrong scale"])
def test_pixels_that_are_not_square(half, spacing):
    image = Image.from_array(half[::2])
    fovea = find_fovea(replace(image, geometry=Geometry.of_pixels(image.geometry.size, spacing)))
    assert fovea.status == "ok"
    assert apart(fovea, FOVEA / [1, 2]) < 8


@pytest.mark.parametrize(("seed", "eye"), [(0, "left"), (1, "right")])
@pytest.mark.parametrize(
    "looks",
    [{}, {"vessels": 0.5}, {"vessels": 0.5, "disc": 0.4}, {"disc": 0.5}],
    ids=["autofluorescence", "early angiogram", "late angiogram", "red-free"],
)
def test_drawn_eyes_of_each_modality(seed, eye, looks):
    pixels, fovea, disc = drawn_eye(seed, eye, **looks)
    found = find_anatomy(pixels)
    assert (found.fovea.status, found.disc.status, found.side.status, found.side.eye) == (
        "ok",
        "ok",
        "ok",
        eye,
    )
    assert max(apart(found.fovea, fovea), apart(found.disc, disc)) < 5


def test_find_disc_reaches_a_dark_disc_and_doubts_its_outline():
    pixels, _, disc = drawn_eye(2, "left")
    found = find_disc(pixels)
    assert found.status == "uncertain"
    assert apart(found, disc) < 4
    assert found.mask[round(disc[1]), round(disc[0])]
    assert apart(find_disc(pixels[:, round(disc[0]) :]), (0, disc[1])) < 10
    assert not find_disc(pixels[:, round(disc[0]) + 60 :]).found


def test_a_fovea_without_a_dark_spot_is_placed_by_the_vessels_and_doubted():
    pixels, fovea, _ = drawn_eye(3, "right", pit=0)
    found = find_anatomy(pixels)
    assert (found.fovea.status, found.side.status, found.side.eye) == ("uncertain", "ok", "right")
    assert "no dark spot" in found.fovea.reason
    assert apart(found.fovea, fovea) < 27


def test_a_plainer_spot_on_the_other_side_is_the_likelier_fovea_and_is_doubted():
    pixels, fovea, disc = drawn_eye(3, "left", pit=0)
    pixels = np.pad(pixels, ((0, 0), (150, 0)), mode="edge")
    y, x = np.indices(pixels.shape)
    spot = 2 * np.array(disc) - fovea + [150, 0]
    found = find_anatomy(pixels * (1 - 0.4 * np.exp(-((np.hypot(x - spot[0], y - spot[1]) / 18) ** 2))))
    assert (found.side.status, found.fovea.status) == ("uncertain", "uncertain")
    assert "other side" in found.side.reason
    assert found.side.eye == "right"
    assert apart(found.fovea, spot) < 8


def test_a_dip_that_only_too_small_a_disc_leads_to_is_doubted():
    pixels, fovea, disc = drawn_eye(0, "left", disc=0, pit=0)
    y, x = np.indices(pixels.shape)
    spot = np.add(disc, 0.6 * np.subtract(fovea, disc))
    cup = np.hypot(x - disc[0], y - disc[1]) < 15
    found = find_fovea(
        pixels * np.exp(-0.12 * np.exp(-((np.hypot(x - spot[0], y - spot[1]) / 11) ** 2)) - cup / 2)
    )
    assert found.status == "uncertain"
    assert "no plain disc" in found.reason


def test_exudates_do_not_drive_the_fovea_out_of_their_cluster():
    pixels, fovea, _ = drawn_eye(2, "left", pit=0)
    for centre in (fovea + np.random.default_rng(2).normal(0, 12, (40, 2))).astype(int).tolist():
        cv2.circle(pixels, centre, 2, 200, -1)
    assert apart(find_fovea(pixels), fovea) < 20


@pytest.mark.parametrize(("seed", "x"), [(1, 300), (2, 560)])
def test_the_posterior_pole_of_a_very_wide_image_is_judged_as_a_photograph(seed, x):
    pole, fovea, _ = drawn_eye(seed, "right", disc=0.5)
    pixels = np.random.default_rng(0).normal(130, 2, (1000, 1100)).astype(np.uint8)
    pixels[300:700, x : x + 400] = pole
    found = find_anatomy(pixels)
    assert (found.fovea.status, found.side.status, found.side.eye) == ("ok", "ok", "right")
    assert apart(found.fovea, np.add(fovea, [x, 300])) < 5
    assert find_disc(pixels).status == "ok"


def test_a_disc_that_the_photograph_hides_is_traced_on_the_other_image():
    pixels, _, disc = drawn_eye(0, "left", vessels=0.5)
    glare = np.full((*pixels.shape, 3), (250, 160, 60), np.uint8)
    result = result_of(Image.from_array(glare), Image.from_array(pixels), Map.identity(), OK, retinal=True)
    measured = measure_disc(result)
    assert (measured.status, measured.outlined_on, measured.eye) == ("uncertain", "moving", "left")
    assert apart(measured.fixed.measurement, disc) < 4


def test_an_image_on_its_side_has_a_fovea_but_no_side(half):
    found = find_anatomy(half.transpose(1, 0, 2))
    assert (found.side.status, found.side.eye) == ("failed", None)
    assert apart(found.fovea, FOVEA[::-1]) < 8


def test_a_fovea_out_of_view_is_not_claimed(half):
    found = find_anatomy(half[100:550, :270])
    assert (found.fovea.status, found.fovea.centre) == ("failed", None)
    assert apart(found.disc, DISC - [0, 100]) < 10
    assert "macula" not in found.side.reason


@pytest.mark.parametrize("seed", range(8))
def test_a_crop_is_never_wrong_and_ok(half, seed):
    random = np.random.default_rng(seed)
    side = random.integers(250, 500)
    x, y = corner = random.integers(705 - side, size=2)
    found = find_anatomy(half[y : y + side, x : x + side])
    assert found.side.status != "ok" or found.side.eye == "left"
    for place, truth in ((found.fovea, FOVEA), (found.disc, DISC)):
        assert place.status != "ok" or apart(place, truth - corner) < RADIUS


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((200, 300), np.uint8),
        np.full((64, 64), np.nan),
        np.random.default_rng(0).normal(size=(32, 900, 3)),
        *(cv2.GaussianBlur(np.random.default_rng(n).normal(size=(300, 300)), (0, 0), 3) for n in (0, 34)),
        cv2.circle(np.full((300, 300), 200, np.uint8), (150, 150), 20, 60, -1),
        cv2.circle(np.full((300, 300), 200, np.uint8), (150, 150), 120, 60, 4),
        np.indices((300, 300)).prod(axis=0) % 25 == 0,
        cv2.resize(
            np.random.default_rng(16).normal(300, 40, (14, 14)), (768, 768), None, 0, 0, cv2.INTER_CUBIC
        ),
    ],
    ids=["black", "NaN", "strip of noise", "clouds", "other clouds", "spot", "ring", "grid", "smooth map"],
)
def test_what_is_no_retina_has_none(pixels):
    found = find_anatomy(pixels)
    assert (found.fovea.status, found.fovea.centre, found.disc.centre, found.side.eye) == (
        "failed",
        *[None] * 3,
    )


@pytest.mark.parametrize("pixels", [np.zeros((8, 300)), np.zeros((40, 40, 40))])
def test_what_is_no_2d_image_is_refused(pixels):
    with pytest.raises(InputError, match="2D photograph"):
        find_fovea(pixels)


def test_the_vessels_directions_are_von_mises():
    directions, normalisers = course(np.random.default_rng(0).normal(size=(200, 2)) @ [1, 1j])
    assert normalisers == pytest.approx(np.log(i0(np.abs(directions))), abs=0.01)
