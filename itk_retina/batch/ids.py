"""Ids for pairs that were given none, from their files' paths as they were typed or matched."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from itk_retina.batch.rows import folder_key, tidied
from itk_retina.io.images.medical import suffix_of

_LATERALITY = re.compile(r"(od|os|l|r|le|re|left|right)([ _-]?eye)?", re.I)
# An eye's folder may hold one for each visit or modality.
_EYE_LEVELS = 2
_SCHEMES: list[Callable[[str, str], str]] = [
    lambda fixed, moving: moving or fixed,
    lambda fixed, moving: fixed or moving,
    lambda fixed, moving: f"{fixed}_to_{moving}",
]


def ids_of(fixed: Sequence[str], moving: Sequence[str], depths: Mapping[str, int] = {}) -> list[str]:
    """The shortest that tell the pairs apart, if any do. `depths` are the least counts of a path's names."""
    names = [*zip(_short_names(fixed, depths), _short_names(moving, depths), strict=True)]
    for scheme in _SCHEMES:
        ids = [tidied(scheme(*both)) for both in names]
        if len(set(map(folder_key, ids))) == len(ids):
            break
    return ids


def longer_ids(path: str, depth: int) -> tuple[str, ...]:
    """With one more of the path's folders at a time."""
    parts = _parts(path)
    return tuple(tidied(_name(parts, more, _stem)) for more in range(depth + 1, len(parts) + 1))


def eye_depth(path: str, matched: int) -> int:
    """How many of a path's last names say whose eye it is, if a pattern's wildcards stand for so many.

    A folder such as OD says that only together with the one that holds it.
    """
    parts = _parts(path)
    names = parts[::-1][1 : max(matched, _EYE_LEVELS + 1)]
    sides = [level + 3 for level, name in enumerate(names) if _LATERALITY.fullmatch(name)]
    return min(max([matched, *sides]), len(parts))


def _short_names(paths: Sequence[str], depths: Mapping[str, int]) -> list[str]:
    """Each file's stem, or as much more of its path as tells different files apart."""
    split = [(re.split(r"[/\\]", path), depths.get(path, 1)) for path in paths]
    for depth in range(1, max(len(parts) for parts, _ in split) + 1):
        for last in (_stem, str):
            names = [_name(parts, max(depth, least), last) for parts, least in split]
            if len(set(names)) == len(set(paths)):
                return names
    return names


def _parts(path: str) -> list[str]:
    """Its last names, back to the root or to one that stands for a folder without naming it."""
    return re.sub(r"^(.*/)?(\.\.|~|[A-Za-z]:)/|^/+", "", path).split("/")


def _name(parts: Sequence[str], depth: int, last: Callable[[str], str]) -> str:
    return "_".join([*parts[-depth:-1], last(parts[-1])])


def _stem(name: str) -> str:
    file, mark, part = name.partition("#")
    return file[: len(file) - len(suffix_of(Path(file)))] + mark + part
