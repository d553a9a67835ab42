"""The work on one pair of a batch: register it into its folder, unless the result there is to stay."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from itk_retina._util.log import say
from itk_retina._util.types import SIDES, SideName
from itk_retina.api import register
from itk_retina.batch import listing
from itk_retina.batch.fingerprint import fingerprint_of, images_of_row
from itk_retina.batch.messages import for_row
from itk_retina.batch.outcome import FINGERPRINT, Outcome, fingerprint_in, outcome_in
from itk_retina.batch.pairs import PairRow
from itk_retina.batch.scales import Asked, BatchScales, scaled_pair, scales_text
from itk_retina.batch.set_aside import make_way
from itk_retina.errors import InputError
from itk_retina.io import result_folder
from itk_retina.io.folder import WouldOverwrite
from itk_retina.io.followers import images_of
from itk_retina.io.images.request import Request
from itk_retina.pairing.folder import write_asked
from itk_retina.pairing.request import PairRequest
from itk_retina.result import REPORT, Result, load, save

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairJob:
    """`settings` are keywords of `register`; a row's own cells override them. `paired` asks for `pair/`."""

    output: Path
    settings: Mapping[str, Any]
    report: bool = True
    overwrite: bool = False
    paired: PairRequest | None = None
    scales: BatchScales = field(default_factory=BatchScales)

    def __call__(
        self, pair: PairRow, seen: list[str] | None = None, moved: bool = False
    ) -> tuple[Outcome, list[str]]:
        """The outcome, and the identities of the row's images.

        `seen` are those of the last run, if there was one, and `moved` says that their paths were others.
        """
        folder, images = self.output / pair.id, images_of_row(pair)
        held = make_way(folder, images, seen, self.fits, overwrite=self.overwrite)
        outcome, result = self._register(pair, images, held=held, moved=moved)
        if self.paired:
            try:
                write_asked(result or load(folder), folder, self.paired, overwrite=self.overwrite)
            except InputError as error:
                outcome = replace(outcome, left_out=(for_row(str(error), pair, self.output),))
        return outcome, images

    @staticmethod
    def fits(folder: Path, images: list[str], seen: list[str] | None) -> bool:
        """Whether the folder holds a result for the row that has these images, or none that can be read.

        A correction may be of another file, such as a cropped copy. It holds while the row stays the same.
        """
        own = result_folder.FOLDER.read(folder)
        if own is None:
            return False
        if fingerprint_in(folder):
            return own.made_from == images
        try:
            load(folder)
        except InputError:
            return False
        return sorted(own.made_from) == sorted(images) or images == seen

    def _register(
        self, pair: PairRow, images: list[str], *, held: bool, moved: bool
    ) -> tuple[Outcome, Result | None]:
        """The outcome, and the result if it is a new one."""
        folder, scales = self.output / pair.id, self.scales.of_pair(pair.row)
        if held and not self.overwrite and fingerprint_in(folder) is None:
            if moved:
                _follow_images(folder, pair, images)
            if scales_text(scales):
                _rescale(folder, scales)
            return replace(outcome_in(folder, by_hand=True), resumed=True), None
        settings = {**self.settings, **pair.settings()}
        fingerprint = fingerprint_of(pair, settings, report=self.report, scales=scales_text(scales))
        if held and self._is_done(folder, fingerprint) and not (moved and _lost_sides(load(folder))):
            return replace(outcome_in(folder, by_hand=False), resumed=True), None
        log.info("registering pair %s", pair.id)
        result = scaled_pair(register(pair.fixed, pair.moving, **(settings | pair.known())), scales)
        if held:
            listing.FOLDER.withdraw(self.output)
        options = {"overwrite": self.overwrite, "as_typed": pair.as_typed, "keys": {FINGERPRINT: fingerprint}}
        try:
            save(result, folder, report=self.report, **options)
        except WouldOverwrite:
            if not held:
                raise
            return replace(outcome_in(folder, by_hand=True), resumed=True), None
        return outcome_in(folder, result, by_hand=False), result

    def _is_done(self, folder: Path, fingerprint: str) -> bool:
        own = result_folder.FOLDER.read(folder)
        if own is None or fingerprint_in(folder) != fingerprint or not result_folder.FOLDER.is_whole(folder):
            return False
        return not self.overwrite or all(own.vouches_for(folder / name) for name in own.files)


def _rescale(folder: Path, asked: list[Asked]) -> None:
    """Save a correction again, if the batch gives it another scale."""
    result = scaled_pair(before := load(folder), asked)
    if any(getattr(result, side).given_scale != getattr(before, side).given_scale for side in SIDES):
        listing.FOLDER.withdraw(folder.parent)
        try:
            save(result, folder, report=REPORT in result_folder.FOLDER.files_in(folder))
            say(f"{folder.name}: its correction now has the batch's scale")
        except WouldOverwrite:
            say(f"{folder.name}: keeps its earlier scale, since you changed one of its files")


def _lost_sides(result: Result) -> list[SideName]:
    return [side for side in SIDES if not os.path.lexists(getattr(result, side).path)]


def _follow_images(folder: Path, pair: PairRow, images: list[str]) -> None:
    """Save a correction again, with the way to where the row now has its images."""
    result = load(folder)
    if images_of(result) == images and (lost := _lost_sides(result)):
        for side in lost:
            path = Request.parse(getattr(pair, side)).path
            source = replace(getattr(result, side), path=path, given=pair.as_typed(str(path)))
            result = replace(result, **{side: source})
        with suppress(WouldOverwrite):
            save(result, folder, report=REPORT in result_folder.FOLDER.files_in(folder))
