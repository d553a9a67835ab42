"""The work on one eye of a batch: align its images into its folder, or add those that the eye there lacks."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec

from itk_retina._util.log import say
from itk_retina.api import prepared
from itk_retina.batch import listing
from itk_retina.batch.eye_order import Identities, Order
from itk_retina.batch.eye_outcome import MARK, Mark, eye_outcome_in, mark_in
from itk_retina.batch.eyes import EyeRow
from itk_retina.batch.fingerprint import identity_at
from itk_retina.batch.messages import for_row
from itk_retina.batch.outcome import SINGLE, Outcome
from itk_retina.batch.scales import BatchScales, scaled_eye, scales_text
from itk_retina.batch.set_aside import make_way, restore, set_aside, shelved
from itk_retina.errors import InputError
from itk_retina.eye.align import align
from itk_retina.eye.eye import Eye
from itk_retina.eye.eye_json import FOLDER
from itk_retina.eye.folder import save
from itk_retina.eye.load import load_eye
from itk_retina.io.folder import WouldOverwrite
from itk_retina.io.images.request import Request

log = logging.getLogger(__name__)

# By path: why it is left out of its eye.
Faults = dict[Path, str]


@dataclass(frozen=True)
class EyeJob:
    output: Path
    report: bool = True
    overwrite: bool = False
    scales: BatchScales = field(default_factory=BatchScales)

    def __call__(
        self, row: EyeRow, seen: list[str] | None = None, moved: bool = False
    ) -> tuple[Outcome, list[str]]:
        """As `PairJob`."""
        folder, identities = self.output / row.id, {path: identity_at(path) for path in row.files()}
        images = [*filter(None, identities.values())]
        scales = scales_text(self.scales.of_eye(row.rows).values())  # a bad cell shows before any work
        returned = _returned(folder, images, seen)
        stays = not (returned or self.overwrite) and self.fits(folder, images, seen)
        last = None if stays else Order.last(folder, row, identities)
        if returned:
            set_aside(folder, seen, why="gives way to the earlier one, whose images are back")
            restore(returned / FOLDER.manifest, folder)
        held = stays or make_way(folder, images, seen, self.fits, overwrite=self.overwrite)
        blank = [f"row {line}: names no file" for line, cell in row.row.cells.items() if not cell]
        if held and not (self.overwrite and _is_corrected(folder)):
            outcome, faults = self._extend(
                row, identities, _covered(folder, images, seen) or [], scales, moved=moved
            )
        else:
            if last:
                identities = {path: identities[path] for path in sorted(identities, key=last.place_of)}
            eye, faults = _of_usable(partial(_aligned, last), [*identities])
            if eye:
                outcome = self._save(eye, row, Mark(_without(identities, faults), self.report, False, scales))
            elif blank or faults:
                raise InputError(f"It has too few images to align. {'. '.join([*faults.values(), *blank])}")
            else:
                outcome = Outcome(row.id, "single", SINGLE)
        if last and outcome.folder:
            for change in last.changes_to(Order.of(load_eye(folder), row, identities)):
                say(f"{row.id}: {change}")
        left_out = tuple(for_row(each, row, self.output) for each in (*faults.values(), *blank))
        return replace(outcome, left_out=left_out), _without(identities, faults)

    @staticmethod
    def fits(folder: Path, images: list[str], seen: list[str] | None) -> bool:
        """Whether the folder holds an eye of these images, or of some of them."""
        return _covered(folder, images, seen) is not None

    def _extend(
        self, row: EyeRow, identities: Identities, covered: list[str], scales: str, *, moved: bool
    ) -> tuple[Outcome, Faults]:
        """Bring the eye in the row's folder up to date, without moving an image that it has."""
        folder, known, new = self.output / row.id, Counter(covered), {}
        for path, identity in identities.items():
            if identity and known[identity]:
                known[identity] -= 1
            else:
                new[path] = identity
        mark, faults = mark_in(folder), Faults()
        outdated = mark is not None and (
            (mark.report, mark.scales) != (self.report, scales) or not FOLDER.is_whole(folder)
        )
        if new or moved or outdated:
            earlier, elsewhere = _following(load_eye(folder), identities)
            eye, faults = _of_usable(partial(_added, earlier), [*new])
            if eye or outdated or elsewhere:
                mark = Mark(covered + _without(new, faults), self.report, not mark or mark.by_hand, scales)
                try:
                    return replace(self._save(eye or earlier, row, mark), resumed=not eye), faults
                except WouldOverwrite as error:
                    faults = {path: f"{path.name}: is not added, as {error}" for path in new} | faults
        return replace(eye_outcome_in(folder), resumed=True), faults

    def _save(self, eye: Eye, row: EyeRow, mark: Mark) -> Outcome:
        folder, keys = self.output / row.id, {MARK: msgspec.to_builtins(mark)}
        eye = scaled_eye(eye, self.scales.of_eye(row.rows), anew=not mark.by_hand)
        if FOLDER.read(folder):
            listing.FOLDER.withdraw(self.output)
        save(
            eye,
            folder,
            report=self.report,
            progress=False,
            overwrite=self.overwrite,
            as_typed=row.as_typed,
            keys=keys,
        )
        return eye_outcome_in(folder, eye)


def _aligned(last: Order | None, paths: Sequence[Path]) -> Eye | None:
    log.info("aligning %d images", len(paths))
    if len(paths) < 2:
        return None
    return align(paths, reference=last.reference_among(paths) if last else None, progress=False)


def _added(eye: Eye, paths: Sequence[Path]) -> Eye | None:
    return eye.add(paths, progress=False) if paths else None


def _of_usable(make: Callable[[Sequence[Path]], Eye | None], paths: list[Path]) -> tuple[Eye | None, Faults]:
    """The eye that is made from those `paths` that can be read, and why the others cannot."""
    try:
        eye = make(paths)
    except InputError:  # only now is it worth reading each image by itself
        if not (faults := _faults(paths)):
            raise
        return make([path for path in paths if path not in faults]), faults
    return eye, {} if eye else _faults(paths)


def _faults(paths: Sequence[Path]) -> Faults:
    faults = {}
    for path in paths:
        try:
            if prepared(path, None, "image", retinal=False).geometry.ndim != 2:
                raise InputError(f"{path}: is a volume; give a slice or a projection of it")
        except InputError as error:
            faults[path] = str(error)
    return faults


def _without(identities: Identities, faults: Faults) -> list[str]:
    return [identity for path, identity in identities.items() if identity and path not in faults]


def _covered(folder: Path, images: list[str], seen: list[str] | None) -> list[str] | None:
    """Those of the row's images that the eye in `folder` stands for. None if it has others, or there is none.

    A correction may be of fewer files, or partly of others. It holds for as long as the row loses no image.
    """
    own, mark, now = FOLDER.read(folder), mark_in(folder), Counter(images)
    if own is None:
        return None
    if mark:
        return mark.images if Counter(mark.images) <= now else None
    try:
        load_eye(folder)
    except InputError:
        return None
    made, before = Counter(own.made_from), Counter(seen or [])
    is_own = made <= now or (made & now and before and before <= now)
    return [*((made | before) & now).elements()] if is_own else None


def _returned(folder: Path, images: list[str], seen: list[str] | None) -> Path | None:
    """Where an eye was set aside that has all that the row had, and also images that are back in it."""
    if not (places := shelved(folder)):
        return None
    own = _covered(folder, images, seen)
    if own is not None and _is_corrected(folder):
        return None
    had = Counter(own or seen) & Counter(images)
    covered = {place: Counter(_covered(place, images, None)) for place in places}
    fuller = [place for place in places if had < covered[place]]
    return max(fuller, key=lambda place: covered[place].total(), default=None)


def _is_corrected(folder: Path) -> bool:
    own, mark = FOLDER.read(folder), mark_in(folder)
    if own is None or mark is None or mark.by_hand:
        return True
    return not all(own.vouches_for(folder / name) for name in FOLDER.files_in(folder))


def _following(eye: Eye, identities: Identities) -> tuple[Eye, bool]:
    """The eye with its images where the row now has them, and whether any of those is another file."""
    files: dict[str | None, list[Path]] = {}
    for path, identity in identities.items():
        files.setdefault(identity, []).append(Request.parse(path).path)
    placements, changed = [], False
    for each in eye.placements:
        if paths := files.get(each.source.identity):
            same = next(filter(each.source.is_file, paths), None)
            path, changed = same or paths[0], changed or not same
            each = replace(each, source=replace(each.source, path=path, given=str(path)))
        placements.append(each)
    return replace(eye, placements=tuple(placements)), changed
