"""`eyes.csv`: a row for each image, with its eye."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from itk_retina._util.log import say
from itk_retina.images.image import Laterality
from itk_retina.io.folder import Inputs, OutputFolder, same_file
from itk_retina.io.images.files import checksum_of, files_of, identity_of
from itk_retina.io.images.request import Request
from itk_retina.io.place import Place
from itk_retina.io.tables import write_table

EYES = "eyes.csv"
COLUMNS = ("eye", "path", "side", "flag")
FOLDER = OutputFolder("sorting", "sorting.json")

_Id = Annotated[str, msgspec.Meta(pattern=r"^eye_[0-9]{3,9}\Z")]


class _Register(msgspec.Struct):
    """What sorting.json keeps: by digest the id of every image so far, and the highest number ever given."""

    eyes: dict[str, _Id] = {}
    last_number: Annotated[int, msgspec.Meta(ge=0, lt=10**9)] = 0

    @classmethod
    def of(cls, folder: Path | None) -> "_Register":
        if folder and (own := FOLDER.read(folder)):
            with suppress(msgspec.ValidationError):
                return msgspec.convert(own.stored, cls).with_eyes({})
        return cls()

    def with_eyes(self, eyes: dict[str, str]) -> "_Register":
        eyes = self.eyes | eyes
        numbers = (int(name.removeprefix("eye_")) for name in eyes.values())
        return _Register(eyes, max([self.last_number, *numbers]))


@dataclass(frozen=True)
class Filed:
    """One image or file. If it has no `eye`, its `flags` say why. `duplicate_of` has the same pixels.

    `digest` stands for those pixels.
    """

    path: Path
    eye: str | None = None
    side: Laterality | None = None
    flags: tuple[str, ...] = ()
    duplicate_of: Path | None = None
    digest: bytes = b""


def inputs_of(paths: Iterable[Path]) -> Inputs:
    """By their contents, so that a folder may be sorted again after files were added, renamed or moved."""
    files, identities = [*dict.fromkeys(Request.parse(path).path for path in paths)], set()
    for file in files:
        with suppress(OSError):
            if file.is_file():
                identities.add(identity_of(checksum_of(files_of(file)), None))
    return Inputs(sorted(identities), files)


def write(rows: Sequence[Filed], folder: Path, inputs: Inputs, *, overwrite: bool) -> list[Path]:
    def cells(row: Filed) -> tuple[str | None, ...]:
        cell, flags = _route(row.path, folder), [*row.flags]
        if row.duplicate_of:
            flags.append(f"is a duplicate of {_route(row.duplicate_of, folder)}")
        if "\\" in cell or cell != cell.strip().strip('"') or "\r" in cell or not _is_utf_8(cell):
            flags.append("a table cannot hold its name as it is; rename it")
        return row.eye, cell, row.side, "; ".join(flags)

    writers = {EYES: lambda path: write_table(path, COLUMNS, map(cells, rows))}
    eyes = {row.digest.hex(): row.eye for row in rows if row.eye}
    keys = msgspec.to_builtins(_Register.of(folder).with_eyes(eyes))
    return FOLDER.write(folder, writers, lambda _: keys, inputs, overwrite=overwrite)


def numbered(eyes: Sequence[Sequence[bytes]], folder: Path | None) -> list[str]:
    """An id for each list of digests. An eye keeps the one that it has in `folder`; none is given twice."""
    earlier = _Register.of(folder)
    votes = Counter(
        (index, earlier.eyes[key])
        for index, each in enumerate(eyes)
        for key in map(bytes.hex, each)
        if key in earlier.eyes
    )
    ids: dict[int, str] = {}
    for (index, name), _ in votes.most_common():
        if index not in ids and name not in ids.values():
            ids[index] = name
    for index, name in votes:
        if name not in ids.values():
            say(f"{name} is merged into {ids[index]}, since their images now match")
    new = (f"eye_{number:03}" for number in itertools.count(earlier.last_number + 1))
    return [ids.get(index) or next(new) for index in range(len(eyes))]


def _route(path: Path, folder: Path) -> str:
    """From the table's folder. A name on the way that the user did not type is hidden, as in `Place`."""
    if path.is_absolute():
        return path.as_posix()
    place = Place.of(path.absolute(), str(path), folder)
    route = place.relative_path or str(place.absolute_path)
    with suppress(ValueError):  # on another drive
        plain = Path(os.path.relpath(path, folder))  # which does not look behind links
        if {*plain.parts} <= {*path.parts, ".."} and same_file((folder / plain).parent, path.parent):
            route = plain.as_posix()
    # Such a start would be taken for a formula, a home folder or padding.
    return route if route[0].isalnum() or route[0] in "./" else f"./{route}"


def _is_utf_8(text: str) -> bool:
    return text == text.encode(errors="replace").decode()
