"""The files that one image is read from, and whether they are still what they were."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from itk_retina.io.images import dicom

_HEADERS = (".mhd", ".mha", ".nhdr", ".nrrd")
_HEADER_BYTES = 2**16
_DATA_FILE = re.compile(rb"^(?:ElementDataFile|data ?file)[ \t]*[=:][ \t]*(.*?)\s*?$", re.M | re.I)


def files_of(path: Path) -> list[Path]:
    """A DICOM folder's files, or a file with the data files that it names as a MetaImage or NRRD header."""
    if path.is_dir():
        return [each for each in _all_in(path) if _is_dicom(each)]
    if path.suffix.lower() not in _HEADERS or not path.is_file():
        return [path]
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if not (found := _DATA_FILE.search(header)) or found[1].upper() == b"LOCAL":
        return [path]
    name = os.fsdecode(found[1])
    if name.startswith("LIST"):
        named = [path.parent / line.strip() for line in os.fsdecode(header[found.end() :]).splitlines()]
    elif numbered := re.match(r"(.*)%\d*d(\S*)\s", name):
        start = path.parent / f"{numbered[1]}0"
        named = sorted(
            each
            for each in start.parent.glob("*")
            if re.fullmatch(rf"{re.escape(start.name[:-1])} *\d+{re.escape(numbered[2])}", each.name)
        )
    else:
        named = [path.parent / (name + packed) for packed in ("", ".gz", ".Z")]
    return [path, *filter(os.path.isfile, named)]


def checksum_of(files: Iterable[Path]) -> str:
    """The SHA-256 of the files' contents, one after another."""
    digest = hashlib.sha256()
    for each in files:
        with each.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def has_checksum(path: Path, checksum: str) -> bool:
    """Whether an image's files have it. The first release took a header alone, and all of a folder."""
    try:
        files, earlier = files_of(path), _all_in(path) if path.is_dir() else [path]
        return checksum == checksum_of(files) or (earlier != files and checksum == checksum_of(earlier))
    except OSError:
        return False


def state_of(path: Path) -> int | None:
    """Changes when an image's files are replaced or written to, at no cost of reading; None if gone."""
    try:
        found = [each.stat() for each in files_of(path)]
    except (OSError, ValueError):
        return None
    return hash(tuple((each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found))


def identity_of(checksum: str, part: str | None) -> str:
    """Sixteen hexadecimal digits that stand for an image, wherever it lies and under any name."""
    return hashlib.sha256(f"{checksum}#{part or ''}".encode(errors="replace")).hexdigest()[:16]


def _all_in(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.iterdir()))


def _is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return dicom.is_dicom(file.read(dicom.HEAD_BYTES))
