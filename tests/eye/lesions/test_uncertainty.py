from dataclasses import replace

import numpy as np
import pytest
import shapely
from report_cases import OK, result_of

from itk_retina import ErrorField, Image
from itk_retina.eye.lesions.uncertainty import swept_area
from itk_retina.io.regions.polygons import of_mask
from itk_retina.transforms import Map

CIRCLE = of_mask(np.hypot(*(np.indices((200, 200)) - 100.3)) < 40)
TO_PLANE = Map(np.diag([0.1, 0.1, 1]))


def result_with(radii):
    image = Image.from_array(np.zeros((200, 200), np.uint8))
    errors = ErrorField(np.zeros(2), np.full(2, 200.0), radii)
    return replace(result_of(image, image, Map(np.diag([2.0, 2, 1]))), verdict=replace(OK, errors=errors))


def test_it_is_the_circumference_times_the_radius_in_the_planes_unit():
    found = swept_area(CIRCLE, shapely.MultiPolygon(), result_with(np.full((2, 2), 0.5)), TO_PLANE)
    assert found == pytest.approx(2 * np.pi * 4 * 0.025, rel=0.03)


def test_a_zone_that_was_left_out_has_the_error_of_its_rim():
    radii = np.where(np.hypot(*(np.indices((41, 41)) - 20)) < 11, np.inf, 0.5)
    zone = shapely.Point(100, 100).buffer(70)
    assert swept_area(CIRCLE, zone, result_with(radii), TO_PLANE) == pytest.approx(2 * np.pi * 0.1, rel=0.03)
    assert swept_area(CIRCLE, zone, result_with(np.full((2, 2), np.inf)), TO_PLANE) is None
