"""The work on one pair of a batch: register it into its folder, unless the result there is to stay."""

import hashlib
import inspect
import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from itk_retina import __version__
from itk_retina._util.types import SIDES
from itk_retina.api import register
from itk_retina.batch import listing
from itk_retina.batch.outcome import FINGERPRINT, RECORD, Outcome, fingerprint_in, outcome_in
from itk_retina.batch.pairs import PairRow
from itk_retina.batch.preview import PREVIEW
from itk_retina.batch.set_aside import bring_back, set_aside
from itk_retina.errors import InputError
from itk_retina.io import result_folder
from itk_retina.io.folder import Inputs, WouldOverwrite
from itk_retina.io.followers import RESULT
from itk_retina.io.images.files import checksum_of, files_of, identity_of
from itk_retina.io.images.request import Request
from itk_retina.methods.settings import KEYS, Settings
from itk_retina.result import load, save

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairJob:
    """`settings` are keywords of `register`; a row's own cells override them."""

    output: Path
    settings: Mapping[str, Any]
    report: bool = True
    overwrite: bool = False

    def __call__(self, task: tuple[PairRow, Sequence[str]]) -> tuple[Outcome, list[str]]:
        """From a pair and the identities that its images had in the last run, its outcome and today's."""
        pair, earlier_images = task
        folder, known, settings = self.output / pair.id, pair.known(), self._settings(pair)
        given = {"fixed": pair.fixed, "moving": pair.moving, **known}
        contents = {name: value if name == "scale" else _contents(value) for name, value in given.items()}
        images = _identities(contents)
        fingerprint = self._fingerprint(settings, contents)
        if not self._fits(folder, images, earlier_images):
            self._clear(folder, images, listed=bool(earlier_images))
        if held := result_folder.FOLDER.read(folder):
            made_by = fingerprint_in(folder)
            done = made_by == fingerprint and result_folder.FOLDER.is_whole(folder)
            edited = self.overwrite and not all(held.vouches_for(folder / name) for name in held.files)
            if (done and not edited) or (made_by is None and not self.overwrite):
                return replace(outcome_in(folder, by_hand=made_by is None), resumed=True), images
        else:
            RECORD.check(folder, [PREVIEW], Inputs(images), overwrite=self.overwrite)
        log.info("registering pair %s", pair.id)
        result = register(pair.fixed, pair.moving, **(settings | known))
        if held:
            listing.FOLDER.withdraw(self.output)
        options = {"overwrite": self.overwrite, "as_typed": pair.as_typed, "keys": {FINGERPRINT: fingerprint}}
        try:
            save(result, folder, report=self.report, **options)
        except WouldOverwrite:
            if not held:
                raise
            return replace(outcome_in(folder, by_hand=True), resumed=True), images
        return outcome_in(folder, result, by_hand=False), images

    def _settings(self, pair: PairRow) -> dict[str, Any]:
        own = pair.settings()
        # The batch's further keywords are options of its own method.
        return {
            key: value for key, value in self.settings.items() if key in KEYS or "method" not in own
        } | own

    def _fits(self, folder: Path, images: list[str], earlier_images: Sequence[str]) -> bool:
        """Whether the folder holds a result for this row. A correction may be of a cropped or turned copy."""
        held = result_folder.FOLDER.read(folder)
        if held is None or not images:
            return False
        if fingerprint_in(folder):
            return sorted(held.made_from) == sorted(images)
        try:
            load(folder)
        except InputError:
            return False
        return sorted(held.made_from) == sorted(images) or images == list(earlier_images)

    def _clear(self, folder: Path, images: list[str], *, listed: bool) -> None:
        """Put what a batch had listed there aside, and bring back what fits again."""
        if (folder / RESULT).exists() and (listed or was_listed(folder)):
            listing.FOLDER.withdraw(self.output)
            set_aside(folder)
        elif result_folder.FOLDER.read(folder) and images:
            if not self.overwrite:
                raise WouldOverwrite(folder, "holds the result of other images, which this would replace")
            set_aside(folder)
        bring_back(folder, images)

    def _fingerprint(self, keywords: Mapping[str, Any], contents: Mapping[str, Any]) -> str:
        """By the files' contents, so a cohort that was copied or moved is not registered again."""
        settings, function = Settings.of(**keywords), keywords.get("metric")
        files = {name: _contents(value) for name, value in vars(settings.method).items() if _is_file(value)}
        described = [
            __version__,
            self.report,
            settings.to_dict(),
            cloudpickle.dumps(function).hex() if inspect.isfunction(function) else None,
            {**contents, **files},
        ]
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def was_listed(folder: Path) -> bool:
    """Whether a batch made the result in `folder`, or took it for the pair's."""
    return bool(fingerprint_in(folder) or RECORD.read(folder))


def images_of_row(pair: PairRow) -> list[str]:
    """The identities that a result of this pair would give its images; none if they cannot be read."""
    try:
        return _identities({"fixed": _contents(pair.fixed), "moving": _contents(pair.moving)})
    except InputError:
        return []


def _identities(contents: Mapping[str, Any]) -> list[str]:
    both = [contents[side] for side in SIDES]
    return [identity_of(checksum, part) for part, checksum in both] if all(both) else []


def _is_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isfile(value)  # noqa: PTH113 (Path's raises on long text)


def _contents(given: Path) -> list[str | None]:
    request = Request.parse(given)
    try:
        if request.path.is_file() or request.path.is_dir():
            return [request.part, checksum_of(files_of(request.path))]
    except (OSError, ValueError):
        pass
    return []  # reading it will say what is wrong
