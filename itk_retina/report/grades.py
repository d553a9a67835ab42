"""The thesis's five grades (section 4.5), and the stamp that ties a grade to one alignment."""

import hashlib
import json
import re
from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.types import Points
from itk_retina.transforms import Map
from itk_retina.transforms.lattice import bounds, over_box, whole_box

if TYPE_CHECKING:
    from itk_retina.result import Result


GRADES = {
    5: ("excellent", "everything aligns"),
    4: ("very good", "most aligns; acceptable"),
    3: ("average", "the disc aligns, not all vessels"),
    2: ("weak", "near the place, little aligns"),
    1: ("fail", ""),
}
# By dimension: more a side than the finest spline has cells.
PROBES = {2: 20**2, 3: 10**3}
# So many probes are noted in the fixed image too, since they move with the overlap.
_PLACED = 16
# A coordinate is noted in steps, as one digit that wraps round. The steps differ from one coordinate to the
# next, so that no shift is a whole turn for all of them.
_STEPS_PER_PX = np.geomspace(5, 7, 17)
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
# About half a pixel. grades.js compares stamps by the same rule.
_TOLERATED_STEPS = 3
_STAMP = re.compile(r"(?P<images>\w+-\w+)-\w+-(?P<digits>[0-9a-z]+)")


def grades_of(*, volume: bool) -> dict[int, tuple[str, str]]:
    """Each grade's name and meaning."""
    return GRADES | {3: (GRADES[3][0], "large structures align, not all detail")} if volume else GRADES


def stamp_of(result: "Result") -> str:
    """The two images, and where probes over their overlap land. `is_same_alignment` compares two stamps."""
    probes = _probes(result)
    pixels = np.nan_to_num(np.append(probes[:_PLACED], result.map(probes)), posinf=0, neginf=0)
    steps = np.rint(pixels * np.resize(_STEPS_PER_PX, len(pixels))) % len(_DIGITS)
    digits = "".join(_DIGITS[step] for step in steps.astype(int))
    # A browser may hold a grade from version 0.1.0, which knows its map by this digest alone.
    numbers = {key: value for key, value in result.map.to_dict().items() if key != "kind"}
    digest = hashlib.sha256(json.dumps(numbers).encode()).hexdigest()[:16]
    return f"{result.fixed.identity}-{result.moving.identity}-{digest}-{digits}"


def is_same_alignment(stamp: str, other: str) -> bool:
    """Whether two stamps are of the same images, aligned alike to about half a pixel of each."""
    first, second = _STAMP.fullmatch(stamp), _STAMP.fullmatch(other)
    if not (first and second and first["images"] == second["images"] and len(stamp) == len(other)):
        return stamp == other
    return all(
        (_DIGITS.index(a) - _DIGITS.index(b) + _TOLERATED_STEPS) % len(_DIGITS) <= 2 * _TOLERATED_STEPS
        for a, b in zip(first["digits"], second["digits"], strict=True)
    )


def _probes(result: "Result") -> Points:
    """Spread evenly over the overlap's box. No two share a row, so a saccade cannot hide between them."""
    ndim = result.map.ndim
    fixed, moving = (whole_box(side.geometry.size) for side in (result.fixed, result.moving))
    corners = Map(result.map.affine).inverse(over_box(moving[0], moving[1], 2))
    low, high = np.clip(bounds(corners), *fixed)
    # Roberts's additive recurrence, by the powers of the root of x^(d + 1) = x + 1.
    strides = {2: 1.324717957244746, 3: 1.2207440846057596}[ndim] ** -np.arange(1.0, ndim + 1)
    return low + (high - low) * ((0.5 + np.arange(PROBES[ndim])[:, None] * strides) % 1)
