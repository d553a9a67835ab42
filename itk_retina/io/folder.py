"""The one owner of output folders: only what an earlier run of ours wrote is ever replaced."""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from itk_retina import __version__
from itk_retina._util.atomic import UNFINISHED, make_folder, replacing, unwritable
from itk_retina._util.types import PathLike
from itk_retina.errors import InputError
from itk_retina.io.plain_json import write_json
from itk_retina.io.source import checksum_of

Writer = Callable[[Path], Any]
# Says whether a file that no manifest lists is one of ours.
Recogniser = Callable[[Path], bool]

# A table's header, a page's generator and a picture's comment all lie this near to the start.
_HEAD_CHARACTERS = 500


class _Manifest(msgspec.Struct):
    format: str = ""
    files: list[str] = []
    checksums: dict[str, str] = {}
    # All of the file, with the keys of its own kind.
    stored: dict[str, Any] = {}


@dataclass(frozen=True)
class OutputFolder:
    """A kind of output, such as a "result", and how its files are told from the user's own.

    A file is ours if the JSON `manifest` beside it lists it, or if the recogniser for its name accepts it.
    With `keeps_edits`, the manifest holds checksums, and a file that was changed since is not replaced.
    """

    kind: str
    manifest: str = ""
    recognisers: Mapping[str, Recogniser] = field(default_factory=dict)
    keeps_edits: bool = False

    @property
    def format(self) -> str:
        return f"itk-retina {self.kind}"

    def files_in(self, folder: Path) -> set[str]:
        """The names that an earlier run lists, or one that was killed while its files were moved."""
        if not self.manifest:
            return set()
        names: set[str] = set()
        for path in (folder / self.manifest, *folder.glob(f"{UNFINISHED}*/{self.manifest}")):
            if found := self._read(path):
                names |= {*found.files, *[self.manifest] * (path.parent == folder)}
        return _plain_files(folder, names)

    def check(self, folder: Path, names: Iterable[str], inputs: Collection[Any] = ()) -> set[str]:
        """Refuse to write these names over anything but our own files, and give those of an earlier run.

        Those of the `inputs` that are paths are never replaced, though an earlier run wrote them.
        """
        earlier = self.files_in(folder)
        found = self._read(folder / self.manifest) if self.keeps_edits else None
        for name in sorted({*names, *earlier}):
            refuse_inputs(path := folder / name, inputs)
            if name not in earlier and os.path.lexists(path) and not self._recognises(path):
                problem = f"is not from an earlier {self.kind}, and this one would overwrite it"
            elif found and name in earlier and name in found.files and not _matches(path, found):
                problem = "was changed after it was written and would be replaced"
            else:
                continue
            raise InputError(f"{path}: {problem}; move it or choose another folder")
        return earlier

    def claim(self, folder: Path, inputs: Collection[Any] = ()) -> None:
        """Find out now, and not after hours, whether the files of `recognisers` can be written."""
        try:
            make_folder(folder)
        except OSError as error:
            raise unwritable(folder, error) from error
        self.check(folder, self.recognisers, inputs)
        _sweep(folder)

    def write(
        self,
        folder: Path,
        writers: Mapping[str, Writer],
        describe: Callable[[Path], Mapping[str, Any]],
        inputs: Collection[Any] = (),
    ) -> list[Path]:
        """Write files by name, then the manifest with what `describe` says of the folder that holds them.

        All are written before any is moved into place, and the other files of an earlier run then go.
        """
        names = [*writers, self.manifest]
        earlier = self.check(folder, names, inputs)
        with replacing(folder / self.manifest) as temporary:
            for name, write in writers.items():
                write(temporary.with_name(name))
            stored = {"format": self.format, "itk_retina": __version__, **describe(temporary.parent)}
            if self.keeps_edits:
                stored["checksums"] = {name: checksum_of(temporary.with_name(name)) for name in writers}
            write_json(temporary, stored | {"files": [*writers]})
        for name in earlier.difference(names):
            (folder / name).unlink(missing_ok=True)
        _sweep(folder)
        return [folder / name for name in names]

    def intact(self, folder: Path, fingerprint: str) -> dict[str, Any]:
        """The manifest, if it has this `fingerprint` and its checksums all still match; else nothing."""
        found = self._read(folder / self.manifest)
        if not found or not found.checksums or found.stored.get("fingerprint") != fingerprint:
            return {}
        return found.stored if all(_matches(folder / name, found) for name in found.checksums) else {}

    def discard(self, folder: Path) -> None:
        """Delete the files that the manifest has checksums for."""
        if found := self._read(folder / self.manifest):
            for name in _plain_files(folder, found.checksums):
                (folder / name).unlink()

    def _read(self, path: Path) -> _Manifest | None:
        """A manifest of this kind. None if it is missing or damaged."""
        try:
            stored = msgspec.convert(json.loads(path.read_bytes()) if path.is_file() else {}, dict)
            if isinstance(stored.get("files"), dict):  # the first release's batch.json
                stored |= {"format": "itk-retina batch", "files": [], "checksums": stored["files"]}
            manifest = msgspec.convert(stored | {"stored": stored}, _Manifest)
        except (OSError, ValueError, RecursionError):
            return None
        return manifest if manifest.format == self.format else None

    def _recognises(self, path: Path) -> bool:
        try:
            return path.name in self.recognisers and self.recognisers[path.name](path)
        except OSError as error:
            raise unwritable(path, error) from error


def headed(*words: str) -> Recogniser:
    """Knows a file by these words near its start, which a spreadsheet keeps in any of its dialects."""

    def recognises(path: Path) -> bool:
        with path.open(encoding="utf-8", errors="replace") as file:
            head = file.read(_HEAD_CHARACTERS)
        return all(word in head for word in words)

    return recognises


def claim_file(path: PathLike, kind: str, recogniser: Recogniser) -> None:
    """`OutputFolder.claim` for one file."""
    OutputFolder(kind, recognisers={Path(path).name: recogniser}).claim(Path(path).parent)


def refuse_inputs(output: Path, inputs: Collection[Any]) -> None:
    """Refuse an output that is one of the `inputs` under any name, or takes the place of a missing one.

    Inputs that are no paths do not count.
    """
    if any(isinstance(each, str | os.PathLike) and _same_file(output, each) for each in inputs):
        raise InputError(f"{output}: is one of the inputs, and this would overwrite it; write elsewhere")


def _same_file(first: Path, second: PathLike) -> bool:
    try:
        return os.path.realpath(first) == os.path.realpath(second) or first.samefile(second)
    except (OSError, ValueError):
        return False


def _plain_files(folder: Path, names: Iterable[str]) -> set[str]:
    """Whatever a manifest says, it cannot reach out of its folder."""
    return {name for name in names if Path(name).name == name and os.path.isfile(folder / name)}  # noqa: PTH113 (Path's raises on a long name)


def _matches(path: Path, manifest: _Manifest) -> bool:
    try:
        return checksum_of(path) == manifest.checksums.get(path.name)
    except (OSError, ValueError):
        return False


def _sweep(folder: Path) -> None:
    for left in folder.glob(f"{UNFINISHED}*"):
        shutil.rmtree(left, ignore_errors=True)
