"""Writing an image: whole, with the values that it has, or not at all."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from itk_retina._util.atomic import replacing
from itk_retina._util.types import Array, PathLike
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.io.images.medical import MEDICAL_SUFFIXES, suffix_of, write_medical
from itk_retina.io.images.png import LONGEST_SIDE, png_of

LOSSY_SUFFIXES = (".jpg", ".jpeg")
JPEG_QUALITY = 95

# More than a page's header takes.
_TIFF_PAGE_BYTES = 2**12
_TIFF_TYPES = ("uint8", "uint16", "int16", "int32", "float32", "float64")
_TIFF = _TIFF_TYPES, (1, 3, 4), (cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_ADOBE_DEFLATE)
_JPEG = ("uint8",), (1, 3), ()
# For each picture format: its pixel types from the narrowest, its channel counts and its encoder's options.
_PICTURES: dict[str, tuple[tuple[str, ...], tuple[int, ...], tuple[int, ...]]] = {
    ".png": (("uint8", "uint16"), (1, 2, 3, 4), ()),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".bmp": (("uint8",), (1, 3), ()),
    ".webp": (("uint8",), (1, 3, 4), ()),  # lossless by default
}


def default_suffix(image: Image) -> str:
    """Choose ".png" where that loses neither values nor a place in physical space, and else ".nrrd"."""
    grid = image.geometry
    plain = grid.ndim == 2 and (grid.picture or grid == Geometry.of_pixels(grid.size))
    kind = image.pixels.dtype.name
    fits = image.channels <= 4 and kind in ("bool", "uint8", "uint16")
    return ".png" if plain and fits else ".nrrd"


def write_image(image: Image, path: PathLike) -> None:
    """Write in the format that the suffix names.

    Pixels change type only if every value survives; otherwise the format is refused. A boolean mask becomes
    0 and 255 in a picture, and 0 and 1 in a medical format. Only medical formats keep the geometry.
    """
    path = Path(path)
    suffix = suffix_of(path)
    if suffix in MEDICAL_SUFFIXES:
        write_medical(image, path)
    elif suffix in _PICTURES:
        encoded = _encode_picture(image, path, suffix)
        with replacing(path) as temporary, temporary.open("wb") as file:
            file.writelines(encoded)
    else:
        known = ", ".join([*_PICTURES, *MEDICAL_SUFFIXES])
        raise InputError(f"{path}: cannot write an image under this suffix; use one of {known}")


def write_stack(pages: Iterator[Array], count: int, like: Image, path: Path) -> None:
    """A multi-page TIFF of `count` grey or RGB images `like` this one, written one at a time."""
    import tifffile

    pixels, grid = like.pixels, like.geometry
    with replacing(path) as temporary:
        tifffile.imwrite(
            temporary,
            pages,
            shape=(count, *pixels.shape),
            dtype=pixels.dtype,
            bigtiff=count * (pixels.nbytes + _TIFF_PAGE_BYTES) >= 2**32,
            photometric="rgb" if like.channels == 3 else "minisblack",
            resolution=(10 / grid.spacing[0], 10 / grid.spacing[1]) if grid.calibrated else None,
            resolutionunit="centimeter" if grid.calibrated else None,
        )


def jpeg_bytes(pixels: Array, quality: int) -> bytes:
    """Of 8-bit grey or RGB pixels."""
    import simplejpeg

    colours = "RGB" if pixels.ndim == 3 else "GRAY"
    return simplejpeg.encode_jpeg(np.ascontiguousarray(np.atleast_3d(pixels)), quality, colours, "420")


def _encode_picture(image: Image, path: Path, suffix: str) -> Iterable[bytes]:
    types, channel_counts, options = _PICTURES[suffix]
    if image.geometry.ndim != 2:
        raise InputError(f"{path}: {suffix} cannot hold a volume; write .nrrd or .nii.gz")
    if image.segmentation and image.channels > 1:
        raise InputError(f"{path}: {suffix} cannot hold a segmentation's layers; write .seg.nrrd")
    if image.channels not in channel_counts:
        raise InputError(f"{path}: {suffix} cannot hold {image.channels} channels; write .nrrd")
    pixels = _cast_exactly(image.pixels, types)
    if pixels is None:
        raise InputError(
            f"{path}: {suffix} cannot hold these {image.pixels.dtype.name} pixels without changing "
            "their values; write .nrrd"
        )
    if suffix == ".png" and max(image.geometry.size) <= LONGEST_SIDE:
        return png_of(pixels)
    with suppress(cv2.error, ValueError):
        if suffix in LOSSY_SUFFIXES:
            return [jpeg_bytes(pixels, JPEG_QUALITY)]
        done, encoded = cv2.imencode(
            suffix, _red_and_blue_swapped(pixels) if image.channels > 2 else pixels, options
        )
        if done:
            return [encoded.tobytes()]
    raise InputError(f"{path}: {suffix} cannot hold an image of this size; write .nrrd")


def _red_and_blue_swapped(pixels: Array) -> Array:
    if pixels.dtype.name in ("uint8", "uint16", "float32"):  # all that the fast conversion takes
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _cast_exactly(pixels: Array, types: tuple[str, ...]) -> Array | None:
    """The pixels in their own type if it is listed, else in the first type that holds every value."""
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    if pixels.dtype.name in types:
        return pixels.astype(pixels.dtype.name, copy=False)
    for kind in types:
        with np.errstate(invalid="ignore", over="ignore"):
            cast = pixels.astype(kind)
        if np.array_equal(cast, pixels, equal_nan=True):
            return cast
    return None
