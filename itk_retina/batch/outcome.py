"""How one pair of a batch went, and batch.json, which keeps that beside its result for the next listing."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec

from itk_retina.batch.preview import PREVIEW, write_preview
from itk_retina.error_field import ErrorSummary
from itk_retina.errors import InputError
from itk_retina.io import result_folder
from itk_retina.io.folder import OutputFolder
from itk_retina.io.followers import RESULT, write_follower
from itk_retina.io.images.files import checksum_of, has_checksum
from itk_retina.report.grades import stamp_of
from itk_retina.result import REPORT, Result, load
from itk_retina.verdict import Status

RECORD = OutputFolder("batch", "batch.json")
# The key of result.json under which a batch marks a result as its own.
FINGERPRINT = "batch_fingerprint"


@dataclass(frozen=True)
class Outcome:
    """How one pair of a batch went.

    Attributes:
        id: the pair's name, and that of its folder.
        status, reason: the verdict's; or, with no result, "error" or "pending" and why.
        confidence, model, seconds, error_summary: as of a `Result`.
        folder: for `itk_retina.load`.
        resumed: whether the result was there before this run.
        stamp: ties a grade to these images and this alignment.
        by_hand: whether the user made or changed the result, so that a batch leaves it alone.
        report, volume: whether it has a report.html, and whether its images are volumes.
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


def fingerprint_in(folder: Path) -> str | None:
    """That of the batch's job which made the result in `folder`. None if the user made or edited it."""
    own = result_folder.FOLDER.read(folder)
    if own is None or not own.vouches_for(own.path):
        return None
    return own.stored.get(FINGERPRINT) or _current_record(folder).get("fingerprint")


def outcome_in(folder: Path, result: Result | None = None, *, by_hand: bool | None = None) -> Outcome:
    """Of the `result` that is saved in `folder`. Its preview and record are brought up to date.

    `by_hand` is for a caller who knows more than whether a batch made it.
    """
    with suppress(msgspec.ValidationError):
        kept = msgspec.convert(_current_record(folder).get("outcome"), Outcome)
        if by_hand in (None, kept.by_hand) and RECORD.is_whole(folder):
            return replace(kept, id=folder.name, folder=folder)
    result, fingerprint = result or load(folder), fingerprint_in(folder)
    outcome = Outcome(
        folder.name,
        result.status,
        result.reason,
        result.confidence,
        result.model,
        round(result.seconds, 3),
        stamp=stamp_of(result),
        error_summary=result.error_summary,
        by_hand=bool(by_hand) or fingerprint is None,
        report=REPORT in result_folder.FOLDER.files_in(folder),
        volume=result.map.ndim == 3,
    )
    own = result_folder.FOLDER.read(folder)
    keys = {
        "fingerprint": fingerprint,
        "result": (own.checksums if own else {}) | {RESULT: checksum_of([folder / RESULT])},
        "outcome": msgspec.to_builtins(outcome),
    }
    # A batch made sure of both names before it registered the pair.
    lost = RECORD.read(folder) is None and (bool(fingerprint) or (folder / RECORD.manifest).exists())
    with suppress(InputError):  # the images may be out of reach, and the outcome holds without a picture
        writers = {PREVIEW: partial(write_preview, result)}
        write_follower(RECORD, folder, result, writers, lambda _: keys, overwrite=lost)
    return replace(outcome, folder=folder)


def _current_record(folder: Path) -> dict[str, Any]:
    """batch.json, if it is of the result.json that lies beside it."""
    found = RECORD.read(folder)
    checksums = found and found.stored.get("result")
    if found and isinstance(checksums, dict) and has_checksum(folder / RESULT, checksums.get(RESULT, "")):
        return found.stored
    return {}
