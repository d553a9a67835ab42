"""A name that is burnt into an image reaches no picture, and the retina reaches all."""

import re
from dataclasses import replace

import cv2
import exports
import numpy as np
import pytest
from report_cases import OK, data_of, decoded, result_of

import itk_retina
from itk_retina.batch.preview import write_preview
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.image import Image
from itk_retina.report.lettering import lines_of_text
from itk_retina.report.scene import Side
from itk_retina.transforms import Map
from itk_retina.verdict import Window

SIDE = exports.SIDE
# The images are grey, so whatever has a colour in a picture is the name. The dim one is no more than a tint.
BRIGHT, DIM = (120, 255, 120), (70, 10, 70)


def round_field(grey):
    return grey * cv2.circle(np.zeros_like(grey), (SIDE // 2,) * 2, SIDE // 2 - 4, 1, -1)


def written(grey, *places, ink=DIM, size=0.45):
    pixels = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    for place in places:
        cv2.putText(pixels, "DOE Jane", place, cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1, cv2.LINE_AA)
    return pixels


def under_banner(grey, level, ink=DIM):
    return written(np.pad(grey, ((36, 0), (0, 0)), constant_values=level), (200, 22), ink=ink)


def labelled(grey):
    return written(cv2.rectangle(round_field(grey), (8, 30), (130, 60), 90, -1), (14, 50), ink=(90, 60, 130))


def transparent(grey):
    alpha = np.full_like(grey, 255)
    alpha[200:240, 180:300] = 0
    return np.dstack([written(grey, (200, 225)), alpha])


BURNT = {
    "corners": lambda grey: written(round_field(grey), (4, 16), (4, 34), (400, 470)),
    "touching the rim": lambda grey: written(round_field(grey), (22, 56)),
    "across the rim": lambda grey: written(round_field(grey), (30, 80), ink=BRIGHT, size=0.8),
    "on the retina": lambda grey: written(grey, (10, 30), ink=BRIGHT, size=0.7),
    "upwards": lambda grey: np.rot90(written(grey, (100, 30), ink=BRIGHT, size=0.7)).copy(),
    "downwards": lambda grey: np.rot90(written(grey, (100, 30), ink=BRIGHT, size=0.7), -1).copy(),
    "red on a label": lambda grey: written(
        cv2.rectangle(grey.copy(), (0, 0), (130, 34), 0, -1), (8, 24), ink=(255, 0, 0), size=0.7
    ),
    "black banner": lambda grey: under_banner(grey, 0),
    "grey banner, compressed": lambda grey: exports.as_jpeg(
        under_banner(round_field(grey), 200, (200, 160, 240))
    ),
    "label": labelled,
    "side panel": lambda grey: written(
        exports.screenshot(grey, np.random.default_rng(0)), (600, 400), (300, 520)
    ),
    "uneven surround": lambda grey: written(
        exports.equalised_aperture(grey, np.random.default_rng(0)), (4, 16)
    ),
    "transparent": transparent,
}


def tinted(pixels):
    return int((np.ptp(pixels, axis=2) > 25).sum())


@pytest.mark.parametrize("kind", BURNT)
def test_no_picture_of_the_page_or_the_notebook_holds_the_name(scene, kind):
    pixels = BURNT[kind](exports.view(scene))
    assert tinted(pixels[..., :3]) > 50
    result = result_of(pixels, pixels, Map(scaling_matrix((1, 1), 5)), retinal=True)
    urls = [each["url"] for each in data_of(result)["pictures"]] + re.findall(
        'src="(.*?)"', result._repr_html_()
    )
    assert len(urls) >= 4
    assert [tinted(picture) for picture in (*map(decoded, urls), result.checkerboard())] == [0] * (
        len(urls) + 1
    )


@pytest.mark.parametrize("options", [{"method": "intensity"}, {"fixed_mask": np.ones((SIDE, SIDE), bool)}])
def test_the_name_stays_out_under_any_method_or_mask(scene, options):
    images = [BURNT["corners"](exports.view(scene, seed=seed)) for seed in (0, 1)]
    result = itk_retina.register(*images, **options)
    assert not any(tinted(decoded(each["url"])) for each in data_of(result)["pictures"])


def test_the_preview_is_the_same_with_and_without_the_name(scene, tmp_path):
    for name, places in (("with.png", [(4, 16), (400, 470)]), ("without.png", [])):
        pixels = written(round_field(exports.view(scene)), *places, ink=(150, 150, 150))
        write_preview(result_of(pixels, pixels), tmp_path / name)
    assert (tmp_path / "with.png").read_bytes() == (tmp_path / "without.png").read_bytes()


@pytest.mark.parametrize(
    "kind", ["round", "square", "under a banner", "vessel map", "capillaries", "photograph"]
)
@pytest.mark.parametrize("retinal", [True, False])
def test_the_retina_is_kept_to_its_rim(scene, photograph, kind, retinal):
    grey = exports.view(scene)
    pixels = {
        "round": round_field(grey),
        "square": grey,
        "under a banner": np.pad(grey, ((36, 0), (0, 0))),
        "vessel map": (exports.blur(grey, 1) < exports.blur(grey, 6) - 3) * np.uint8(255),
        "capillaries": (20 * (exports.blur(grey, 6) - exports.blur(grey, 0.7))).clip(0, 255).astype(np.uint8),
        "photograph": photograph[..., 0],
    }[kind]
    shown = Side(Image.from_array(pixels), retinal).whole.pixels
    assert (shown[pixels > 30] > 0).mean() > 0.997


def test_the_panel_that_was_registered_is_shown_though_it_is_no_fundus(scene):
    page = exports.screenshot(exports.view(scene), np.random.default_rng(0))
    windows = tuple(Window(x, 180, 60, 0.9, True) for x in (600, 800, 1000))
    picture = data_of(result_of(page, page, verdict=replace(OK, windows=windows)))["pictures"][0]
    assert decoded(picture["url"])[100:300, SIDE:].mean() == pytest.approx(page[100:300, SIDE:].mean(), abs=1)


def test_bright_vessels_cones_and_speckle_are_no_text(scene):
    random = np.random.default_rng(0)
    pictures = [255 - cv2.createCLAHE(4).apply(exports.view(scene))]
    for sigma in (1, 1.5, 2.5):
        noise = exports.blur(random.normal(size=(500, 500)), sigma)
        pictures += [
            (70 + spread * noise / noise.std()).clip(0, 255).astype(np.uint8) for spread in (18, 25, 40)
        ]
    assert not any(map(lines_of_text, pictures))
