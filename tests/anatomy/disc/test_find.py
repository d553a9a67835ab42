from dataclasses import replace

import cv2
import numpy as np
import pytest

from itk_retina import InputError, find_disc
from itk_retina.anatomy.disc.photograph import closing
from itk_retina.features.projection import projection_centre
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image

# The bundled photograph's disc, model-labelled.
CENTRE, RADIUS = np.array([217, 645]), 100


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def drawn_eye(seed, size=500, cup=0.5):
    """A fundus with an oval disc of known mask, a brighter cup, and vessels that leave it."""
    random = np.random.default_rng(seed)
    centre, radius = random.uniform(0.3, 0.7, 2) * size, random.uniform(0.06, 0.12) * size
    y, x = np.mgrid[:size, :size]
    distance = np.hypot(x - centre[0], (y - centre[1]) / random.uniform(1, 1.2)) / radius
    pixels = np.select(
        [distance[..., None] < cup, distance[..., None] < 1], [(235, 210, 150), (220, 135, 70)]
    )
    pixels = np.where(distance[..., None] < 1, pixels, (160, 85, 40)).astype(np.float32)
    vessels = np.zeros((size, size), np.float32)
    for angle in np.radians(np.array([20, 65, 100, 135, 200, 245, 280, 315]) + random.uniform(-12, 12, 8)):
        along = np.linspace(0.15 * radius, size, 60)
        path = along * np.exp(1j * (angle + random.uniform(-0.6, 0.6) * along / size))
        points = (centre + np.column_stack([path.real, path.imag])).astype(np.int32)
        cv2.polylines(vessels, [points], False, 1, int(radius * random.uniform(0.07, 0.13)))
    pixels *= (1 - vessels[..., None] * (0.12, 0.4, 0.3)) * (0.7 + 0.3 * x / size)[..., None]
    pixels = cv2.GaussianBlur(pixels, (0, 0), 1.2) + random.normal(0, 2, pixels.shape)
    pixels[np.hypot(x - size / 2, y - size / 2) > size / 2] = 0
    return pixels.clip(0, 255).astype(np.uint8), distance < 1


def with_lesion(pixels, centre):
    spot = cv2.circle(np.zeros(pixels.shape[:2], np.float32), centre, RADIUS, 1, -1)
    spot = cv2.GaussianBlur(spot, (0, 0), 6)[..., None]
    return (pixels * (1 - spot) + spot * (255, 250, 200)).astype(np.uint8)


def with_atrophy(pixels, mask, seed, radius=1.3, shift=0.3, gain=1.35, sigma=0):
    """Brighten a circle outside the disc, shifted to a random side. Lengths are in disc radii."""
    unit, angle = np.sqrt(mask.sum() / np.pi), np.random.default_rng(seed).uniform(0, 2 * np.pi)
    centre = np.mean(mask.nonzero(), axis=1)[::-1] + shift * unit * np.array([np.cos(angle), np.sin(angle)])
    zone = cv2.circle(
        np.zeros(mask.shape, np.float32), centre.astype(int).tolist(), int(radius * unit), 1, -1
    )
    zone = cv2.GaussianBlur(zone * ~mask, (0, 0), max(sigma * unit, 0.1))
    return (pixels * (1 + (gain - 1) * zone[..., None])).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def disc(photograph):
    return find_disc(photograph)


@pytest.mark.parametrize("seed", range(8))
def test_a_drawn_disc_is_outlined_and_not_its_cup(seed):
    pixels, truth = drawn_eye(seed)
    found = find_disc(pixels)
    assert found.status == "ok"
    assert dice(found.mask, truth) > 0.95


@pytest.mark.parametrize("cup", [0.6, 0.7, 0.8])
def test_a_large_cup_is_no_sign_of_atrophy(cup):
    pixels, truth = drawn_eye(0, cup=cup)
    found = find_disc(pixels)
    assert found.status == "ok"
    assert dice(found.mask, truth) > 0.95


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("exposure", [1, 0.7], ids=["red clipped", "red in range"])
def test_a_crescent_of_atrophy_is_left_out_or_doubted(disc, photograph, seed, exposure):
    found = find_disc(with_atrophy(photograph * exposure, disc.mask, seed))
    assert "atrophy" in found.reason
    assert found.status == "uncertain" or dice(found.mask, disc.mask) > 0.95


@pytest.mark.parametrize(
    "form",
    [{}, {"radius": 1.15, "shift": 0.15}, {"shift": 0}, {"gain": 1.6, "sigma": 0.03}],
    ids=["crescent", "narrow", "ring", "bright and soft"],
)
def test_plain_atrophy_is_left_out(disc, photograph, form):
    found = find_disc(with_atrophy(photograph * 0.7, disc.mask, 0, **form))
    assert found.status == "ok"
    assert dice(found.mask, disc.mask) > 0.95


def test_a_second_margin_that_could_be_the_cups_is_doubted():
    pixels, truth = drawn_eye(0)
    found = find_disc(with_atrophy(pixels, truth, 0, shift=0, gain=1.2))
    assert found.status == "uncertain"
    assert "atrophy" in found.reason


@pytest.mark.parametrize("width", [1, 5, 19])
def test_the_closing_is_opencvs(width):
    pixels = np.random.default_rng(0).normal(size=(12, 45)).astype(np.float32)
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    assert np.array_equal(closing(pixels, width), cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, kernel))


def test_the_photographs_disc(disc, photograph):
    assert disc.status == "ok"
    assert np.hypot(*(disc.centre - CENTRE)) < 10
    assert (disc.mask.dtype, disc.mask.shape) == (bool, photograph.shape[:2])
    assert disc.mask.sum() == pytest.approx(np.pi * RADIUS**2, rel=0.15)


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a[:, ::-1],
        np.rot90,
        lambda a: a[::4, ::4],
        lambda a: a[500:, :900],
        lambda a: a[440:850, 40:420],
    ],
    ids=["mirrored", "turned", "quarter", "off centre", "close"],
)
def test_the_outline_follows_the_picture(disc, photograph, change):
    assert dice(find_disc(change(photograph)).mask, change(disc.mask)) > 0.94


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.astype(np.uint16) * 257,
        lambda a: a / 255,
        lambda a: np.where(a.max(axis=2, keepdims=True) < 20, np.nan, a),
        lambda a: np.dstack([a, np.full(a.shape[:2], 255, np.uint8)]),
        lambda a: with_lesion(a, (640, 700)),
    ],
    ids=["16 bits", "floats", "NaN surround", "alpha", "brighter lesion"],
)
def test_the_outline_stays(disc, photograph, change):
    found = find_disc(change(photograph))
    assert found.status == "ok"
    assert dice(found.mask, disc.mask) > 0.97


@pytest.mark.parametrize("change", [lambda a: a[..., 1], lambda a: a * np.uint8([0, 1, 0])])
def test_a_red_free_photograph(disc, photograph, change):
    assert dice(find_disc(change(photograph)).mask, disc.mask) > 0.88


def test_pixels_that_are_not_square(disc, photograph):
    squashed = Image.from_array(photograph[::2])
    squashed = replace(squashed, geometry=Geometry.of_pixels(squashed.geometry.size, (0.01, 0.02)))
    assert dice(find_disc(squashed).mask, disc.mask[::2]) > 0.95


def test_even_retina_around_a_disc_is_not_taken_for_the_surround():
    pixels, truth = drawn_eye(3, 900)
    (y, x), half = np.mean(truth.nonzero(), axis=1).astype(int), int(2 * np.sqrt(truth.sum() / np.pi))
    crop = np.s_[y - half : y + half, x - half : x + half]
    assert dice(find_disc(pixels[crop]).mask, truth[crop]) > 0.95


def test_a_disc_cut_by_the_edge_is_found_but_doubted(disc, photograph):
    found = find_disc(photograph[:, 190:])
    assert found.status == "uncertain"
    assert "outside the field of view" in found.reason
    assert dice(found.mask, disc.mask[:, 190:]) > 0.85


@pytest.mark.parametrize(
    "make",
    [
        lambda a: a[:, 450:],
        lambda a: a[850:],
        lambda a: with_lesion(a, (800, 700))[:, 450:],
        lambda a: np.zeros((200, 300), np.uint8),
        lambda a: np.full((200, 300, 3), 255, np.uint8),
        lambda a: np.full((64, 64), np.nan),
        lambda a: np.random.default_rng(0).normal(size=(300, 300, 3)),
        lambda a: np.tile(a[1000:1032], (1, 8, 1)),
        lambda a: np.dstack([a, np.eye(len(a), dtype=np.uint8)]),
        lambda a: cv2.circle(np.full((300, 300), 80, np.uint8), (150, 150), 30, 220, -1),
    ],
    ids=["macula", "below", "lesion", "black", "white", "NaN", "noise", "strip", "sliver", "plain circle"],
)
def test_it_says_when_no_disc_is_in_view(photograph, make):
    found = find_disc(make(photograph))
    assert (found.status, found.found, found.centre, found.mask.any()) == ("failed", False, None, False)
    assert found.reason.startswith("No optic disc")


@pytest.mark.parametrize("pixels", [np.zeros((8, 300)), np.zeros((40, 40, 40))])
def test_what_is_no_photograph_is_refused(pixels):
    with pytest.raises(InputError, match="2D photograph"):
        find_disc(pixels)


def test_the_projections_meet_on_a_patch_of_edges_inside_the_mask():
    grey, mask = np.zeros((367, 564)), np.ones((367, 564), bool)
    y, x = np.mgrid[:41, :15]
    grey[100:141, 300:315] = (x // 3 + y // 3) % 2
    grey[200:241, 50:65], mask[:, :100] = 9 * grey[100:141, 300:315], False
    assert projection_centre(grey, mask) == pytest.approx((307, 120), abs=1)
    assert projection_centre(grey) == pytest.approx((57, 220), abs=1)


def test_the_baseline_keeps_its_own_point(photograph):
    found = find_disc(photograph[400:900, 60:700], method="projection")
    assert np.hypot(*(found.outline.mean(axis=0) - CENTRE + np.array([60, 400]))) < 15
    assert abs(found.centre[0] + 60 - CENTRE[0]) < RADIUS
    with pytest.raises(InputError, match="projection"):
        find_disc(photograph, method="hough")
