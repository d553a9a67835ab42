"""Writing PNG. With ISA-L's deflate it takes a fifth of libpng's least time, for an eighth more bytes."""

import struct
from collections.abc import Iterable, Iterator

import numpy as np

from itk_retina._util.types import Array

# By the number of channels: grey, grey with alpha, RGB and RGBA.
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
# The filter that stores each row as its difference from the one above.
_UP = 2
# So many bytes are filtered and compressed at a time, which bounds memory.
_BAND_BYTES = 2**22
# libpng reads no image with a longer side.
LONGEST_SIDE = 10**6


def png_of(pixels: Array) -> Iterator[bytes]:
    """The file, piece by piece, for 8 or 16 bits in up to four channels."""
    step = max(_BAND_BYTES // pixels[0].nbytes, 1)
    bands = (pixels[first : first + step] for first in range(0, len(pixels), step))
    return png_of_bands(bands, np.atleast_3d(pixels).shape, pixels.dtype)


def png_of_bands(
    bands: Iterable[Array], shape: tuple[int, ...], kind: np.dtype, pixel_mm: float | None = None
) -> Iterator[bytes]:
    """`png_of` a picture that comes some rows at a time. `shape` ends in its channels."""
    from isal import isal_zlib

    def chunk(name: bytes, data: bytes = b"") -> bytes:
        checksum = isal_zlib.crc32(data, isal_zlib.crc32(name))
        return b"".join([struct.pack(">I", len(data)), name, data, struct.pack(">I", checksum)])

    height, width, channels = shape
    yield b"\x89PNG\r\n\x1a\n"
    yield chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8 * kind.itemsize, _COLOUR_TYPES[channels]))
    if pixel_mm:
        yield chunk(b"pHYs", struct.pack(">IIB", *[min(round(1000 / pixel_mm), 2**31 - 1)] * 2, 1))
    deflate, above = isal_zlib.compressobj(level=2), np.uint8(0)
    for band in bands:
        rows = np.ascontiguousarray(band, kind.newbyteorder(">")).reshape(len(band), -1).view(np.uint8)
        lines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
        lines[:, 0], lines[0, 1:] = _UP, rows[0] - above
        np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
        above = rows[-1]
        if packed := deflate.compress(lines.data):
            yield chunk(b"IDAT", packed)
    yield chunk(b"IDAT", deflate.flush()) + chunk(b"IEND")
