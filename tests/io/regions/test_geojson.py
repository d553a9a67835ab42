import pytest

from itk_retina import InputError
from itk_retina.io.regions.geojson import as_features
from itk_retina.io.regions.polygons import united


def square(low, side):
    return [[low, low], [low + side, low], [low + side, low + side], [low, low + side], [low, low]]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}


def feature(geometry):
    return {"type": "Feature", "geometry": geometry, "properties": None}


def region(stored):
    return united(each.region for each in as_features(stored, "a.geojson"))


HOLED, APART = polygon(square(0, 10), square(2, 3)), polygon(square(20, 4))


@pytest.mark.parametrize(
    ("stored", "area"),
    [
        (HOLED, 91),
        ({"type": "MultiPolygon", "coordinates": [HOLED["coordinates"], APART["coordinates"]]}, 107),
        ({"type": "GeometryCollection", "geometries": [HOLED, APART]}, 107),
        ({"type": "FeatureCollection", "features": [feature(HOLED), feature(APART), feature(None)]}, 107),
        ([feature(polygon(square(0, 10))), feature(polygon(square(5, 10)))], 175),
        ([feature(HOLED), feature(polygon(square(3, 1)))], 92),
        (polygon([[0, 0, 7], [0, 4, 7], [3, 0, 7]]), 6),
        (polygon([[0, 0], [4, 4], [4, 0], [0, 4], [0, 0]]), 8),
        ({"type": "MultiPolygon", "coordinates": []}, 0),
    ],
    ids=["hole", "foci", "geometries", "features", "overlap", "island", "open", "crossed", "empty"],
)
def test_areas(stored, area):
    assert region(stored).area == pytest.approx(area)


def test_zero_is_the_corner_of_the_first_pixel():
    assert region(polygon(square(0, 1))).centroid.coords[0] == (0, 0)


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (feature({"type": "LineString", "coordinates": square(0, 5)}), "encloses nothing"),
        ({"shapes": []}, "missing required field `type`"),
        ({"type": "Feature"}, "holds no polygons"),
        (polygon([[0, 0], [1, float("nan")], [5, 0]]), "no number of pixels"),
        ({"type": "Polygon", "coordinates": square(0, 5)}, "Expected `array`"),
    ],
)
def test_bad_files(stored, cause):
    with pytest.raises(InputError, match=cause):
        region(stored)
