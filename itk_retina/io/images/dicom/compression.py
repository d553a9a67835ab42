"""Compressed frames. The codec is chosen by the stream itself, since headers often name another."""

import io
import re
from typing import Any

import numpy as np

from itk_retina._util.types import Array

_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_JPEG_2000_STARTS = (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
_JPEG_XL_STARTS = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
# JPEG's start-of-frame markers.
_LOSSY, _LOSSLESS, _JPEG_LS = (0xC0, 0xC1, 0xC2), 0xC3, 0xF7
_MARKER = re.compile(rb"\xff+([^\0\xff])")


def decompressed(stream: bytes, labelled_rgb: bool) -> tuple[Array, bool]:
    """A frame's samples, and whether its colours are already known to be RGB.

    pydicom's own plug-ins for most of these codecs are under the GPL.
    """
    import imagecodecs

    if stream.startswith(_JPEG_2000_STARTS):
        return imagecodecs.jpeg2k_decode(stream), False
    if stream.startswith(_JPEG_XL_STARTS):
        return imagecodecs.jpegxl_decode(stream), True
    if not stream.startswith(_JPEG_START) or _JPEG_END not in stream:  # libjpeg would fill in the rest
        raise ValueError("no whole stream of a known kind")
    process, precision = _jpeg_process(stream)
    if process == _JPEG_LS:
        return imagecodecs.jpegls_decode(stream), False
    if process == _LOSSLESS or precision > 8:
        return imagecodecs.jpeg_decode(stream), process != _LOSSLESS
    return _lossy_jpeg(stream, labelled_rgb)


def _jpeg_process(stream: bytes) -> tuple[int, int]:
    """The start-of-frame marker, and the bits of a sample."""
    place = len(_JPEG_START)
    while marker := _MARKER.search(stream, place):
        if marker[1][0] in (*_LOSSY, _LOSSLESS, _JPEG_LS):
            return marker[1][0], stream[marker.end() + 2]
        place = marker.end() + int.from_bytes(stream[marker.end() : marker.end() + 2])
    raise ValueError("no frame of a known process")


def _lossy_jpeg(stream: bytes, labelled_rgb: bool) -> tuple[Array, bool]:
    """A stream's own word on its colour space overrules the header's (PS3.5 8.2.1)."""
    from PIL.JpegImagePlugin import JpegImageFile

    picture: Any = JpegImageFile(io.BytesIO(stream))
    subsampled = len({component[1:3] for component in picture.layer}) > 1
    named_rgb = bytes(component[0] for component in picture.layer) == b"RGB"
    if labelled_rgb and not (subsampled or named_rgb or {"jfif", "adobe_transform"} & picture.info.keys()):
        picture.draft("YCbCr", picture.size)  # which leaves the samples unconverted
    return np.array(picture), picture.info.get("adobe_transform") != 0
