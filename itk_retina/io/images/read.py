"""Any image that a user gives, as an `Image`."""

import os
import re
import stat
from dataclasses import replace
from typing import Any

import numpy as np

from itk_retina._util.types import PathLike
from itk_retina.images.image import Image, ImageLike
from itk_retina.io.images import dicom, heidelberg, netpbm
from itk_retina.io.images.files import state_of
from itk_retina.io.images.medical import MEDICAL_SUFFIXES, from_toolkit, read_medical, suffix_of
from itk_retina.io.images.palette import Use
from itk_retina.io.images.pictures import pixels_of, read_picture
from itk_retina.io.images.request import Request
from itk_retina.io.images.tiff import read_tiff

# Files are known by their first bytes, since exports often carry a wrong suffix or none.
_PICTURES = {
    "Jpeg": rb"\xff\xd8\xff",
    "Png": rb"\x89PNG",
    "Bmp": rb"BM.{12}.\0\0\0",
    "WebP": rb"RIFF.{4}WEBP",
    "Gif": rb"GIF8[79]a",
}
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def as_image(given: ImageLike, called: str = "image", *, use: Use = "view") -> Image:
    """Take a path, a NumPy array, or a SimpleITK, ITK or Pillow image. `called` names it in messages."""
    if isinstance(given, Image):
        return given
    if isinstance(given, str | os.PathLike):
        return read_request(Request.parse(given), use)
    toolkit = toolkit_of(given)
    if toolkit in ("SimpleITK", "itk"):
        return from_toolkit(given, called)
    return Image.from_array(pixels_of(given, use) if toolkit == "PIL" else np.asarray(given), called)


def toolkit_of(given: Any) -> str:
    """The top-level package of an object's class, which tells ITK's images without importing ITK."""
    return type(given).__module__.partition(".")[0] if not isinstance(given, np.ndarray) else "numpy"


def read_image(path: PathLike, part: str | int | None = None, *, labels: bool = False) -> Image:
    """Read an image file or a folder of DICOM files. Safe to call from several threads.

    `part`, or ``path#part``, chooses among the images of a file that holds several; they count from 1.
    With `labels`, a palette or min-is-white image gives the values that it stores, not their colours.

    Examples:
        >>> import itk_retina
        >>> image = itk_retina.read_image("fundus.jpg")
        >>> image.geometry.size, image.channels
        ((1411, 1411), 3)
    """
    return read_request(Request.parse(path, part), "labels" if labels else "view")


def read_request(request: Request, use: Use = "view") -> Image:
    state = state_of(request.path)
    return replace(_read(request, use), source=request.path, part=request.part, source_state=state)


def _read(request: Request, use: Use) -> Image:
    try:
        mode = request.path.stat().st_mode
        if stat.S_ISDIR(mode):
            os.scandir(request.path).close()
            return dicom.read_dicom(request)
        if not stat.S_ISREG(mode):
            raise request.error("is not an ordinary file; save the image to one first")
        with request.path.open("rb") as file:
            head = file.read(dicom.HEAD_BYTES)
    except OSError as error:
        raise request.error(f"cannot be read ({error.strerror}); check the path") from error
    if not head:
        raise request.error("the file is empty; copy or export it again")
    if dicom.is_dicom(head):  # first, since its preamble may be a TIFF header
        return dicom.read_dicom(request)
    for kind, signature in _PICTURES.items():
        if re.match(signature, head, re.DOTALL):
            return read_picture(request, kind, use)
    if head.startswith(_TIFF):
        return read_tiff(request, use)
    if re.match(netpbm.SIGNATURE, head) or request.path.name.lower().endswith(netpbm.PACKED_SUFFIXES):
        return netpbm.read_netpbm(request, head)
    if suffix_of(request.path) in MEDICAL_SUFFIXES:
        return read_medical(request)
    if heidelberg.is_vol(head) or suffix_of(request.path) == ".vol":
        return heidelberg.read_vol(request)
    if heidelberg.is_e2e(head):
        return heidelberg.read_e2e(request)
    raise request.error(
        "is not an image of a known kind; give JPEG, PNG, TIFF, BMP, WebP, PGM, PPM, DICOM, NRRD, NIfTI, "
        "MetaImage, or Heidelberg .vol or .e2e"
    )
