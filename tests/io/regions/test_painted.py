import cv2
import numpy as np
import pytest

from itk_retina import Geometry, Image, InputError, simulate
from itk_retina.io.regions.painted import read_painted

GRID = Geometry.of_pixels((120, 100))
Y, X = np.indices(GRID.shape)
DEPTH = 12.3 - np.abs(np.hypot(X - 60, Y - 45) - 25)
RING = DEPTH > 0
SOFT = 0.5 + 0.5 * np.tanh(DEPTH / 2)


def read(given, grid=GRID):
    return read_painted(given, grid, "mask", "the image")


def layer(alpha):
    return np.dstack([np.full((*GRID.shape, 3), 255), alpha * 255]).round().astype(np.uint8)


@pytest.mark.parametrize(
    "pixels",
    [RING, RING * (1 + X // 40), SOFT, (SOFT * 255).round().astype(np.uint8), layer(RING), layer(SOFT)],
    ids=["boolean", "labels", "probabilities", "soft", "layer", "soft layer"],
)
def test_the_area_is_the_count_of_pixels(pixels):
    region = read(pixels)
    assert region.area == RING.sum() and region.centroid.coords[0] == pytest.approx((60, 45))
    assert [len(each.interiors) for each in region.geoms] == [1]


def test_a_label_for_each_of_many_foci():
    spots = (X % 10 > 4) & (Y % 10 > 4)
    assert read(spots * (1 + X // 10 + 12 * (Y // 10))).area == spots.sum()
    assert read(RING * (1 + X // 10 + 12 * (Y // 10))).area == RING.sum()


def test_an_anti_aliased_edge():
    fine = cv2.circle(np.zeros((200, 240), np.uint8), (120, 100), 61, 255, -1)
    assert read(cv2.resize(fine, GRID.size, interpolation=cv2.INTER_AREA)).area == pytest.approx(
        np.count_nonzero(fine) / 4, rel=0.01
    )


def test_a_jpeg(tmp_path):
    cv2.imwrite(tmp_path / "a.jpg", RING * np.uint8(255), [cv2.IMWRITE_JPEG_QUALITY, 60])
    assert read(tmp_path / "a.jpg").area == pytest.approx(RING.sum(), rel=0.002)


def test_a_cropped_mask_lies_where_its_geometry_says():
    part = Image(np.ones((4, 6), np.uint8), Geometry.of_grid((6, 4), (0.02, 0.02), (0.4, 0.2), (1, 0, 0, 1)))
    region = read(part, Geometry.of_pixels(GRID.size, (0.02, 0.02)))
    assert region.bounds == pytest.approx((19.5, 9.5, 25.5, 13.5))


def test_nothing_marked_is_an_empty_region():
    black = np.dstack([np.zeros((*GRID.shape, 3)), np.full(GRID.shape, 255)]).astype(np.uint8)
    assert read(black).is_empty and read(0.2 * SOFT).is_empty


def test_what_is_no_mask_is_refused():
    with pytest.raises(InputError, match="is a picture"):
        read(cv2.resize(simulate.photograph(), GRID.size))
    with pytest.raises(InputError, match="invert it"):
        read(~RING)
