"""GeoJSON in pixels, as QuPath and the eye's page write it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from shapely import MultiPolygon

from itk_retina._util.types import PathLike
from itk_retina.errors import InputError
from itk_retina.io.regions.polygons import CORNER_PX, enclosed, united
from itk_retina.io.tables import read_text

SUFFIXES = (".geojson", ".json")
_NO_AREAS = ("Point", "MultiPoint", "LineString", "MultiLineString")
_Rings = list[list[Annotated[list[float], Meta(min_length=2)]]]
# A decoder's words can quote any amount of the file.
_QUOTED = 100


@dataclass(frozen=True)
class Feature:
    region: MultiPolygon
    properties: dict[str, Any]


class _Node(msgspec.Struct):
    type: str
    coordinates: Any = None
    properties: dict[str, Any] | None = None
    geometry: "_Node | msgspec.UnsetType | None" = msgspec.UNSET
    geometries: "list[_Node] | None" = None
    features: "list[_Node] | None" = None


def read_features(path: PathLike) -> list[Feature]:
    text = read_text(path)
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error}); export it again") from error
    return as_features(stored, str(path))


def as_features(stored: Any, called: str) -> list[Feature]:
    """Of a geometry, a feature, a collection, or a list of any of these."""
    try:
        nodes = msgspec.convert(stored if isinstance(stored, list) else [stored], list[_Node])
        return [feature for node in nodes for feature in _features(node)]
    except (ValueError, OverflowError, RecursionError) as error:
        cause = " ".join(str(error).split())[:_QUOTED]
        raise InputError(
            f"{called}: is no GeoJSON of areas ({cause}); give polygons, in the image's pixels"
        ) from error


def _features(node: _Node) -> Iterator[Feature]:
    if node.type == "FeatureCollection" and node.features is not None:
        yield from (feature for each in node.features for feature in _features(each))
    elif node.type == "Feature" and node.geometry is not msgspec.UNSET:
        yield Feature(_region(node.geometry) if node.geometry else MultiPolygon(), node.properties or {})
    else:
        yield Feature(_region(node), {})


def _region(node: _Node) -> MultiPolygon:
    if node.type == "GeometryCollection" and node.geometries is not None:
        return united(map(_region, node.geometries))
    if node.type in _NO_AREAS:
        raise ValueError(f"it holds a {node.type}, which encloses nothing")
    if node.type not in ("Polygon", "MultiPolygon"):
        raise ValueError(f"an object of the type {node.type!r} holds no polygons")
    listed = [node.coordinates] if node.type == "Polygon" else node.coordinates
    return united(_polygon(rings) for rings in msgspec.convert(listed, list[_Rings]) if rings)


def _polygon(rings: _Rings) -> MultiPolygon:
    if any(0 < len(ring) < 3 for ring in rings):
        raise ValueError("a ring has fewer than three points")
    shell, *holes = (enclosed([np.array([point[:2] for point in ring]) - CORNER_PX]) for ring in rings)
    return shell.difference(united(holes))
