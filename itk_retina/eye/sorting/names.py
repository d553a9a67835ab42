"""What a path says of an image: its side, and the words that may stand for its patient or eye."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Self

from itk_retina.images.image import Laterality
from itk_retina.io.images.medical import suffix_of
from itk_retina.io.images.request import Request

# Random names are full of short words, so these count only between separators, or after a plain id as in
# "P017OD". "R1" is a grade of retinopathy, and "re" and "le" are words.
_SIDE = (
    r"(?<![^\W_])(?:[A-Za-z]*\d+)?((?i:{latin})\d?|{letter}E?)(?![^\W_])"
    r"|(?<![^\W_])((?i:{letter}))(?![^\W_])"
    r"|(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))((?i:{word}(?:eye)?))(?![a-z])"
)
_SIDES: dict[Laterality, re.Pattern[str]] = {
    "left": re.compile(_SIDE.format(latin="os", letter="L", word="left")),
    "right": re.compile(_SIDE.format(latin="od", letter="R", word="right")),
}
# These name a part of the picture, a change to it, or the optic disc.
_NO_SIDE = re.compile(
    r"(top|bottom|upper|lower|flip(ped)?|shift(ed)?|rotated?)[\W_]?(left|right)"
    r"|(?<![^\W_])od[\W_]?(mask|seg|crop|cent)",
    re.IGNORECASE,
)
_DAY, _MONTH, _YEAR = r"(0[1-9]|[12]\d|3[01])", r"(0[1-9]|1[0-2])", r"(19|20)\d\d"
_TIME = r"[-_ T]?([01]\d|2[0-3])([-_.:]?[0-5]\d){2}"
_WHEN = re.compile(
    rf"(?<!\d)(({_YEAR}[-_. ]?{_MONTH}[-_. ]?{_DAY}|({_DAY}[-_. ]?){{2}}{_YEAR})({_TIME})?"
    rf"|{_YEAR}[-_.]{_MONTH})(?!\d)"
    rf"|^{_YEAR}$|(?<![a-z])(visit|session|day|week|month|year|follow[-_ ]?up)[-_ ]?\d*",
    re.IGNORECASE,
)
# Words that say how an image was taken, and not of whom.
_HOW = re.compile(
    r"colou?r|cfp?|fundus|photo(graph)?s?|f?fa|fag|angio\w*|icga?|f?af|baf|autofluorescence|n?ir|infrared|slo"
    r"|octa?|enface|red|free|redfree|rf|uwf|baseline|early|late|fixed|moving|eyes?"
)


@dataclass(frozen=True)
class Name:
    """`folders` and `words` leave out dates, modalities, sides, and the folders that all paths share."""

    side: Laterality | None
    folders: tuple[tuple[str, ...], ...]
    words: tuple[str, ...]

    @classmethod
    def of_all(cls, paths: Sequence[Path]) -> list[Self]:
        folders = [path.parent.parts for path in paths]
        shared = len([*takewhile(lambda names: len({*names}) == 1, zip(*folders, strict=False))])
        # The folder that holds them all counts only if it is called after a side and nothing else.
        above = [name for name in folders[0][:shared][-1:] if not _words(name)] if paths else []
        names = []
        for path, parts in zip(paths, folders, strict=True):
            file = Request.parse(path).path
            stem = file.name[: len(file.name) - len(suffix_of(file))]
            sides = next(filter(None, map(_sides, [stem, *reversed(parts[shared:]), *above])), [])
            side = sides[0] if len(sides) == 1 else None
            names.append(cls(side, tuple(filter(None, map(_words, parts[shared:]))), _words(stem)))
        return names


def _sides(text: str) -> list[Laterality]:
    return [side for side, pattern in _SIDES.items() if pattern.search(_NO_SIDE.sub(" ", text))]


def _words(text: str) -> tuple[str, ...]:
    """Runs of letters and of digits."""
    for pattern in _SIDES.values():
        text = pattern.sub(
            lambda found: found[0][: found.start(found.lastindex or 0) - found.start()] + " ", text
        )
    runs = re.findall(r"\d+|[^\W\d_]+", _WHEN.sub(" ", text).casefold())
    return tuple(run.lstrip("0") or "0" for run in runs if not _HOW.fullmatch(run))
