"""Any image that a user gives, as an `Image`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps

from itk_retina.errors import InputError
from itk_retina.images.image import Image


def as_image(given: Any, called: str = "image") -> Image:
    """Take a path, a NumPy array, or a SimpleITK, ITK or Pillow image. `called` names it in messages."""
    if isinstance(given, Image):
        return given
    if isinstance(given, str | os.PathLike):
        return read_image(given)
    toolkit = toolkit_of(given)
    if toolkit == "SimpleITK":
        return Image.from_sitk(given, called)
    if toolkit == "itk":
        return Image.from_itk(given, called)
    return Image.from_array(given, called)


def toolkit_of(given: Any) -> str:
    """The top-level package of an object's class, which tells ITK's images without importing ITK."""
    return type(given).__module__.partition(".")[0] if not isinstance(given, np.ndarray) else "numpy"


def read_image(path: str | os.PathLike[str], part: str | int | None = None) -> Image:
    """Read an image file. `part` chooses among the images of a file that holds several."""
    path = Path(path)
    try:
        with PIL.Image.open(path) as picture:
            PIL.ImageOps.exif_transpose(picture, in_place=True)
            pixels = np.asarray(picture)
    except OSError as error:
        raise InputError(f"{path}: {error}") from error
    return replace(Image.from_array(pixels, str(path)), source=path)
