"""Writing PNG. With ISA-L's deflate it takes a fifth of libpng's least time, for an eighth more bytes."""

import itertools
import struct
from collections.abc import Iterable, Iterator

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array

# By the number of channels: grey, grey with alpha, RGB and RGBA.
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
# The filter that stores each row as its difference from the one above.
_UP = 2
# What starts a zlib stream, and the empty block that ends its data (RFC 1950 and 1951).
_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"
# So many bytes are filtered and compressed at a time, which bounds memory.
_BAND_BYTES = 2**21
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

    def packed(lines: Array) -> bytes:
        """Deflate's blocks, which end on a whole byte and so can follow those of another band."""
        deflate = isal_zlib.compressobj(level=2, wbits=-isal_zlib.MAX_WBITS)
        return chunk(b"IDAT", deflate.compress(lines.data) + deflate.flush(isal_zlib.Z_SYNC_FLUSH))

    yield chunk(b"IDAT", _ZLIB_HEADER)
    filtered, checksum = _filtered(bands, kind), isal_zlib.adler32(b"")
    while some := [*itertools.islice(filtered, 2)]:
        yield from side_by_side(packed, some)
        for lines in some:
            checksum = isal_zlib.adler32(lines.data, checksum)
    yield chunk(b"IDAT", _LAST_BLOCK + struct.pack(">I", checksum)) + chunk(b"IEND")


def _filtered(bands: Iterable[Array], kind: np.dtype) -> Iterator[Array]:
    above = np.uint8(0)
    for band in bands:
        rows = np.ascontiguousarray(band, kind.newbyteorder(">")).reshape(len(band), -1).view(np.uint8)
        lines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
        lines[:, 0], lines[0, 1:] = _UP, rows[0] - above
        np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
        above = rows[-1]
        yield lines
