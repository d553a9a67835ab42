"""A disc outline as a user gives it: a file or an array, on one image or on both."""

import os
from typing import Any

import numpy as np

from itk_retina._util.options import checked_choice
from itk_retina._util.types import SIDES, Points, SideName
from itk_retina.anatomy.disc.carry import Curve, Spacings
from itk_retina.anatomy.disc.measure import area_and_centre, smooth_outline
from itk_retina.errors import InputError
from itk_retina.interop.points import read_points
from itk_retina.io.points import read_landmarks
from itk_retina.result import Result

# A file's two halves may disagree with the map by this many of the coarser pixels, as after rounding.
PAIR_TOLERANCE_PX = 2.0


def as_curve(
    given: Any, on: SideName | None, result: Result, spacings: Spacings, called: str, option: str
) -> Curve:
    """Read and smooth an outline. `called` names it in messages, and `option` is what sets `on`."""
    sides = SIDES if on is None else (checked_choice(on, option, SIDES),)
    is_file = isinstance(given, str | os.PathLike)
    called = str(given) if is_file else called
    if is_file and on is None and (pairs := _pairs(given)):
        apart = np.hypot(*(result.fixed_to_moving(pairs[0]) - pairs[1]).T).max()
        if not apart <= PAIR_TOLERANCE_PX * max(result.map.scale, 1):
            raise InputError(
                f"{called}: its fixed and moving points are up to {apart:.0f} pixels from matching in this "
                f"result; if it was drawn on another result of these images, say on which image with {option}"
            )
        sides = SIDES[:1]
    curves, errors = [], []
    for side in sides:
        try:
            geometry = getattr(result, side).geometry
            points = read_points(given, geometry, side=side).points if is_file else given
            curves.append(
                _checked_curve(smooth_outline(points, called, spacings[side]), side, result, called)
            )
        except InputError as error:
            errors.append(error)
    if not curves:
        raise errors[0]
    if len(curves) > 1:
        raise InputError(f"{called}: could lie on either image; say which with {option} fixed or moving")
    return curves[0]


def _pairs(path: Any) -> tuple[Points, Points] | None:
    """The points on both images, if the file has both. Its faults are told when it is read as one image's."""
    try:
        fixed, moving = read_landmarks(path)
    except InputError:
        return None
    return (fixed, moving) if fixed.shape[1] == 2 else None


def _checked_curve(curve: Points, side: SideName, result: Result, called: str) -> Curve:
    area, centre = area_and_centre(curve)
    geometry = getattr(result, side).geometry
    size = geometry.size
    if not geometry.contains(centre[None]).all() or not np.pi <= area <= np.prod(size):
        raise InputError(
            f"{called}: is no outline on the {side} image of {size[0]} x {size[1]} pixels (its centre is at "
            f"{centre[0]:.0f}, {centre[1]:.0f} and its area {area:.3g}); give its pixels as x, y"
        )
    return Curve(curve, side)
