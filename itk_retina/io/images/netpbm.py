"""PGM and PPM, as text or binary, with the values that they store: Pillow would stretch or narrow them."""

import bz2
import gzip
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.io.images.pictures import from_pages
from itk_retina.io.images.request import MAX_VOXELS, Request

SIGNATURE = rb"P[2356][\s#]"
PACKED_SUFFIXES = (".pgm.gz", ".ppm.gz", ".pgm.bz2", ".ppm.bz2")
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open}
_COMMENT = rb"#[^\r\n]*+"
_HEADER = re.compile(rb"\s*P([2356])" + rb"(?:\s|%b)++(\d+)" % _COMMENT * 3 + rb"(?:%b)?\s" % _COMMENT)


def read_netpbm(request: Request) -> Image:
    with request.decoding("PGM or PPM"):
        with request.path.open("rb") as file:
            opener = _OPENERS.get(file.read(2), open)
        with opener(request.path, "rb") as file:
            data = b"".join(_pieces(file, request))
        first, end = _image_at(data, 0, request)
        images = [first]
        while _HEADER.match(data, end):  # binary ones may follow each other
            pixels, end = _image_at(data, end, request)
            images.append(pixels)
        return from_pages(request, [each.shape[1::-1] for each in images], images.__getitem__)


def _pieces(file: Any, request: Request) -> Iterator[bytes]:
    """A packed file's length is not known before it has been read."""
    while piece := file.read(2**24):
        if file.tell() > 2 * MAX_VOXELS:
            raise request.error(f"is past the limit of {MAX_VOXELS:,} values; crop or shrink it")
        yield piece


def _image_at(data: bytes, start: int, request: Request) -> tuple[Array, int]:
    """The pixels, and where they end."""
    if not (header := _HEADER.match(data, start)):
        raise ValueError("no header")
    kind, width, height, largest = map(int, header.groups())
    channels = 3 if kind in (3, 6) else 1
    request.check_size((width, height), channels)
    count, stored = width * height * channels, np.dtype(">u2" if largest > 255 else "u1")
    if kind > 3:
        values = np.frombuffer(data, stored, count, header.end())
        end = header.end() + values.nbytes
    else:
        values = np.array(re.sub(_COMMENT, b"", data[header.end() :]).split()[:count], stored)
        end = len(data)
    return values.astype(stored.name).reshape(height, width, channels), end
