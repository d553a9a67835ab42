"""The scale that a file's metadata states, in the words of NRRD, MetaImage, NIfTI, ImageJ and OME."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np

from itk_retina.images.geometry import Geometry
from itk_retina.images.scale import MM_PER_INCH, is_scale

_UNITS_MM = {
    "nm|nanomet(er|re)s?": 1e-6,
    # ImageJ escapes the micro sign, and a header's bytes may have been taken as Latin-1.
    r"(u|Â?µ|μ|Î¼|\\u00b5|\\u03bc)m|microns?|micromet(er|re)s?": 1e-3,
    "mm|millimet(er|re)s?": 1.0,
    "cm|centimet(er|re)s?": 10.0,
    "in|inch(es)?": MM_PER_INCH,
    "m|met(er|re)s?": 1000.0,
}
# Where an ITK image's metadata keeps the unit of NRRD, MetaImage, NIfTI and OME-TIFF.
UNIT_KEYS = re.compile(r"NRRD_units\[\d\]|ITK_VoxelUnits|xyzt_units|ImageDescription")

# A pixel's width, height and depth in millimetres, where NaN is one that is not stated.
Steps = tuple[float, ...]


def unit_mm(name: object) -> float:
    """The length of a unit; NaN for a word that is none, such as "pixel" or "deg"."""
    found = (mm for words, mm in _UNITS_MM.items() if re.fullmatch(words, str(name).strip(), re.IGNORECASE))
    return next(found, math.nan)


def are_lengths(steps: Sequence[float]) -> bool:
    """Whether numbers from a file can be a pixel's sides, in any unit that is in use."""
    return all(1e-9 < step < 1e9 for step in steps)


def with_units(geometry: Geometry, metadata: Mapping[str, str]) -> Geometry:
    """The grid that ITK gave an image, with what the image's metadata says of its unit."""
    whole = geometry.volume or geometry
    n = whole.ndim
    names = [metadata.get(f"NRRD_units[{axis}]", metadata.get("ITK_VoxelUnits", "")) for axis in range(n)]
    if stated := [name for name in names if name.strip("? ")]:
        units = [unit_mm(name if name in stated else stated[0]) for name in names]
        if not are_lengths(units):
            return replace(geometry, calibrated=False)
        if set(units) != {1}:
            return geometry.in_millimetres(units)
    steps = next(iter(ome_steps(metadata.get("ImageDescription", ""))), ())[:n]
    if steps and are_lengths(steps) and is_scale(steps) and not geometry.calibrated:
        return geometry.in_millimetres(np.divide(steps, whole.spacing).tolist())
    # ITK converts NIfTI's units itself. It also stamps millimetres on a stand-in, which has no origin.
    if (stated or int(metadata.get("xyzt_units", 0)) & 7) and geometry.ndim == 3 and any(geometry.origin):
        return replace(geometry, calibrated=True)
    return geometry


def ome_steps(description: str) -> list[Steps]:
    """For each image that an OME-XML description lists; none for any other text."""
    try:
        return [
            tuple(
                float(each.get(f"PhysicalSize{axis}", "nan"))
                * unit_mm(each.get(f"PhysicalSize{axis}Unit", "um"))
                for axis in "XYZ"
            )
            for each in ElementTree.fromstring(description).iterfind("{*}Image/{*}Pixels")
        ]
    except (ElementTree.ParseError, ValueError, LookupError):
        return []
