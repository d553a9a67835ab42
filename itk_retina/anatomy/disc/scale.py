"""An image's millimetres, and whether a disc's size bears them out. The report's script tests alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from itk_retina._util.types import Array, SideName
from itk_retina.anatomy.disc.measure import Measurement
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry

# Millimetres a pixel along x and y, or None for an image without a scale.
Spacing = tuple[float, ...] | None
Spacings = Mapping[SideName, Spacing]

# No image of a disc has coarser pixels; a larger number is micrometres, or pixels a millimetre.
MAX_SPACING_MM = 0.5
# From a microdisc to a macrodisc. Beyond these a wrong scale is far likelier than such an eye.
AREA_MM2 = (0.7, 6.0)
# A scale that is wrong along one axis may leave the area plausible.
DIAMETER_MM = (0.6, 3.5)
# Two devices correct differently for the eye's magnification, so their lengths may differ by this factor.
SCALES_AGREE = 1.1


def spacing_mm(geometry: Geometry, given: Any = None, called: str = "spacing") -> Spacing:
    """The spacing that the user has `given`, or else the file's."""
    if given is None:
        return geometry.spacing if geometry.calibrated else None
    try:
        steps = np.broadcast_to(np.array(given.split("x") if isinstance(given, str) else given, float), 2)
    except (TypeError, ValueError):
        steps = np.zeros(2)
    if not ((steps > 0) & (steps <= MAX_SPACING_MM)).all():
        raise InputError(
            f"{called} is {given!r}: expected millimetres a pixel, up to {MAX_SPACING_MM}, such as 0.0114, "
            "or 0.0114x0.0057 for x and y"
        )
    return tuple(steps.tolist())


def pixel_sides(geometry: Geometry, spacing: Spacing) -> tuple[float, ...]:
    """A pixel's width and height: in millimetres or, without a scale, in units of the shorter."""
    return spacing or tuple(step / min(geometry.spacing) for step in geometry.spacing)


def impossible_size(measurement: Measurement) -> str | None:
    """In words, how a disc of this size differs from any real one."""
    if measurement.unit != "mm":
        return None
    if not AREA_MM2[0] <= measurement.area <= AREA_MM2[1]:
        return f"an area of {measurement.area:.3g} mm^2, where discs have {AREA_MM2[0]:g} to {AREA_MM2[1]:g}"
    least, most = np.sort(_diameters(measurement))[[0, -1]]
    if least < DIAMETER_MM[0] or most > DIAMETER_MM[1]:
        usual = f"{DIAMETER_MM[0]:g} to {DIAMETER_MM[1]:g}"
        return f"diameters of {least:.3g} to {most:.3g} mm, where discs have {usual}"
    return None


def scale_conflict(first: Measurement, second: Measurement) -> float | None:
    """The largest factor between two images' millimetres along the same diameters, if it is too large."""
    factor = float(np.exp(np.abs(np.log(_diameters(first) / _diameters(second))).max()))
    return factor if first.unit == "mm" and factor > SCALES_AGREE else None


def _diameters(measurement: Measurement) -> Array:
    return measurement.radii.reshape(2, -1).sum(axis=0)
