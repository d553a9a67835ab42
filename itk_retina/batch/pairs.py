"""A cohort's pairs, from a table, from file patterns or from Python, each with an id fit for a folder."""

import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from itk_retina._util.types import SIDES, PathLike
from itk_retina.batch.ids import eye_depth, ids_of, longer_ids
from itk_retina.batch.preview import PREVIEW
from itk_retina.batch.rows import BatchRow, anchored, checked, is_total
from itk_retina.errors import InputError
from itk_retina.io.followers import has_result
from itk_retina.io.images.request import Request
from itk_retina.io.manifest import Manifest
from itk_retina.io.tables import Row, Table, read_table
from itk_retina.methods.settings_file import refuse_code

_FILE_COLUMNS = ("fixed", "moving", "fixed_mask", "moving_mask", "start", "start_landmarks")
_WILDCARDS = {"**/": "((?:.*/)?)", "*": "([^/]*)", "?": "([^/])"}
_MANIFESTS = ("disc.json", "export.json", "pair.json", "eye.json", "batch.json")


@dataclass(frozen=True)
class PairRow(BatchRow):
    """One pair. `row` has all its cells, whatever further columns the table has."""

    noun: ClassVar[str] = "pair"

    @property
    def image_columns(self) -> Sequence[str]:
        return SIDES

    @property
    def file_columns(self) -> Sequence[str]:
        return _FILE_COLUMNS

    @property
    def is_named(self) -> bool:
        return bool(self.row.get("id"))

    @property
    def fixed(self) -> Path:
        return self._image("fixed", "moving")

    @property
    def moving(self) -> Path:
        return self._image("moving", "fixed")

    def _image(self, side: str, other: str) -> Path:
        if not self.tabled and not self.row.get(side):
            raise InputError(f"{self.row.file(other)}: has no partner among the {side} files")
        return self.row.file(side)

    def settings(self) -> dict[str, str]:
        """How the row says to register this pair, as keywords of `register`."""
        given = {name: self.row.get(name) for name in ("method", "transform", "rotation")}
        refuse_code(given["method"], f"{self.row.path}, row {self.row.line}")
        if any(map(str.isdigit, given["rotation"])):
            given["rotation"] = str(self.row.number("rotation"))
        return {name: text for name, text in given.items() if text}

    def known(self) -> dict[str, Any]:
        """What the row's optional cells say of this pair, as keywords of `register`.

        A column called "landmarks" is left alone: it holds the ground truth for an evaluation.
        """
        columns = {name: name for name in ("fixed_mask", "moving_mask", "start")}
        columns["landmarks"] = "start_landmarks"
        files = {name: self.row.file(column) for name, column in columns.items() if self.row.get(column)}
        return files | ({"scale": self.row.number("scale")} if self.row.get("scale") else {})


def read_pairs(path: PathLike, required: Sequence[str] = ()) -> list[PairRow]:
    """Read a table with the columns fixed, moving and those `required`; ids are optional."""
    return pairs_in(read_table(path, [*SIDES, *required]), path)


def pairs_in(table: Table, path: PathLike) -> list[PairRow]:
    rows = [row for row in table.rows if not is_total(row, SIDES)]
    if not rows:
        raise InputError(f"{path}: has a header but no pairs under it")
    return anchored(_with_ids(rows, named=table.has("id")), tabled=True)


def as_pairs(given: PathLike | Iterable[PairRow | Sequence[PathLike]]) -> list[PairRow]:
    """Take a table's path, `PairRow`s, or tuples of paths as (fixed, moving) or (id, fixed, moving)."""
    if isinstance(given, str | os.PathLike):
        return read_pairs(given)
    items: list[Any] = list(given)
    if items and all(isinstance(item, PairRow) for item in items):
        return checked(items)
    lengths = {len(item) if isinstance(item, tuple | list) else 0 for item in items}
    if lengths not in ({2}, {3}) or not all(
        isinstance(p, str | os.PathLike) for item in items for p in item[-2:]
    ):
        raise InputError(
            "pairs: expected a table's path, or tuples of paths as (fixed, moving) or (id, fixed, moving)"
        )
    return anchored(_with_ids(_rows(items, "pairs"), named=lengths == {3}), tabled=False)


def match_pairs(fixed: PathLike | Sequence[PathLike], moving: PathLike | Sequence[PathLike]) -> list[PairRow]:
    """Pair files by patterns with ``*``, ``?`` and ``**``.

    Two files make a pair if the wildcards stand for the same text in both; if one pattern has more, its
    first ones count. So one baseline, named without any, pairs with all files of the other side.
    A file with no partner makes a pair whose other cell is empty.
    """
    sides = _matches(fixed), _matches(moving)
    listed = [not isinstance(given, str | os.PathLike) and len(given) > 1 for given in (fixed, moving)]
    if any(listed) and min(map(len, sides)) > 1:
        raise InputError(
            "both sides name several files; give two patterns, each in quotes, or a table of pairs"
        )
    shared = min(len(match.key) for side in sides for match in side.values())
    partners: dict[tuple[str, ...], tuple[list[str], list[str]]] = {}
    narrower = min(sides, key=len)
    for index, side in enumerate(sides):
        for path, (key, _) in side.items():
            if side is narrower or path not in narrower:  # as '*.png' also matches those of '*_ir.png'
                partners.setdefault(key[:shared], ([], []))[index].append(path)
    pairs = [(a, b) for left, right in partners.values() for a in left or [""] for b in right or [""]]
    if not any(map(all, pairs)):
        raise InputError(
            f"{fixed} and {moving}: no two files match; the wildcards must stand for the same text"
        )
    depths = {path: eye_depth(path, match.depth) for side in sides for path, match in side.items()}
    return anchored(
        _with_ids(_rows(sorted(pairs), "matching files"), named=False, depths=depths), tabled=False
    )


class _Match(NamedTuple):
    """The text that each wildcard stands for, and the count of names from the first wildcard's on."""

    key: tuple[str, ...] = ()
    depth: int = 1


def _matches(patterns: PathLike | Sequence[PathLike]) -> dict[str, _Match]:
    """By each matching file's path, with a ``~`` as it was typed."""
    found: dict[str, _Match] = {}
    for given in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        pattern = Path(os.path.expanduser(given)).as_posix()  # noqa: PTH111 (Path's raises on "~nobody")
        typed = Path(given).as_posix()
        if os.path.lexists(Request.parse(pattern).path):
            found[typed] = _Match()
            continue
        whole, part = (
            (split[1], split[2]) if (split := re.fullmatch(r"(.*)(#[\w-]+)", pattern)) else (pattern, "")
        )
        pieces = re.split(r"(\*\*/|\*|\?)", whole)
        expression = re.compile("".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces), re.I)
        escaped = "".join(piece if piece in _WILDCARDS else glob.escape(piece) for piece in pieces)
        # Cameras write ".JPG" as often as ".jpg".
        escaped = re.sub(r"[A-Za-z](?=\w*$)", lambda m: f"[{m[0].lower()}{m[0].upper()}]", escaped)
        paths = [Path(path).as_posix() for path in glob.glob(escaped, recursive=True)]  # noqa: PTH207 (skips hidden files)
        # A broad pattern must not take an earlier run's results for new images.
        matches = {
            _like(typed, path) + part: _Match(match.groups(), path[len(pieces[0]) :].count("/") + 1)
            for path in paths
            if (match := expression.fullmatch(path)) and not _is_output(Path(path))
        }
        if not matches:
            raise InputError(f"{given}: no file matches; check the path")
        found |= matches
    return found


def _like(typed: str, path: str) -> str:
    """A match that begins as its pattern was typed, since the name that ``~`` stands for was not."""
    start = typed.partition("/")[0]
    home = Path(os.path.expanduser(start)).as_posix().rstrip("/")  # noqa: PTH111
    return start + path.removeprefix(home) if start.startswith("~") and home != start else path


def _is_output(path: Path) -> bool:
    if (path.name == PREVIEW or path.name.startswith("registered.")) and has_result(path.parent):
        return True
    found = (Manifest.read(path.with_name(name)) for name in _MANIFESTS)
    return any(each and path.name in each.files for each in found)


def _rows(items: Iterable[Sequence[Any]], called: str) -> list[Row]:
    names = ("moving", "fixed", "id")
    return [
        Row(Path(called), number, dict(zip(names, map(str, reversed(item)), strict=False)))
        for number, item in enumerate(items, 1)
    ]


def _with_ids(rows: Sequence[Row], *, named: bool, depths: Mapping[str, int] = {}) -> list[PairRow]:
    fixed, moving = ([row.get(side) for row in rows] for side in SIDES)
    ids = [row.text("id") for row in rows] if named else ids_of(fixed, moving, depths)
    return checked(
        [
            PairRow(name, row, longer_ids=longer_ids(path, depths[path]) if path in depths else ())
            for name, row, path in zip(ids, rows, moving, strict=True)
        ]
    )
