"""The work on one pair of a batch: register it into its folder, unless the result there is to stay."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from itk_retina.api import register
from itk_retina.batch import listing
from itk_retina.batch.fingerprint import fingerprint_of, images_of_row
from itk_retina.batch.outcome import FINGERPRINT, RECORD, Outcome, fingerprint_in, outcome_in
from itk_retina.batch.pairs import PairRow
from itk_retina.batch.preview import PREVIEW
from itk_retina.batch.set_aside import bring_back, set_aside
from itk_retina.errors import InputError
from itk_retina.io import result_folder
from itk_retina.io.folder import Inputs, WouldOverwrite
from itk_retina.io.followers import RESULT
from itk_retina.result import load, save

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairJob:
    """`settings` are keywords of `register`; a row's own cells override them."""

    output: Path
    settings: Mapping[str, Any]
    report: bool = True
    overwrite: bool = False

    def __call__(self, pair: PairRow, earlier_images: Sequence[str] = ()) -> tuple[Outcome, list[str]]:
        """The outcome, and the identities of the row's images; `earlier_images` are the last run's."""
        folder, settings = self.output / pair.id, {**self.settings, **pair.settings()}
        images, fingerprint = images_of_row(pair), fingerprint_of(pair, settings, report=self.report)
        if images and not _fits(folder, images, earlier_images):
            if not put_aside(folder, listed=bool(earlier_images) or self.overwrite):
                RECORD.check(folder, [PREVIEW], Inputs(images), overwrite=self.overwrite)
            bring_back(folder, images)
        held = bool(images) and _fits(folder, images, earlier_images)
        if held and self._stays(folder, fingerprint):
            return replace(outcome_in(folder, by_hand=fingerprint_in(folder) is None), resumed=True), images
        log.info("registering pair %s", pair.id)
        result = register(pair.fixed, pair.moving, **(settings | pair.known()))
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

    def _stays(self, folder: Path, fingerprint: str) -> bool:
        made_by, own = fingerprint_in(folder), result_folder.FOLDER.read(folder)
        done = made_by == fingerprint and result_folder.FOLDER.is_whole(folder)
        if self.overwrite:
            return done and own is not None and all(own.vouches_for(folder / name) for name in own.files)
        return done or made_by is None


def put_aside(folder: Path, *, listed: bool) -> bool:
    """Set the result in a pair's folder aside, if there is one and a batch has made or `listed` it."""
    if not (folder / RESULT).exists() or not (listed or fingerprint_in(folder) or RECORD.read(folder)):
        return False
    listing.FOLDER.withdraw(folder.parent)
    set_aside(folder)
    return True


def _fits(folder: Path, images: list[str], earlier_images: Sequence[str]) -> bool:
    """Whether the folder holds a result for this row. A correction may be of a cropped or turned copy."""
    own = result_folder.FOLDER.read(folder)
    if own is None:
        return False
    same = sorted(own.made_from) == sorted(images)
    if fingerprint_in(folder):
        return same
    try:
        load(folder)
    except InputError:
        return False
    return same or images == list(earlier_images)
