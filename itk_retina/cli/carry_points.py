"""`apply` on a file of points: carry them, and say what became of those that did not simply arrive."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from itk_retina._util.log import say
from itk_retina._util.types import SIDES, Mask, Points, SideName
from itk_retina.errors import InputError
from itk_retina.interop.points import read_points, write_points
from itk_retina.io.point_table import PointTable
from itk_retina.result import Result

_LISTED = 8
# A point that was clicked on an image's very edge still lies on it.
_MARGIN_PX = 0.5


def carry_points(result: Result, given: Path, output: Path, to: SideName) -> bool:
    """Write the points on the image `to`. False if none lands on it, or most are off their own image."""
    side = SIDES[1 - SIDES.index(to)]
    onward, tabled = result if side == "fixed" else result.inverse(), output.suffix.lower() == ".csv"
    found = read_points(given, onward.fixed.geometry, side=side)
    landed, astray, outside = _carried(onward, found.points)
    if not tabled and (lost := np.isnan(landed[:, 0])).any():
        raise InputError(
            f"{given}: the map finds no place on the {to} image for {_numbered(lost)}; check --to, "
            "or write a .csv file, which leaves those cells empty"
        )
    descriptions = found.table.descriptions if found.table and not tabled else found.descriptions
    errors_px = onward.error_px(found.points)
    carried = replace(found, points=landed, errors_px=errors_px, outside=outside, descriptions=descriptions)
    write_points(output, carried, onward.moving.geometry)

    count, arrived = len(landed), np.count_nonzero(~astray & ~outside)
    images = f"from the {side} image ({onward.fixed.name}) onto the {to} image ({onward.moving.name})"
    print(f"Carried {count} point{'s' * (count != 1)} {images}")
    notes = _notes_on(found.table, tabled) if found.table else []
    if astray.any():
        where = f"lie outside the {side} image, where the map is a guess"
        notes.append(f"{astray.sum()} of {count} points {where} ({_numbered(astray)}); check --to")
    if outside.any():
        notes.append(f"{outside.sum()} of {count} points land outside the {to} image ({_numbered(outside)})")
    if arrived < count and (back := _arriving_back(onward, given, side)) > arrived:
        notes.append(
            f"if the points lie on the {to} image, give --to {side}: {back} of them would then lie on both "
            f"images, where now {arrived} do"
        )
    for note in notes:
        say(f"{given}: {note}")
    return bool(arrived and 2 * astray.sum() <= count)


def _carried(onward: Result, points: Points) -> tuple[Points, Mask, Mask]:
    """Where the points land, which are off their own image, and which land off the other."""
    landed = onward.fixed_to_moving(points)
    astray = ~onward.fixed.geometry.contains(points, _MARGIN_PX)
    return landed, astray, ~onward.moving.geometry.contains(landed)


def _arriving_back(onward: Result, given: Path, side: SideName) -> int:
    """How many would arrive the other way. Physical positions are other pixels there, so it reads again."""
    try:
        points = read_points(given, onward.moving.geometry, side=side).points
    except InputError:
        return 0
    _, astray, outside = _carried(onward.inverse(), points)
    return int(np.count_nonzero(~astray & ~outside))


def _notes_on(table: PointTable, tabled: bool) -> list[str]:
    lines = {
        "left out as summing up the others": table.total_lines,
        f"{'kept' if tabled else 'left out'}, with no position": table.unplaced_lines,
    }
    return [f"{fate}: {_listed('row', numbers)}" for fate, numbers in lines.items() if numbers]


def _numbered(which: Mask) -> str:
    """Not by their labels, which may be long or name a patient."""
    return _listed("point", (np.flatnonzero(which) + 1).tolist())


def _listed(noun: str, numbers: Sequence[int]) -> str:
    shown = ", ".join(map(str, numbers[:_LISTED])) + ", ..." * (len(numbers) > _LISTED)
    return f"{noun}{'s' * (len(numbers) > 1)} {shown}"
