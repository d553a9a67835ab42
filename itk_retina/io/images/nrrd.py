"""What an NRRD header says, or should say, that ITK passes over: its units and the meaning of its axes."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from itk_retina.images.image import Image
from itk_retina.io.images.units import unit_mm

# A key that 3D Slicer writes into every segmentation.
FIRST_SEGMENT = "Segment0_ID"
_MAX_HEADER_BYTES = 2**22
_SERIES_KINDS = ("list", "time")


@dataclass(frozen=True)
class Header:
    """`units` are the space's, under the keys that ITK's metadata has for those of the axes.

    Of a series of images, ITK makes a pixel's components, or else the last axis of a volume.
    """

    units: dict[str, str] = field(default_factory=dict)
    segmentation: bool = False
    pixel_is_series: bool = False
    last_axis_is_series: bool = False

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            text = re.split(rb"\n\r?\n", file.read(_MAX_HEADER_BYTES), maxsplit=1)[0].decode("latin-1")
        fields = dict(re.findall(r"^([\w ]+):[= ](.*)", text, re.MULTILINE))
        names, kinds = re.findall('"(.*?)"', fields.get("space units", "")), fields.get("kinds", "").split()
        units = {f"NRRD_units[{axis}]": name for axis, name in enumerate(names)}
        if FIRST_SEGMENT in fields or path.name.lower().endswith((".seg.nrrd", ".seg.nhdr")):
            return cls(units, segmentation=True)
        axes = [kind for kind in kinds if kind in ("domain", "space", *_SERIES_KINDS)]
        last = len(axes) == 3 and (axes[2] == "time" or (axes[2] == "list" and len(kinds) > 3))
        return cls(units, pixel_is_series="list" in kinds and not last, last_axis_is_series=last)


def complete_header(path: Path, image: Image) -> None:
    """State in a file that ITK wrote any unit but the millimetre, and that layers are a list."""
    own = image.geometry.volume or image.geometry
    ratios = np.divide(image.geometry.spacing, image.geometry.in_itk.spacing)
    unit = next((name for name in ("nm", "um", "cm", "m") if np.allclose(ratios / unit_mm(name), 1)), None)
    layers = image.segmentation and image.channels > 1
    if not unit and not layers:
        return
    header, end, data = path.read_bytes().partition(b"\nencoding:")
    if unit:
        header += b"\nspace units:" + f' "{unit}"'.encode() * own.ndim
    if layers:
        header = header.replace(b"kinds: vector", b"kinds: list")
    with path.open("wb") as file:
        file.writelines([header, end, data])
