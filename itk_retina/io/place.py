"""The way back from a result to a file, stored without any name that the user did not type.

A working folder, or the target of a link, may be named after the patient. Such a name is stored as "*" and
eight bits of its hash: too few to tell anyone's name, and enough to find it again among its neighbours.
"""

import os
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

import msgspec

_PathText = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")]


class Place(msgspec.Struct, kw_only=True):
    """A file's `path` as it was given, and with the other names hidden, from a folder and from the root."""

    path: _PathText
    relative_path: _PathText | None
    absolute_path: _PathText | None = None

    @classmethod
    def of(cls, file: Path, given: str, folder: Path) -> Self:
        """Of an absolute `file`, for what is stored in `folder`."""
        typed = {*Path(given.replace("\\", "/")).parts, *Path(given).parts, "..", file.anchor}
        real, home = _in_real_folder(file), Path(os.path.realpath(folder))

        def hidden(path: Path) -> str:
            return Path(*(name if name in typed else _hint(name) for name in path.parts)).as_posix()

        relative = hidden(Path(os.path.relpath(real, home))) if real.anchor == home.anchor else None
        return cls(path=given, relative_path=relative, absolute_path=hidden(file))

    def candidates(self, folder: Path) -> list[Path]:
        """Where the file may be now, since the folder may have moved together with it or alone."""
        routes = filter(None, [self.relative_path, self.absolute_path])
        found = [each for route in routes for each in _followed(folder, Path(route).parts)]
        found = list(filter(os.path.lexists, [*found, Path(self.path)])) or [Path(self.path)]
        return [*dict.fromkeys(map(_in_real_folder, found))]


def _hint(name: str) -> str:
    return f"*{zlib.crc32(os.fsencode(unicodedata.normalize('NFC', name))) & 0xFF:02x}"


def _in_real_folder(path: Path) -> Path:
    """The last name stays, though it be a link: it is the one that the user knows."""
    return Path(os.path.realpath(path.parent), path.name)


def _followed(start: Path, names: tuple[str, ...]) -> Iterator[Path]:
    first = next((index for index, name in enumerate(names) if name.startswith("*")), None)
    if first is None:
        yield start.joinpath(*names)
        return
    try:
        neighbours = sorted(start.joinpath(*names[:first]).iterdir())
    except OSError:
        return
    for each in neighbours:
        if names[first] in (each.name, _hint(each.name)):
            yield from _followed(each, names[first + 1 :])
