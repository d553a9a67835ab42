"""An OCT scan's B-scan lines on another image: as a table, or drawn on it."""

import math
from pathlib import Path

import cv2
import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.io.images.write import write_image
from itk_retina.io.source import Source
from itk_retina.io.tables import write_table
from itk_retina.report.pictures import displayable

# The green in which OCT viewers draw them.
_LINE_COLOUR = (0, 255, 0)
# OpenCV draws at fractions of a pixel given as this many bits.
_SUBPIXEL_BITS = 4


def write_bscan_lines(path: Path, lines: Array, onto: Source) -> None:
    """`lines` are pixels of `onto`, as (B-scans, A-scans, 2). A ".csv" file gets a row for each A-scan.

    An A-scan whose place is not known is NaN, and is left out.
    """
    if path.suffix.lower() == ".csv":
        rows = (
            [bscan, ascan, *point]
            for bscan, line in enumerate(lines.round(3).tolist(), 1)
            for ascan, point in enumerate(line, 1)
            if math.isfinite(sum(point))
        )
        write_table(path, ("bscan", "ascan", "x", "y"), rows)
        return
    picture = np.ascontiguousarray(np.atleast_3d(displayable(onto.image)) * np.ones(3, np.uint8))
    curves = [
        (line[np.isfinite(line).all(axis=1)] * 2**_SUBPIXEL_BITS).round().astype(np.int32) for line in lines
    ]
    width = 1 + max(picture.shape) // 2000
    cv2.polylines(picture, curves, False, _LINE_COLOUR, width, cv2.LINE_AA, _SUBPIXEL_BITS)
    write_image(Image(picture, onto.geometry), path)
