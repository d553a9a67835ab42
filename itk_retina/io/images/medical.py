"""NRRD, NIfTI and MetaImage, read and written by SimpleITK with their geometry."""

import gzip
import math
import os
import re
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from itk_retina._util.atomic import replacing, reserve
from itk_retina.images.image import Image
from itk_retina.io.images.request import Request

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


def read_medical(request: Request) -> Image:
    import SimpleITK as sitk

    path, suffix = request.path, suffix_of(request.path)
    kind = _FORMATS[suffix]
    with request.decoding(kind), ExitStack() as stack:
        if kind == "NIfTI" and not path.name.endswith(suffix):  # its library refuses mixed case
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            path = Path(shutil.copyfile(path, Path(folder, "image" + suffix)))
        if kind == "MetaImage" and not _is_whole_metaimage(path):
            raise request.error(_NO_DATA) if suffix == ".mhd" else request.damaged(kind)
        reader = _header(path, kind)
        size = reader.GetSize()
        request.check_size(size[:3], reader.GetNumberOfComponents() * math.prod(size[3:]))
        if kind == "NIfTI" and not _is_whole_nifti(path, reader):
            raise request.damaged(kind)
        if len(size) == 4:
            moment = int(request.choose({str(index + 1): "" for index in range(size[3])})) - 1
            return Image.from_sitk(reader.Execute()[:, :, :, moment], str(request.path))
        request.choose_only_image()
        try:
            image: sitk.Image = reader.Execute()
        except RuntimeError:
            if suffix in (".nhdr", ".mhd"):
                raise request.error(_NO_DATA) from None
            raise
        return Image.from_sitk(image, str(request.path))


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
