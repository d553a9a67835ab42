"""The raw export, .vol: a header, the localiser, and then each B-scan behind a header of its own."""

import struct
from dataclasses import replace

import numpy as np

from itk_retina.images.image import Image, Laterality
from itk_retina.io.images.heidelberg.bscan import CIRCULAR, ascan_means
from itk_retina.io.images.oct import circle_line, en_face, straight_line
from itk_retina.io.images.request import Request, no_warnings
from itk_retina.io.images.spacing import with_spacing

_EYES: dict[bytes, Laterality] = {b"OD": "right", b"OS": "left"}
# The counts of A-scans, B-scans and samples; the localiser's size and spacing; the eye; the scan pattern.
_HEADER = struct.Struct("<12x3I24x2I2d12x2s10xi1948x")
# The length of a B-scan's header; its start; its end, or a circle's centre.
_BSCAN = struct.Struct("<12xI4d")


def is_vol(head: bytes) -> bool:
    """By the mark of the device's software, or of eyepy."""
    return head.startswith((b"HSF-OCT", b"ep-v"))


def read_vol(request: Request) -> Image:
    with request.decoding("Heidelberg"), no_warnings(), request.path.open("rb") as file:
        head = file.read(_HEADER.size)
        if not is_vol(head):
            raise request.error("is not a Heidelberg .vol file; export the scan as DICOM or as a picture")
        ascans, count, depth, width, height, *spacing, eye, pattern = _HEADER.unpack(head)
        parts = {"localiser": "the SLO image"} if width and height else {}
        parts["enface"] = "the OCT's projection"
        part = request.choose(parts, next(iter(parts)))
        request.check_size((width or 1, height or 1))
        request.check_size((ascans or 1, depth or 1, count or 1))
        localiser = np.fromfile(file, np.uint8, width * height).reshape(height, width)
        draw = circle_line if pattern == CIRCULAR else straight_line
        lines, means = [], []
        for _ in range(count):
            header_bytes, *ends = _BSCAN.unpack(file.read(_BSCAN.size))
            start = file.tell() - _BSCAN.size + max(header_bytes, _BSCAN.size)
            if part == "enface":
                file.seek(start)
                means.append(ascan_means(np.fromfile(file, "<f4", depth * ascans).reshape(depth, ascans)))
            if file.seek(start + 4 * depth * ascans) > request.path.stat().st_size:
                raise request.damaged("Heidelberg")
            lines.append(draw(np.array(ends[:2]), np.array(ends[2:]), ascans))
        lines_mm = np.reshape(lines, (count, ascans, 2))
        is_scaled = spacing != [1, 1]  # which eyepy writes where it knows no scale
        if part == "enface":
            image = en_face(np.array(means), lines_mm, request, 1.0 if is_scaled else None)
        else:
            image = with_spacing(Image.from_array(localiser), tuple(spacing), is_scaled)
            if image.geometry.calibrated and np.diff(lines_mm, axis=1).any():
                # Millimetres count from the localiser's corner.
                image = replace(image, bscan_lines=lines_mm / spacing - 0.5)
        return replace(image, eye=_EYES.get(eye))
