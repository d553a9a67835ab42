"""TIFF in all its pixel types and colour models. Its resolution tags are for printing and are ignored."""

import logging
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.io.images.pictures import ORIENTATION_TAG, from_pages, grey_if_colourless, upright
from itk_retina.io.images.request import Request

# Without a handler, remarks on vendors' private tags would be printed.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(request: Request, labels: bool) -> Image:
    import tifffile

    with request.decoding("TIFF"), tifffile.TiffFile(request.path) as file:
        every: list[Any] = list(file.pages)
        file.filehandle.seek(file.pages.next_page_offset or 0)
        link = file.filehandle.read(file.tiff.offsetsize)
        if int.from_bytes(link, "little" if file.byteorder == "<" else "big") >= file.filehandle.size:
            raise request.damaged("TIFF")  # tifffile gives the pages before the cut without an error
        # Thumbnails and pyramid levels are not images to choose from.
        pages = [page for page in every if not page.is_reduced] or every[:1]
        sizes = [(page.imagewidth, page.imagelength) for page in pages]
        if len(pages) > 1:
            return from_pages(request, sizes, lambda index: _pixels_of(pages[index], request, labels))
        request.choose_only_image()
        return Image.from_array(_pixels_of(pages[0], request, labels), str(request.path))


def _pixels_of(page: Any, request: Request, labels: bool) -> Array:
    request.check_size((page.imagewidth, page.imagelength), page.samplesperpixel * page.imagedepth)
    if max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size:
        raise request.damaged("TIFF")
    model = page.photometric.name if hasattr(page.photometric, "name") else "MINISBLACK"
    decoded_to_rgb = model == "YCBCR" and "JPEG" in page.compression.name
    known = model in ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE", "SEPARATED") or decoded_to_rgb
    if not known or page.samplesperpixel > 4 + (model == "SEPARATED"):
        raise request.error(
            f"cannot use {page.samplesperpixel} channels of the colour model {model}; save it as RGB or grey"
        )
    pixels = page.asarray(maxworkers=1)
    if page.axes.startswith("S"):
        pixels = np.moveaxis(pixels, 0, -1)
    if model == "PALETTE" and not labels:
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        pixels = grey_if_colourless(colours.astype(np.uint8)[pixels.astype(np.intp)])
    elif pixels.dtype == bool:
        pixels = (pixels ^ (model == "MINISWHITE")) * np.uint8(255)
    elif model == "MINISWHITE":
        grey = pixels if pixels.ndim == 2 else pixels[..., 0]
        grey[...] = inverted(grey, page.bitspersample)
    elif model == "SEPARATED":
        light = inverted(pixels, page.bitspersample).astype(np.float32)
        white = 2**page.bitspersample - 1
        pixels = (light[..., :3] * light[..., 3:4] / white).round().astype(pixels.dtype)
    return upright(pixels, page.tags.valueof(ORIENTATION_TAG))


def inverted(pixels: Array, bits: int) -> Array:
    """Pixels stored with white lowest, with black lowest and in the same range."""
    if pixels.dtype.kind == "f":
        finite = pixels[np.isfinite(pixels)]
        return finite.max() + finite.min() - pixels
    return 2**bits - 1 - pixels if pixels.dtype.kind == "u" else ~pixels
