"""A result that no longer fits its row is neither left in the pair's folder nor deleted, but set aside."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from itk_retina._util.atomic import unwritable
from itk_retina._util.log import say
from itk_retina.batch import listing
from itk_retina.batch.outcome import RECORD, fingerprint_in, kind_in
from itk_retina.batch.preview import PREVIEW
from itk_retina.io import result_folder
from itk_retina.io.folder import Inputs, OutputFolder, free_name
from itk_retina.io.followers import followers, made_from_any

SET_ASIDE = "set-aside"


def make_way(
    folder: Path,
    images: list[str],
    seen: list[str] | None,
    fits: Callable[[Path, list[str], list[str] | None], bool],
    *,
    overwrite: bool,
) -> bool:
    """Set aside what does not fit the row's images and bring back what does. Says whether that is there."""
    held = fits(folder, images, seen)
    if images and not held:
        if not set_aside(folder, seen, listed=overwrite):
            RECORD.check(folder, [PREVIEW], Inputs(images), overwrite=overwrite)
        held = _bring_back(folder, images) and fits(folder, images, images)
    return held


def set_aside(
    folder: Path, seen: list[str] | None, *, listed: bool = False, why: str = "no longer fits its row"
) -> bool:
    """Set the result or the eye in a folder aside, if there is one and a batch has made or listed it."""
    listed = listed or seen is not None or bool(fingerprint_in(folder) or RECORD.read(folder))
    if not listed or not (kind := kind_in(folder)):
        return False
    listing.FOLDER.withdraw(folder.parent)
    _shelve(folder, kind, seen or [])
    say(f"{folder.name}: its result {why}, and is kept in {SET_ASIDE}/{folder.name}")
    return True


def _shelve(folder: Path, kind: OutputFolder, images: list[str]) -> None:
    """Move the result or the eye that was of these images, and all that follows it. The user's files stay."""
    record, own = RECORD.read(folder), kind.read(folder)
    # Where its manifest is damaged, the record still knows its files.
    recorded = record.stored.get("result") if record else None
    known = {*kind.files_in(folder), *(recorded if isinstance(recorded, dict) else ())}
    if kind is result_folder.FOLDER:
        following = followers(folder)
    else:
        following = made_from_any(folder, own.made_from if own else images)
    paths = [each.path.with_name(name) for each in following if each != own for name in each.names]
    paths += [path for path in folder.iterdir() if path.name in known - {kind.manifest}]
    _move([*paths, folder / kind.manifest], folder, free_name(_shelf(folder) / _name(images)))


def _bring_back(folder: Path, images: list[str]) -> bool:
    """Restore the latest result that was set aside for a row of these images, if nothing is in its way."""
    for place in shelved(folder):
        kind = kind_in(place)
        found = kind and kind.read(place)
        if found and (found.made_from == images or place.name.endswith(_name(images))):
            return restore(found.path, folder)
    return False


def shelved(folder: Path) -> list[Path]:
    """The folders of all that was set aside from this one, the latest first."""
    return sorted(_shelf(folder).glob("*"), key=lambda each: each.stat().st_mtime_ns, reverse=True)


def restore(manifest: Path, folder: Path) -> bool:
    """Move back all that was set aside with this manifest, if nothing is in its way."""
    place = manifest.parent
    paths = sorted(filter(Path.is_file, place.rglob("*")), key=manifest.__eq__)
    if any((folder / path.relative_to(place)).exists() for path in paths):
        return False
    _move(paths, place, folder)
    return True


def _name(images: list[str]) -> str:
    """An eye's images are too many to spell out, and may come in any order."""
    if len(images) > 2:
        images = [hashlib.sha256("".join(sorted(images)).encode()).hexdigest()]
    return "_".join(["result", *(identity[:6] for identity in images)])


def _shelf(folder: Path) -> Path:
    return folder.parent / SET_ASIDE / folder.name


def _move(paths: list[Path], source: Path, target: Path) -> None:
    for path in filter(Path.exists, paths):
        moved = target / path.relative_to(source)
        try:
            moved.parent.mkdir(parents=True, exist_ok=True)
            path.rename(moved)
        except OSError as error:
            raise unwritable(moved, error) from error
    emptied = {path.parent for path in paths} | {
        each for each in source.parents[:2] if SET_ASIDE in each.parts[-2:]
    }
    for folder in sorted(emptied, reverse=True):
        with suppress(OSError):  # it holds other files
            folder.rmdir()
