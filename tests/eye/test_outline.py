import cv2
import numpy as np
import pytest

from itk_retina.eye.outline import Outline, area, convex_hull, intersection, within


@pytest.mark.parametrize("seed", range(20))
def test_the_intersection_holds_the_points_that_both_polygons_do(seed):
    random = np.random.default_rng(seed)
    first, second = (convex_hull(random.uniform(0, 60, (7, 2)) + random.uniform(0, 40, 2)) for _ in "ab")
    points = random.uniform(0, 100, (4000, 2))
    inside = [
        [cv2.pointPolygonTest(each.astype("f4"), at, False) > 0 for at in points] for each in (first, second)
    ]
    shared = intersection(first, second)
    assert np.array_equal(within(shared, points), np.all(inside, axis=0))
    assert area(shared) == pytest.approx(
        cv2.intersectConvexConvex(first.astype("f4"), second.astype("f4"))[0], abs=0.01
    )


def test_a_polygon_meets_itself_in_itself():
    square = convex_hull(np.array([[0.0, 0], [4, 0], [4, 4], [0, 4]]))
    assert area(intersection(square, square)) == 16
    assert area(intersection(square, square + np.array([2, 0]))) == 8


@pytest.mark.parametrize("side", [200, 1500])
def test_an_outline_keeps_holes_and_islands(side):
    y, x = np.indices((side, side + 100)) / side
    radius = np.hypot(x - 0.5, y - 0.5)
    mask = (radius < 0.45) & ~((radius > 0.1) & (radius < 0.25))
    again = Outline.of(mask, mask.shape[::-1]).mask(mask.shape[::-1])
    assert (again != mask).mean() < 0.015
    assert again[side // 2, side // 2] and not again[side // 2, round(0.68 * side)]
