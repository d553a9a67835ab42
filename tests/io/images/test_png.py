"""Our PNG files, read by libpng."""

import zlib

import imagecodecs
import numpy as np
import pytest

from itk_retina.io.images import png


@pytest.mark.parametrize("kind", ["u1", "u2", ">u2"])
@pytest.mark.parametrize("shape", [(1, 1), (37, 50), (37, 50, 2), (37, 50, 3), (37, 1, 4)])
@pytest.mark.parametrize("band_bytes", [1, 1000, 2**22])
def test_every_value_comes_back(kind, shape, band_bytes, monkeypatch):
    monkeypatch.setattr(png, "_BAND_BYTES", band_bytes)
    pixels = np.random.default_rng(0).integers(0, 2**16, shape).astype(kind)[::-1]
    np.testing.assert_array_equal(imagecodecs.png_decode(b"".join(png.png_of(pixels))), pixels)


def test_the_stream_passes_zlibs_checks_and_is_the_same_each_time(monkeypatch):
    monkeypatch.setattr(png, "_BAND_BYTES", 10_000)
    pixels = np.random.default_rng(0).integers(0, 4, (300, 200), np.uint8)
    parts = [*png.png_of(pixels)]
    stream = b"".join(part[8 : 8 + int.from_bytes(part[:4])] for part in parts if part[4:8] == b"IDAT")
    assert len(zlib.decompress(stream)) == 300 * 201
    assert [*png.png_of(pixels)] == parts
