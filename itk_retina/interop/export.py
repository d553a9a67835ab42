"""A result as a folder of files for stock transformix or for 3D Slicer."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from itk_retina._util.options import checked_choice
from itk_retina._util.types import SIDES, Points
from itk_retina.errors import InputError
from itk_retina.interop.elastix.export import for_elastix
from itk_retina.interop.points import read_points, write_points
from itk_retina.interop.slicer.export import for_slicer
from itk_retina.io.folder import OutputFolder
from itk_retina.io.followers import write_follower
from itk_retina.io.points import PointSet
from itk_retina.transforms.lattice import lattice, spread

if TYPE_CHECKING:
    from itk_retina.result import Result

Target = Literal["elastix", "slicer"]
TARGETS = get_args(Target)
FOLDER = OutputFolder("export", "export.json")


def export(
    result: "Result",
    folder: Path,
    to: str,
    points: Any = None,
    on: str = "moving",
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Write the files for one of `TARGETS`, and return their paths.

    `points`, a file or an array of pixels, lie `on` one image and are written for both. Without them, a few
    matching points spread over the overlap are.
    """
    to = checked_choice(to, "to", TARGETS)
    marks = _on_both(result, points, checked_choice(on, "on", SIDES))
    writers = for_elastix(result) if to == "elastix" else for_slicer(result, marks)
    for side, found in marks.items():
        name = f"{side}_points" + (".txt" if to == "elastix" else ".mrk.json")
        writers[name] = partial(write_points, points=found, geometry=getattr(result, side).geometry)
    verdict = {"status": result.status, "confidence": result.confidence, "reason": result.reason}
    keys = {"to": to, **verdict}
    return write_follower(FOLDER, folder, result, writers, lambda _: keys, [points], overwrite=overwrite)


def _on_both(result: "Result", given: Any, on: str) -> dict[str, PointSet]:
    if given is None:
        fixed = _over_overlap(result)
        return {"fixed": PointSet(fixed), "moving": PointSet(result.map(fixed))} if len(fixed) else {}
    other, carry = ("fixed", result.moving_to_fixed) if on == "moving" else ("moving", result.fixed_to_moving)
    if isinstance(given, str | os.PathLike):
        given = read_points(given, getattr(result, on).geometry, side="moving" if on == "moving" else "fixed")
    elif not isinstance(given, PointSet):
        carry(given)  # refuses what is no array of points
        given = PointSet(np.reshape(given, (-1, result.map.ndim)).astype(np.float64))
    carried = carry(given.points)
    if not carried.size or not np.isfinite(carried).all():
        raise InputError(f"points: expected at least one, all of them finite pixels of the {on} image")
    return {on: given, other: replace(given, points=carried)}


def _over_overlap(result: "Result") -> Points:
    """Up to three fixed pixels a side that the moving image shows too."""

    def shown(points: Points) -> Points:
        return points[result.moving.geometry.contains(result.map(points), margin_px=-0.5)]

    inside = shown(spread(result.fixed.geometry.size, 40))
    if not len(inside):
        return inside
    return shown(lattice(list(np.quantile(inside, [0.25, 0.5, 0.75], axis=0).T)))
