"""The files that are to be sorted, and the images in each."""

import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from itk_retina._util.types import PathLike
from itk_retina.errors import InputError
from itk_retina.images.image import Image
from itk_retina.io.images.files import files_of
from itk_retina.io.images.read import read_request
from itk_retina.io.images.request import Request
from itk_retina.io.manifest import Manifest

# What systems and archives keep beside images. Any other file that cannot be read is reported.
_HOUSEKEEPING = ("thumbs.db", "desktop.ini", "dicomdir", "__macosx", "@eadir")
_NOTES = (
    *(".txt", ".csv", ".tsv", ".md", ".log", ".json", ".xml", ".yaml", ".yml", ".html", ".htm"),
    *(".xls", ".xlsx", ".doc", ".docx", ".geojson", ".roi"),
)
# More pages of one size than this are a film or an OCT volume.
MAX_PAGES = 16


def listed(given: PathLike | Iterable[PathLike]) -> list[Path]:
    """Each file once: those named, in their order, and those in and below the folders, by name."""
    items = [given] if isinstance(given, str | os.PathLike) or not isinstance(given, Iterable) else [*given]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError("paths: expected a folder, or a list of files' paths")
    found: list[Path] = []
    for path in map(Path, items):
        try:
            Request.parse(path).path.lstat()
            inside = [*_walk(path, set())] if path.is_dir() else [path]
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error
        found += inside
    if items and not found:
        raise InputError(f"{items[0]}: holds no images, nor do its subfolders; check the path")
    return [*dict.fromkeys(found)]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, but to no folder twice. A subfolder that cannot be listed is given as it is."""
    seen.add(folder.resolve())
    entries = [each for each in sorted(folder.iterdir()) if not _is_housekeeping(each.name)]
    passed_over = {other for each in entries for other in _accounted_for(each)}
    for each in entries:
        try:
            if each.is_dir():
                yield from () if each.resolve() in seen else _walk(each, seen)
            elif each not in passed_over and not _is_note(each):
                yield each
        except OSError:
            yield each


def _is_housekeeping(name: str) -> bool:
    return name.startswith(".") or name.lower() in _HOUSEKEEPING


def _is_note(path: Path) -> bool:
    """An archive is one only if it holds ImageJ's outlines. The user should hear of one that holds images."""
    if path.suffix.lower() == ".zip" and path.is_file():
        with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(path) as archive:
            return {Path(name).suffix.lower() for name in archive.namelist()} - {""} == {".roi"}
    return path.suffix.lower() in _NOTES


def _accounted_for(path: Path) -> list[Path]:
    """The outputs of ours that a manifest lists, or the data files that a header names."""
    with suppress(OSError, ValueError):
        if path.suffix == ".json" and (manifest := Manifest.read(path)):
            return [*map(path.with_name, manifest.files)]
        return files_of(path)[1:] if path.is_file() else []
    return []


class _Several(InputError):
    """A file holds separate images under these `parts`."""

    def __init__(self, parts: list[str]) -> None:
        self.parts = parts


class _ForAll(Request):
    """Learns a file's choices where a plain request would ask the user for one."""

    def choose(self, choices: Mapping[str, str], default: str | None = None) -> str:
        parts = [part for part in choices if part.isdigit()]
        is_film = "mean" in choices and len(parts) > MAX_PAGES
        if not (default or is_film) and len(choices) > 1 and parts:
            raise _Several(parts)
        return super().choose(choices, default)


def image_or_parts(path: Path) -> Image | list[Path]:
    """A file's image, or the paths of the several that it holds, such as both eyes' scans in an export."""
    request = Request.parse(path)
    try:
        return read_request(request if request.part else _ForAll(request.path))
    except _Several as several:
        return [request.path.with_name(f"{request.path.name}#{part}") for part in several.parts]
