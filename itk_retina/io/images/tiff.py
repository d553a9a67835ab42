"""TIFF in all its pixel types and colour models, with ImageJ's and OME's calibration."""

import logging
import math
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any

import cv2
import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.images.regions import is_binary
from itk_retina.images.scale import MM_PER_INCH
from itk_retina.io.images.palette import Use, through_palette
from itk_retina.io.images.picture_grid import StoredGrid, upright
from itk_retina.io.images.pictures import ORIENTATION_TAG
from itk_retina.io.images.request import Request
from itk_retina.io.images.shot import Shot
from itk_retina.io.images.tiff_stack import Plane, Stack
from itk_retina.io.images.units import Steps, ome_steps, unit_mm

_MODELS = ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE", "SEPARATED", "YCBCR")
# The resolution's units. ITK knows inches and centimetres, and only a printer counts in inches.
_ITK_UNITS_MM = {2: MM_PER_INCH, 3: 10.0}
_METRIC_UNITS_MM = {3: 10.0, 4: 1.0, 5: 1e-3}
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "min": 60.0}

# Without a handler, remarks on vendors' private tags would be printed.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(request: Request, use: Use) -> Image:
    import tifffile

    with request.decoding("TIFF"), tifffile.TiffFile(request.path, _multifile=False) as file:
        stack = Stack.of(file, request)
        image, first = stack.chosen(request, partial(_pixels_of, request=request, use=use))
        return _stored_grid(file, first, stack, ome_steps(file.pages.first.description)).placing(image)


def tiff_shots(request: Request) -> list[Shot]:
    import tifffile

    with request.decoding("TIFF"), tifffile.TiffFile(request.path, _multifile=False) as file:
        stack, listed = Stack.of(file, request), ome_steps(file.pages.first.description)
        runs, interval = stack.runs(), _interval_s(file)

    def read(plane: Plane) -> Image:
        with request.decoding("TIFF"), closing(file.filehandle):
            file.filehandle.open()
            image = Image.from_array(_pixels_of(plane, request, "view"), str(request.path))
            return _stored_grid(file, plane, stack, listed).placing(image)

    names = {plane: name for name, planes in runs.items() for plane in planes if len(runs) > 1}
    return [
        Shot(
            str(index + 1),
            partial(read, plane),
            plane.place.get("t", 0 if len(runs) > 1 else index) * interval if interval else None,
            names.get(plane, ""),
        )
        for index, plane in enumerate(stack.planes)
    ]


def _interval_s(file: Any) -> float | None:
    """The time from a frame to the next, as ImageJ or OME state it."""
    imagej, ome = file.imagej_metadata or {}, file.pages.first.description
    with suppress(ValueError, TypeError, LookupError, ZeroDivisionError):
        if found := re.search(r'\bTimeIncrement="([^"]*)"', ome):
            unit = re.search(r'\bTimeIncrementUnit="([^"]*)"', ome)
            interval = float(found[1]) * _SECONDS[unit[1] if unit else "s"]
        elif imagej.get("finterval"):
            interval = float(imagej["finterval"]) * _SECONDS[imagej.get("tunit", "s")]
        else:
            interval = 1 / float(imagej["fps"])
        return interval if 0 < interval < math.inf else None
    return None


def _stored_grid(file: Any, plane: Plane, stack: Stack, listed: Sequence[Steps]) -> StoredGrid:
    """`listed` are the steps of each image of an OME file."""
    page = plane.page
    orientation, unit = page.tags.valueof(ORIENTATION_TAG), page.tags.valueof("ResolutionUnit")
    x, y = (_side(page.tags.valueof(f"{axis}Resolution")) for axis in "XY")
    steps: Steps = tuple(side * _METRIC_UNITS_MM.get(unit, math.nan) for side in (x, y) if (x, y) != (1, 1))
    if listed:
        steps = listed[plane.series] if plane.series < len(listed) else ()
    elif "unit" in (imagej := file.imagej_metadata or {}):
        depth = imagej.get("spacing", 1)
        sides = x, y, depth if isinstance(depth, int | float) else math.nan
        names = (imagej.get(key, imagej["unit"]) for key in ("unit", "yunit", "zunit"))
        steps = tuple(side * unit_mm(name) for side, name in zip(sides, names, strict=True))
    return StoredGrid(
        orientation,
        [_ITK_UNITS_MM.get(unit or 2, 1) * side for side in (x, y)],  # inches, unless it says otherwise
        steps if stack.is_spatial else steps[:2],
        [_ITK_UNITS_MM.get(unit, math.nan) * side for side in (x, y)],
        orientation - 4 if orientation in (5, 6, 7, 8) else orientation,  # ITK mirrors, but never transposes
    )


def _side(resolution: Any) -> float:
    """A pixel's side from a rational count of them a unit."""
    usable = isinstance(resolution, tuple) and len(resolution) == 2 and resolution[0]
    return resolution[1] / resolution[0] if usable else math.nan


def _pixels_of(plane: Plane, request: Request, use: Use) -> Array:
    page = plane.page
    model = getattr(page.photometric, "name", "MINISBLACK")
    _check_readable(plane, model, request)
    pixels = plane.stored()
    if model == "PALETTE":
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        indices = pixels.view(np.uint8) if pixels.dtype == bool else pixels
        pixels = through_palette(indices, colours.astype(np.uint8), use)
    elif model == "MINISWHITE" and not _means_stored_values(page, pixels, use):
        grey = pixels if pixels.ndim == 2 else pixels[..., 0]
        grey[...] = inverted(grey, page.bitspersample)
    elif model == "SEPARATED":
        light = inverted(pixels, page.bitspersample).astype(np.float32)
        white = 2**page.bitspersample - 1
        pixels = (light[..., :3] * light[..., 3:4] / white).round().astype(pixels.dtype)
    elif model == "YCBCR" and "JPEG" not in page.compression.name:  # whose decoder gives RGB
        pixels = cv2.cvtColor(np.ascontiguousarray(pixels[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)
    elif model == "RGB" and page.extrasamples:
        # One of no stated meaning, such as a saved selection, is no alpha.
        pixels = pixels[..., : 4 if page.extrasamples[0] else 3]
    pixels = pixels * np.uint8(255) if pixels.dtype == bool else pixels
    return upright(pixels, page.tags.valueof(ORIENTATION_TAG))


def _check_readable(plane: Plane, model: str, request: Request) -> None:
    import tifffile

    page = plane.page
    request.check_size((page.imagewidth, page.imagelength), page.samplesperpixel * page.imagedepth)
    # Writers misstate the length of plain data, whose decoder notices a cut.
    end = 0 if page.compression == 1 else max(np.add(page.dataoffsets, page.databytecounts))
    if end > page.parent.filehandle.size:
        raise request.damaged("TIFF")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise request.error(f"its compression ({name}) cannot be read; save it with LZW, Deflate or none")
    subsampled = model == "YCBCR" and "JPEG" not in page.compression.name and page.subsampling != (1, 1)
    if model not in _MODELS or subsampled:
        raise request.error(
            f"cannot use the {'subsampled ' * subsampled}colour model {model}; save it as RGB or grey"
        )
    if page.dtype is None:
        raise request.error(
            f"cannot use its kind of {page.bitspersample}-bit pixels; save it with 8 or 16 bits"
        )


def _means_stored_values(page: Any, pixels: Array, use: Use) -> bool:
    """Whether white-is-zero only says how to show a mask or labels, as in ImageJ's files."""
    if pixels.dtype == bool:  # fax coding stores black as 1; tifffile so stores True
        return page.parent.pages.first.is_shaped or page.software == "tifffile.py"
    return use != "view" or is_binary(pixels)


def inverted(pixels: Array, bits: int) -> Array:
    """Pixels stored with white lowest, with black lowest and in the same range."""
    if pixels.dtype.kind == "f":
        finite = pixels[np.isfinite(pixels)]
        return finite.max() + finite.min() - pixels
    return 2**bits - 1 - pixels if pixels.dtype.kind == "u" else ~pixels
