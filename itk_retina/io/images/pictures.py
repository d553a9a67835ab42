"""JPEG, PNG, BMP, WebP and GIF. Pillow reads the header, and the fastest exact decoder the pixels.

Print resolution says nothing about the eye, so these images have no spacing.
"""

import importlib
import io
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.io.images.request import Request, no_warnings

ORIENTATION_TAG = 274

# Without a handler, libpng's remarks on colour profiles would be printed.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read_picture(request: Request, kind: str, labels: bool) -> Image:
    """`kind` is the format as Pillow's plug-ins spell it, such as "Png"."""
    import PIL.Image

    # The plug-in's own class, since `PIL.Image.open` has a lower, process-wide size limit.
    opener = getattr(importlib.import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")
    with request.decoding(kind.upper()), request.path.open("rb") as file:
        with no_warnings():
            try:
                picture = opener(file)
            except PIL.Image.DecompressionBombError:  # the plug-ins for WebP and GIF apply it themselves
                raise request.error(
                    f"is past the size limit for {kind.upper()}; save it as PNG or TIFF"
                ) from None
            exif = PIL.Image.Exif()
            with suppress(Exception):  # viewers show a picture with broken EXIF data as it is stored
                exif.load(picture.info.get("exif", b""))
            orientation = exif.get(ORIENTATION_TAG)
        request.check_size(picture.size)

        def frame(index: int) -> Array:
            picture.seek(index)
            return upright(pixels_of(picture, labels), orientation)

        if (count := getattr(picture, "n_frames", 1)) > 1:
            return from_pages(request, [picture.size] * count, frame)
        request.choose_only_image()
        pixels = _decoded_fast(request, picture, file) if kind in ("Jpeg", "Png") else None
        return Image.from_array(frame(0) if pixels is None else upright(pixels, orientation))


def from_pages(request: Request, sizes: list[tuple[int, int]], page: Callable[[int], Array]) -> Image:
    """The chosen page of several, or all of them as a volume or as their mean."""
    choices = {str(index + 1): "" for index in range(len(sizes))}
    if len(set(sizes)) == 1:
        choices |= {"mean": "their average", "volume": "all as slices"}
    part = request.choose(choices)
    if part.isdigit():
        request.check_size(sizes[int(part) - 1])
        return Image.from_array(page(int(part) - 1))
    request.check_size((*sizes[0], len(sizes)))
    pages = np.stack([page(index) for index in range(len(sizes))])
    if part == "volume":
        return Image.from_array(pages)
    mean = pages.mean(axis=0)
    return Image.from_array((mean if pages.dtype.kind == "f" else mean.round()).astype(pages.dtype))


def upright(pixels: Array, orientation: Any) -> Array:
    """Turn pixels as viewers do for an EXIF or TIFF orientation from 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def grey_if_colourless(pixels: Array) -> Array:
    """One channel, where a palette held only greys."""
    return np.ascontiguousarray(pixels[..., 0]) if (pixels == pixels[..., :1]).all() else pixels


def _decoded_fast(request: Request, picture: Any, file: io.BufferedReader) -> Array | None:
    """The pixels of a plain JPEG or PNG, or None for the kinds that are left to Pillow."""
    if picture.mode in ("P", "1", "CMYK"):
        return None
    file.seek(0)
    if picture.format == "PNG":
        import imagecodecs

        return imagecodecs.png_decode(file.read())  # keeps 16-bit colour, which Pillow narrows
    import simplejpeg

    try:
        return simplejpeg.decode_jpeg(file.read(), "GRAY" if picture.mode == "L" else "RGB")
    except ValueError as error:
        if "premature end" in str(error).lower():  # Pillow would fill the rest with grey
            raise request.damaged("JPEG") from error
        return None  # harmless quirks of cameras, such as padding, stop this strict decoder too


def pixels_of(picture: Any, labels: bool = False) -> Array:
    """A Pillow image as grey or RGB, with its alpha. With `labels`, a palette image gives its indices."""
    if picture.mode == "P" and not labels:
        if picture.has_transparency_data:
            return np.array(picture.convert("RGBA"))
        return grey_if_colourless(np.array(picture.convert("RGB")))
    plain = {"1": "L", "CMYK": "RGB"}.get(picture.mode)
    return np.array(picture.convert(plain) if plain else picture)
