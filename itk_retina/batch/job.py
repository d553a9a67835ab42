"""The work on one pair of a batch: register it into its folder, unless that is already done."""

import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import cloudpickle

from itk_retina import __version__
from itk_retina.api import load, register
from itk_retina.atomic import replacing
from itk_retina.batch.pairs import PairRow
from itk_retina.batch.preview import PREVIEW, write_preview
from itk_retina.errors import InputError
from itk_retina.files.store import RESULT
from itk_retina.images.request import Request
from itk_retina.images.source import checksum_of
from itk_retina.report.grades import stamp_of
from itk_retina.settings import Settings
from itk_retina.verdict import Status

# Written last. It says what the folder was made from, and what each of its files must hold.
DONE = "batch.json"
_KEPT = ("status", "confidence", "reason", "model", "seconds")
# What a missing or damaged record raises.
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class Outcome:
    """How one pair went. With the status "error" there is no result, and `reason` says why.

    `folder` is for `itk_retina.load`. `resumed` says that an earlier run had finished the pair, and
    `stamp` ties a grade to this very map.
    """

    id: str
    status: Status | Literal["error"]
    reason: str
    confidence: float | None = None
    model: str | None = None
    seconds: float | None = None
    folder: Path | None = None
    resumed: bool = False
    stamp: str = ""


@dataclass(frozen=True)
class PairJob:
    """`settings` are keywords of `register`; a row's own cells override them."""

    output: Path
    settings: Mapping[str, Any]
    report: bool = True

    def __call__(self, pair: PairRow) -> Outcome:
        folder, arguments = self.output / pair.id, {**self.settings, **pair.known()}
        fingerprint = self._fingerprint(pair)
        kept = _finished(folder, fingerprint)
        if kept is not None:
            return Outcome(pair.id, **kept, folder=folder, resumed=True)
        if (folder / PREVIEW).exists() and not any((folder / name).exists() for name in (RESULT, DONE)):
            raise InputError(
                f"{folder / PREVIEW}: is not from an earlier batch; choose another output folder"
            )
        result = register(pair.fixed, pair.moving, **arguments)
        _clear_if_damaged(folder)
        files = result.save(folder, report=self.report)
        write_preview(result, folder / PREVIEW)
        kept = {name: getattr(result, name) for name in _KEPT} | {"stamp": stamp_of(result)}
        checksums = {path.name: checksum_of(path) for path in (*files, folder / PREVIEW)}
        with replacing(folder / DONE) as temporary:
            done = {"fingerprint": fingerprint, **kept, "files": checksums}
            temporary.write_text(json.dumps(done, indent=1) + "\n", encoding="utf-8")
        return Outcome(pair.id, **kept, folder=folder)

    def _fingerprint(self, pair: PairRow) -> str:
        """By the files' contents, so a cohort that was copied or moved is not registered again."""
        settings = Settings.of(**self.settings)
        function = self.settings.get("metric")
        options = {name: value for name, value in vars(settings.method).items() if _names_a_file(value)}
        given = {"fixed": pair.fixed, "moving": pair.moving, **pair.known(), **options}
        described = [
            __version__,
            self.report,
            settings.to_dict(),
            cloudpickle.dumps(function).hex() if inspect.isfunction(function) else None,
            {name: value if name == "scale" else _contents(value) for name, value in given.items()},
        ]
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def _names_a_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isfile(value)  # noqa: PTH113 (Path's raises on long text)


def _contents(given: Path) -> list[str | None]:
    request = Request.parse(given)
    paths = [request.path]
    if request.path.suffix.lower() in (".mhd", ".nhdr"):  # the pixels lie in a file beside the header
        stem = request.path.stem + "."
        paths = sorted(path for path in request.path.parent.glob("*") if path.name.startswith(stem))
    try:
        return [request.part, *(checksum_of(path) for path in paths if path.is_file() or path.is_dir())]
    except OSError:  # reading the file will say what is wrong with it
        return []


def _finished(folder: Path, fingerprint: str) -> dict[str, Any] | None:
    try:
        done = json.loads((folder / DONE).read_bytes())
        whole = done["fingerprint"] == fingerprint and all(
            checksum_of(folder / name) == checksum for name, checksum in done["files"].items()
        )
        return {name: done[name] for name in (*_KEPT, "stamp")} if whole else None
    except _UNREADABLE:
        return None


def _clear_if_damaged(folder: Path) -> None:
    """Saving replaces only the files that result.json lists; without it, the record tells which are ours."""
    try:
        load(folder)
    except InputError:
        with suppress(*_UNREADABLE):
            for name in json.loads((folder / DONE).read_bytes())["files"]:
                (folder / Path(name).name).unlink(missing_ok=True)
