"""The work on one pair of a batch: register it into its folder, unless that is already done."""

import hashlib
import inspect
import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import cloudpickle
import msgspec

from itk_retina import __version__
from itk_retina.api import register
from itk_retina.batch.pairs import PairRow
from itk_retina.batch.preview import PREVIEW, write_preview
from itk_retina.error_field import ErrorSummary
from itk_retina.errors import InputError
from itk_retina.io.folder import OutputFolder
from itk_retina.io.images.request import Request
from itk_retina.io.result_folder import RESULT
from itk_retina.io.source import checksum_of
from itk_retina.methods.settings import Settings
from itk_retina.report.grades import stamp_of
from itk_retina.result import load
from itk_retina.verdict import Status

log = logging.getLogger(__name__)

# Written last. It says what the folder was made from, and what each of its files must hold.
DONE = "batch.json"
FOLDER = OutputFolder(
    "batch",
    DONE,
    {PREVIEW: lambda path: any(path.with_name(name).exists() for name in (RESULT, DONE)), DONE: Path.is_file},
)


class _Done(msgspec.Struct):
    """What batch.json keeps of an `Outcome`."""

    status: Status
    confidence: float
    reason: str
    model: str
    seconds: float
    stamp: str
    error_summary: ErrorSummary = ErrorSummary()
    volume: bool = False


@dataclass(frozen=True)
class Outcome:
    """How one pair of a batch went.

    Attributes:
        id: the pair's name, and that of its folder.
        status, reason: the verdict's; or "error", with no result, and why.
        confidence, model, seconds: as of a `Result`.
        folder: for `itk_retina.load`.
        resumed: whether an earlier run had finished the pair.
        stamp: ties a grade to this very map.
        error_summary: as of a `Result`.
        by_hand: whether the user made or changed the result in its folder, so that it was left alone.
        report: whether its folder has a report.html.
        volume: whether its images are volumes.
    """

    id: str
    status: Status | Literal["error", "pending"]
    reason: str
    confidence: float | None = None
    model: str | None = None
    seconds: float | None = None
    folder: Path | None = None
    resumed: bool = False
    stamp: str = ""
    error_summary: ErrorSummary = field(default_factory=ErrorSummary)
    by_hand: bool = False
    report: bool = False
    volume: bool = False


@dataclass(frozen=True)
class PairJob:
    """`settings` are keywords of `register`; a row's own cells override them."""

    output: Path
    settings: Mapping[str, Any]
    report: bool = True

    def __call__(self, pair: PairRow) -> Outcome:
        folder, arguments = self.output / pair.id, {**self.settings, **pair.known()}
        fingerprint = self._fingerprint(pair)
        with suppress(msgspec.ValidationError):
            if earlier := FOLDER.intact(folder, fingerprint):
                kept = msgspec.structs.asdict(msgspec.convert(earlier, _Done))
                return Outcome(pair.id, **kept, folder=folder, resumed=True, report=self.report)
        FOLDER.check(folder, [PREVIEW])
        log.info("registering pair %s", pair.id)
        result = register(pair.fixed, pair.moving, **arguments)
        try:
            load(folder)
        except InputError:  # saving replaces only what result.json lists, so its files would block the way
            FOLDER.discard(folder)
        files = result.save(folder, report=self.report)
        kept = msgspec.structs.asdict(
            _Done(
                result.status,
                result.confidence,
                result.reason,
                result.model,
                result.seconds,
                stamp_of(result),
                result.error_summary,
                result.map.ndim == 3,
            )
        )

        def describe(ready: Path) -> dict[str, Any]:
            checksums = {path.name: checksum_of(path) for path in (*files, ready / PREVIEW)}
            return {"fingerprint": fingerprint, **msgspec.to_builtins(kept), "checksums": checksums}

        FOLDER.write(folder, {PREVIEW: partial(write_preview, result)}, describe)
        return Outcome(pair.id, **kept, folder=folder, report=self.report)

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
