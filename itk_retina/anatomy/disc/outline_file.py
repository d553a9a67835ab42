"""A disc outline as a user gives it: a file or an array, on one image or on both.

A table that we write says in each row what `kind` of points it holds, and of which two `images`.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from itk_retina._util.options import checked_choice
from itk_retina._util.types import SIDES, Points, SideName
from itk_retina.anatomy.disc.carry import OTHER, Curve
from itk_retina.anatomy.disc.measure import PAIR_TOLERANCE_PX, area_and_centre, smooth_outline
from itk_retina.anatomy.disc.scale import Spacings, pixel_sides
from itk_retina.errors import InputError
from itk_retina.interop.points import read_points
from itk_retina.io.points import read_landmarks
from itk_retina.io.tables import parse_table, read_text, write_table

if TYPE_CHECKING:
    from itk_retina.result import Result

COLUMNS = ("fixed_x", "fixed_y", "moving_x", "moving_y", "kind", "images")

Halves = dict[SideName, Points]


def write_outline(result: "Result", halves: Mapping[str, Points], path: Path) -> None:
    label = "outline", f"{result.fixed.identity}-{result.moving.identity}"
    rows = np.hstack([halves[side] for side in SIDES]).round(6).tolist()
    write_table(path, COLUMNS, [[*row, *label] for row in rows])


def as_curve(
    given: Any, on: SideName | None, result: "Result", spacings: Spacings, called: str, option: str
) -> Curve:
    """Read and smooth an outline. `called` names it in messages, and `option` is what sets `on`."""
    on = None if on is None else checked_choice(on, option, SIDES)
    is_file = isinstance(given, str | os.PathLike)
    called = str(given) if is_file else called
    if halves := _halves_in(Path(given), result) if is_file else _halves_of(given):
        on = _chosen_half(halves, on, result, called, option)
        given, is_file = halves[on], False
    curves, errors = [], []
    for side in (on,) if on else SIDES:
        try:
            geometry = getattr(result, side).geometry
            points = read_points(given, geometry, side=side).points if is_file else given
            curve = smooth_outline(points, called, pixel_sides(geometry, spacings[side]))
            curves.append(_checked_curve(curve, side, result, called))
        except InputError as error:
            errors.append(error)
    if not curves:
        raise errors[0]
    curves = [each for each in curves if _holds_centre(each, result)] or curves
    if len(curves) > 1:
        raise InputError(f"{called}: could lie on either image; say which with {option} fixed or moving")
    return curves[0]


def _halves_of(given: Any) -> Halves:
    """The points on both images, if the rows have both. Faults are told when they are read as one image's."""
    try:
        rows = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        return {}
    return dict(zip(SIDES, np.hsplit(rows, 2), strict=True)) if rows.shape[1:] == (4,) else {}


def _halves_in(path: Path, result: "Result") -> Halves:
    """As `_halves_of`, but only those halves that the file does not assign to other images."""
    try:
        halves = _halves_of(np.hstack(read_landmarks(path)))
        table = parse_table(read_text(path), path, COLUMNS)
    except InputError:
        return {}
    labels = {(row.get("kind"), row.get("images")) for row in table.rows} - {("", "")} if table else set()
    if len(labels) > 1:
        raise InputError(f"{path}: joins the rows of several files; give one outline")
    kind, images = next(iter(labels), ("landmarks" if path.name.startswith("landmarks") else "outline", ""))
    if kind != "outline":
        raise InputError(f"{path}: is a file of landmarks, and no outline; draw one in report.html")
    if not images or not halves:
        return halves
    found: Halves = {}
    named = dict(zip(SIDES, images.split("-"), strict=False))
    for side in SIDES:
        own = [half for half in (side, OTHER[side]) if named.get(half) == getattr(result, side).identity]
        found |= {side: halves[own[0]]} if own else {}
    if not found:
        raise InputError(f"{path}: is an outline of another pair's images; give this pair's own")
    return found


def _chosen_half(halves: Halves, on: SideName | None, result: "Result", called: str, option: str) -> SideName:
    """Unless the user says, that of the image which holds more of it: off an image the map is a guess."""
    if on in halves:
        return on
    if len(halves) == 1:
        (shared,) = halves
        raise InputError(
            f"{called}: is an outline of another pair, which shares only the {shared} image with this one; "
            f"to use it on that image, give {option} {shared}"
        )
    apart = np.hypot(*(result.fixed_to_moving(halves["fixed"]) - halves["moving"]).T).max()
    if not apart <= PAIR_TOLERANCE_PX * max(result.map.scale, 1):
        raise InputError(
            f"{called}: its fixed and moving points are up to {apart:.0f} pixels from matching in this "
            f"result; if it was drawn on another result of these images, say on which image with {option}"
        )
    return max(SIDES, key=lambda side: getattr(result, side).geometry.contains(halves[side]).sum())


def _holds_centre(curve: Curve, result: "Result") -> bool:
    return bool(getattr(result, curve.on).geometry.contains(area_and_centre(curve.points)[1][None]).all())


def _checked_curve(curve: Points, side: SideName, result: "Result", called: str) -> Curve:
    area, centre = area_and_centre(curve)
    geometry = getattr(result, side).geometry
    size = geometry.size
    # The image's edge may cut the disc, and leave its centre outside.
    if not geometry.contains(curve).any() or not np.pi <= area <= np.prod(size):
        raise InputError(
            f"{called}: is no outline on the {side} image of {size[0]} x {size[1]} pixels (its centre is at "
            f"{centre[0]:.0f}, {centre[1]:.0f} and its area {area:.3g}); give its pixels as x, y"
        )
    return Curve(curve, side)
