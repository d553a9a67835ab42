"""Our PNG files, read by libpng."""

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
