"""`sort_eyes`: from files under any names to the eyes that they show."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from itk_retina._util.log import say
from itk_retina._util.progress import passing_bar
from itk_retina._util.threads import R, T, side_by_side, small_arrays
from itk_retina._util.types import PathLike
from itk_retina.api import in_one_unit, prepared
from itk_retina.eye.sorting import table
from itk_retina.eye.sorting.entry import NO_VESSELS, Entry, Unread, entries_of
from itk_retina.eye.sorting.flags import filing_flags, side_flags, side_of
from itk_retina.eye.sorting.grouping import WAVE, Grouping, Progress
from itk_retina.eye.sorting.listing import listed
from itk_retina.eye.sorting.names import Name
from itk_retina.eye.sorting.pixel_side import side_shown
from itk_retina.eye.sorting.table import Filed
from itk_retina.images.image import Laterality
from itk_retina.images.pyramid import Pyramid
from itk_retina.stages.pair import Pair

# So many images are held at once. The others are read again when they are needed.
HELD = 2 * WAVE


@dataclass(frozen=True)
class EyeGroup:
    """The images of one eye.

    Attributes:
        id: such as "eye_001", as in `eyes.csv`.
        paths: in the order given; ``path#2`` stands for one of a file's several images.
        side: "left" or "right", as most of the files or their names say, or else as the pixels plainly show.
        flags: for those images that have any, what contradicts the group or deserves a look.
        duplicates: for each exact duplicate, the first image with the same pixels.
    """

    id: str
    paths: list[Path]
    side: Laterality | None
    flags: dict[Path, tuple[str, ...]]
    duplicates: dict[Path, Path]


def sort_eyes(
    paths: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
    progress: bool | None = None,
) -> list[EyeGroup]:
    """Group images by the eye that they show, from their pixels alone, in the order of their first images.

    A file that cannot be read or is no retinal image is in no group. A line on the error stream says so.

    Names are only checked against the groups. An image is flagged if its file, name or folder gives the other
    side, or if its folder or id is another eye's. It is also flagged if it is a patient's third eye, a
    duplicate, or a doubtful match to another eye. Sorting again keeps each eye's id.

    Pixels must be square, and fields of view may differ about fivefold. A mirrored image counts as another
    eye, and ultra-widefield images with a large change of gaze may stay apart. A grid on every image makes it
    several times as slow. Other pictures with lines like vessels, such as brain slices, are grouped as if
    they were eyes. A file of over 16 pages is taken for a film, and left out.

    Args:
        paths: a folder, which is searched with its subfolders, or a list of files and folders.
        output: a folder to write `eyes.csv` to, with a row for each image.
        overwrite: whether to replace a table that was edited, or is of other images.
        progress: whether to show bars; by default, only on a terminal.

    Raises:
        InputError: if a path does not exist, a folder holds no images, or the table may not be written.
    """
    rows = filed(paths, output, overwrite=overwrite, progress=progress)
    members: defaultdict[str, list[Filed]] = defaultdict(list)
    for row in rows:
        if row.eye:
            members[row.eye].append(row)
    say_left_out(rows)
    return [
        EyeGroup(
            eye,
            [row.path for row in own],
            own[0].side,
            {row.path: row.flags for row in own if row.flags},
            {row.path: row.duplicate_of for row in own if row.duplicate_of},
        )
        for eye, own in members.items()
    ]


def say_left_out(rows: Sequence[Filed]) -> None:
    if left_out := [row for row in rows if not row.eye]:
        more = f" (and {len(left_out) - 1} more)" if left_out[1:] else ""
        say(" ".join(f"left out {left_out[0].path}{more}: {left_out[0].flags[0]}".splitlines()))


@small_arrays()
def filed(
    paths: PathLike | Iterable[PathLike], output: PathLike | None, *, overwrite: bool, progress: bool | None
) -> list[Filed]:
    """A row for each image, eye by eye, and then those that have none."""

    def shown(items: Iterable[Any], total: int, work: str) -> Iterable[Any]:
        return passing_bar(progress, items, desc=work, total=total)

    files = listed(paths)
    if output is None:
        return _rows(files, shown, None)
    inputs = table.inputs_of(shown(files, len(files), "listing"))
    table.FOLDER.claim(Path(output), [table.EYES], inputs, overwrite=overwrite)
    rows = _rows(files, shown, Path(output))
    table.write(rows, Path(output), inputs, overwrite=overwrite)
    return rows


def _in_waves(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    for start in range(0, len(items), HELD):
        yield from side_by_side(function, items[start : start + HELD])


def _rows(files: Sequence[Path], progress: Progress, output: Path | None) -> list[Filed]:
    found = [*chain.from_iterable(progress(_in_waves(entries_of, files), len(files), "reading"))]
    entries = [each for each in found if isinstance(each, Entry)]
    originals = {entry.digest: entry for entry in reversed(entries)}
    distinct = [entry for entry in entries if originals[entry.digest] is entry]
    eyes, doubts = _eyes(distinct, progress, output)
    kept = [entry for entry in entries if entry.digest in eyes]
    rows = _flagged(kept, [eyes[entry.digest] for entry in kept], originals, doubts, progress)
    rows.sort(key=lambda row: (len(row.eye or ""), row.eye))
    for each in found:
        if isinstance(each, Unread):
            rows.append(Filed(each.path, flags=(each.cause,)))
        elif each.digest not in eyes:
            rows.append(Filed(each.path, flags=(f"is no retinal image: it {each.suspicion}",)))
    return rows


def _eyes(
    entries: Sequence[Entry], progress: Progress, output: Path | None
) -> tuple[dict[bytes, str], dict[bytes, list[str]]]:
    """By an image's digest: its eye's id if it shows a retina, and other eyes that it may belong to."""

    @lru_cache(HELD)
    def image(index: int) -> Pyramid:
        return prepared(entries[index].path, None, "image", retinal=True).without_colours()

    def pair(fixed: int, moving: int) -> Pair:
        first, second = in_one_unit([image(fixed), image(moving)])
        return Pair(first, second)

    grouping = Grouping([entry.keypoints for entry in entries], pair, progress)
    members: defaultdict[int, list[Entry]] = defaultdict(list)
    for entry, group in zip(entries, grouping.groups.tolist(), strict=True):
        members[group].append(entry)
    retinal = [[entry.digest for entry in own] for own in members.values() if _is_retinal(own)]
    eyes = {
        digest: eye
        for eye, own in zip(table.numbered(retinal, output), retinal, strict=True)
        for digest in own
    }
    doubts: defaultdict[bytes, list[str]] = defaultdict(list)
    for ends in grouping.doubtful:
        for own, other in ((entries[end].digest for end in way) for way in (ends, ends[::-1])):
            if other in eyes and eyes[other] not in (eyes.get(own), *doubts[own]):
                doubts[own].append(eyes[other])
    return eyes, doubts


def _is_retinal(group: Sequence[Entry]) -> bool:
    """Images that match each other need no vessels: adaptive optics shows cones."""
    return any(each.suspicion is None or (each.suspicion == NO_VESSELS and group[1:]) for each in group)


def _flagged(
    entries: Sequence[Entry],
    eyes: Sequence[str],
    originals: dict[bytes, Entry],
    doubts: dict[bytes, list[str]],
    progress: Progress,
) -> list[Filed]:
    names = Name.of_all([entry.path for entry in entries])
    claims: defaultdict[str, list[tuple[Laterality | None, Laterality | None]]] = defaultdict(list)
    paths: defaultdict[str, list[Path]] = defaultdict(list)
    for entry, name, eye in zip(entries, names, eyes, strict=True):
        claims[eye].append((entry.side, name.side))
        paths[eye] += [entry.path] * (originals[entry.digest] is entry)
    shown = dict(
        zip(paths, progress(_in_waves(side_shown, [*paths.values()]), len(paths), "sides"), strict=True)
    )
    sides = {eye: side_of(*zip(*own, strict=True)) or shown[eye] for eye, own in claims.items()}
    misfiled, rows = filing_flags(names, eyes, sides), []
    for index, (entry, name, eye) in enumerate(zip(entries, names, eyes, strict=True)):
        flags = [*side_flags(entry.side, name.side, sides[eye], shown[eye]), *misfiled.get(index, ())]
        flags += [
            f"may belong with {other}, but the match leaves doubt" for other in doubts.get(entry.digest, ())
        ]
        duplicate_of = None if originals[entry.digest] is entry else originals[entry.digest].path
        rows.append(Filed(entry.path, eye, sides[eye], tuple(flags), duplicate_of, entry.digest))
    return rows
