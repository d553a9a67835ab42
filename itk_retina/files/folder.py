"""Output folders, in which only what an earlier run of ours wrote is ever replaced."""

import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from itk_retina import __version__
from itk_retina.atomic import UNFINISHED, make_folder, replacing, unwritable
from itk_retina.errors import InputError

Writer = Callable[[Path], Any]


@dataclass(frozen=True)
class Listed:
    """A kind of folder, such as a "result", whose JSON `manifest` lists its other files."""

    kind: str
    manifest: str

    @property
    def format(self) -> str:
        return f"itk-retina {self.kind}"

    def files_in(self, folder: Path) -> set[str]:
        """The names that an earlier run lists, or one that was killed while its files were moved."""
        names: set[str] = set()
        for path in (folder / self.manifest, *folder.glob(f"{UNFINISHED}*/{self.manifest}")):
            try:
                stored = json.loads(path.read_bytes()) if path.is_file() else {}
                if stored["format"] == self.format:
                    listed = [*stored["files"], *[self.manifest] * (path.parent == folder)]
                    names |= {
                        name for name in listed if Path(name).name == name and (folder / name).is_file()
                    }
            except (OSError, ValueError, LookupError, TypeError, RecursionError):
                continue
        return names

    def write(
        self, folder: Path, writers: Mapping[str, Writer], describe: Callable[[Path], Mapping[str, Any]]
    ) -> list[Path]:
        """Write files by name, then the manifest with what `describe` says of the folder that holds them.

        All are written before any is moved into place.
        """
        earlier, names = self.files_in(folder), [*writers, self.manifest]
        for name in names:
            if name not in earlier and os.path.lexists(folder / name):
                raise InputError(
                    f"{folder / name}: is not from an earlier {self.kind}; move it or choose another folder"
                )
        with replacing(folder / self.manifest) as temporary:
            for name, write in writers.items():
                write(temporary.with_name(name))
            head = {"format": self.format, "itk_retina": __version__}
            write_text(
                json.dumps({**head, **describe(temporary.parent), "files": [*writers]}, indent=1) + "\n",
                temporary,
            )
        for name in earlier.difference(names):
            (folder / name).unlink(missing_ok=True)
        _sweep(folder)
        return [folder / name for name in names]


def claim_folder(folder: Path, own: Mapping[str, Sequence[str]], called: str, table: Any = None) -> None:
    """Find out now, and not after hours, that the folder cannot be written or holds the user's own files.

    `own` gives, for each file that will be written, the words that the head of an earlier one holds.
    """
    try:
        make_folder(folder)
        for name, marks in own.items():
            if os.path.lexists(path := folder / name):
                with path.open(encoding="utf-8", errors="replace") as file:
                    head = file.read(500)
                is_table = isinstance(table, str | os.PathLike) and path.samefile(table)
                if is_table or not all(mark in head for mark in marks):
                    raise InputError(
                        f"{path}: the {called} would overwrite it; move it or choose another folder"
                    )
    except OSError as error:
        raise unwritable(folder, error) from error
    _sweep(folder)


def write_text(text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8")


def _sweep(folder: Path) -> None:
    for left in folder.glob(f"{UNFINISHED}*"):
        shutil.rmtree(left, ignore_errors=True)
