"""NRRD, NIfTI and MetaImage, read and written by SimpleITK with their geometry."""

import gzip
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from itk_retina._util.atomic import replacing, reserve
from itk_retina.images.image import Image
from itk_retina.io.images import nrrd
from itk_retina.io.images.request import Request
from itk_retina.io.images.units import UNIT_KEYS, with_units

_FORMATS = {
    ".nrrd": "NRRD",
    ".nhdr": "NRRD",
    ".nii": "NIfTI",
    ".nii.gz": "NIfTI",
    ".mha": "MetaImage",
    ".mhd": "MetaImage",
}
_READERS = {"NRRD": "NrrdImageIO", "NIfTI": "NiftiImageIO", "MetaImage": "MetaImageIO"}
MEDICAL_SUFFIXES = tuple(_FORMATS)
_NO_DATA = "the data file that this header names is missing or cut off"
# By the words of ITK's errors.
_CAUSES = {
    "encoding not available": "is compressed with bzip2, which ITK cannot read; save it raw or with gzip",
    "match dimension of space": "its axes and its space differ in number, which ITK cannot read; "
    'state "kinds" and a "space dimension" that fit',
    "only supports orthonormal": "its axes are sheared, which ITK cannot read; resample it to a square grid",
    r"Zero-valued spacing|spacing \(0\) invalid": "states a spacing of 0; correct that in its header",
}
_MAX_HEADER_BYTES = 2**20
_METAIMAGE_BYTES = {
    "MET_SHORT": 2,
    "MET_USHORT": 2,
    "MET_INT": 4,
    "MET_UINT": 4,
    "MET_FLOAT": 4,
    "MET_DOUBLE": 8,
}


def suffix_of(path: Path) -> str:
    """The suffix in lower case, where ".nii.gz" counts as one."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def from_toolkit(given: Any, called: str, more: Mapping[str, str] | None = None) -> Image:
    """A SimpleITK or ITK image, with what its metadata and `more` of that say of its unit and its kind."""
    if hasattr(given, "GetMetaDataKeys"):
        image, keys, value_of = Image.from_sitk(given, called), given.GetMetaDataKeys(), given.GetMetaData
    else:
        known = given.GetMetaDataDictionary()
        image, keys, value_of = Image.from_itk(given, called), known.GetKeys(), known.__getitem__
    metadata = {key: str(value_of(key)) for key in keys if UNIT_KEYS.fullmatch(key)} | dict(more or {})
    segmentation = nrrd.FIRST_SEGMENT in keys
    return replace(image, geometry=with_units(image.geometry, metadata), segmentation=segmentation)


def read_medical(request: Request) -> Image:
    path, suffix = request.path, suffix_of(request.path)
    kind = _FORMATS[suffix]
    with request.decoding(kind), ExitStack() as stack:
        if kind == "NIfTI":
            path = _nifti_as_named(request, stack)
        if kind == "MetaImage" and not _is_whole_metaimage(path):
            raise request.error(_NO_DATA) if suffix == ".mhd" else request.damaged(kind)
        with _naming_causes(request):
            reader = _header(path, kind)
        size = reader.GetSize()
        request.check_size(size[:3], reader.GetNumberOfComponents() * math.prod(size[3:]))
        if kind == "NIfTI" and not _is_whole_nifti(path, reader):
            raise request.damaged(kind)
        header = nrrd.Header.of(path) if kind == "NRRD" else nrrd.Header()
        with _naming_causes(request, _NO_DATA if suffix in (".nhdr", ".mhd") else None):
            whole = reader.Execute()
        chosen = _chosen(whole, header, request)
        units = {key: whole.GetMetaData(key) for key in whole.GetMetaDataKeys() if UNIT_KEYS.fullmatch(key)}
        image = from_toolkit(chosen, str(request.path), units | header.units)
        return replace(image, segmentation=header.segmentation)


def _chosen(image: Any, header: nrrd.Header, request: Request) -> Any:
    """The user's choice, if an axis is one of time or a list of images."""
    import SimpleITK as sitk

    size = image.GetSize()
    if len(size) > 3:
        flat = int(request.choose({str(index + 1): "" for index in range(math.prod(size[3:]))})) - 1
        return image[(slice(None),) * 3 + tuple(map(int, np.unravel_index(flat, size[3:], order="F")))]
    components = image.GetNumberOfComponentsPerPixel()
    count = size[2] if header.last_axis_is_series else components if header.pixel_is_series else 1
    if count == 1:
        request.choose_only_image()
        return image
    part = request.choose({str(index + 1): "" for index in range(count)} | {"all": "as one image"})
    if part == "all":
        return image
    index = int(part) - 1
    return image[:, :, index] if header.last_axis_is_series else sitk.VectorIndexSelectionCast(image, index)


@contextmanager
def _naming_causes(request: Request, otherwise: str | None = None) -> Iterator[None]:
    """Say in our own words why ITK refuses a file that is whole."""
    try:
        yield
    except RuntimeError as error:
        causes = (cause for words, cause in _CAUSES.items() if re.search(words, str(error)))
        if cause := next(causes, otherwise):
            raise request.error(cause) from None
        raise


def _nifti_as_named(request: Request, stack: ExitStack) -> Path:
    """The file, or a copy under the suffix that fits it: its library goes by that, in lower case only."""
    with request.path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    with (gzip.open if packed else open)(request.path, "rb") as file:
        if file.read(7)[4:] == b"n+2":
            raise request.error("is NIfTI-2, which ITK cannot read; save it as NIfTI-1 or NRRD")
    suffix = ".nii.gz" if packed else ".nii"
    if request.path.name.endswith(suffix):
        return request.path
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    return Path(shutil.copyfile(request.path, Path(folder, "image" + suffix)))


def write_medical(image: Image, path: Path) -> None:
    import SimpleITK as sitk

    suffix = suffix_of(path)
    with replacing(path) as temporary:
        # ITK knows its suffixes in lower case only.
        written = temporary.with_name(path.name[: -len(suffix)] + suffix)
        if _FORMATS[suffix] != "NRRD":
            reserve(written, image.pixels.nbytes)
        try:
            sitk.WriteImage(image.to_sitk(), str(written))
            whole = _FORMATS[suffix] != "NIfTI" or _is_whole_nifti(written, _header(written, "NIfTI"))
        except (RuntimeError, EOFError):
            whole = False
        if not whole:
            raise OSError("the disk is full or refuses the file")
        if _FORMATS[suffix] == "NRRD":
            nrrd.complete_header(written, image)
        written.replace(temporary)


def _header(path: Path, kind: str) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetImageIO(_READERS[kind])
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _is_whole_nifti(path: Path, header: Any) -> bool:
    """ITK reads and writes a cut-off NIfTI file without an error, so its length is checked here."""
    counts = [
        int(header.GetMetaData(f"dim[{axis + 1}]")) for axis in range(int(header.GetMetaData("dim[0]")))
    ]
    length = (
        float(header.GetMetaData("vox_offset")) + math.prod(counts) * int(header.GetMetaData("bitpix")) // 8
    )
    if path.suffix != ".gz":
        return path.stat().st_size >= length
    with gzip.open(path) as file:
        return file.seek(0, os.SEEK_END) >= length


def _is_whole_metaimage(path: Path) -> bool:
    """Whether the header ends, and as many bytes follow as it states. Its library would print a complaint."""
    with path.open("rb") as file:
        end = re.search(rb"ElementDataFile\s*[=:]\s*(.*?)\s*?(\n|$)", file.read(_MAX_HEADER_BYTES))
    if end is None:
        return False
    header = dict(re.findall(r"(\w+)[ \t]*[=:][ \t]*(.*\S)", end.string[: end.end()].decode("latin-1")))
    local = end[1].upper() == b"LOCAL"
    data = path if local else path.parent / os.fsdecode(end[1])
    if not data.is_file():  # the library also takes a list, a pattern, or a packed file beside that name
        return bool(re.match(rb"LIST|.*%", end[1])) or any(
            Path(f"{data}{packed}").exists() for packed in (".gz", ".Z")
        )
    if header.get("BinaryData", "").lower() == "false":
        return True
    counts = [*header["DimSize"].split(), header.get("ElementNumberOfChannels", "1")]
    length = math.prod(map(int, counts)) * _METAIMAGE_BYTES.get(header["ElementType"], 1)
    if header.get("CompressedData", "").lower() == "true":
        length = int(header.get("CompressedDataSize", 0))
    return data.stat().st_size >= length + local * end.end()
