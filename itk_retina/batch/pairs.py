"""A cohort's pairs, from a table, from file patterns or from Python, each with an id fit for a folder."""

import glob
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from itk_retina._util.types import PathLike
from itk_retina.batch.preview import PREVIEW
from itk_retina.errors import InputError
from itk_retina.io.followers import has_result
from itk_retina.io.images.medical import suffix_of
from itk_retina.io.images.request import Request
from itk_retina.io.manifest import Manifest
from itk_retina.io.tables import Row, may_be_total, read_table
from itk_retina.methods.settings_file import refuse_code

# File systems allow 255 bytes a name.
MAX_ID_BYTES = 200

# What some system forbids in a name, or takes for a way out of a folder.
_FORBIDDEN = re.compile(r'[/\\:*?"<>|\x00-\x1f\x7f]|^\.|[. ]$')
# Windows' devices, and what a batch keeps beside its pairs' folders.
_RESERVED = re.compile(
    r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|(summary|grades)\.csv|index\.html|cohort\.json|set-aside", re.I
)
_FILE_COLUMNS = ("fixed", "moving", "fixed_mask", "moving_mask", "start", "start_landmarks")
_WILDCARDS = {"**/": "((?:.*/)?)", "*": "([^/]*)", "?": "([^/])"}


@dataclass(frozen=True)
class PairRow:
    """One pair. `row` has all its cells, whatever further columns the table has.

    A cell is checked when it is asked for, so that a bad one costs only its own pair.
    """

    id: str
    row: Row
    # False if it is from patterns or from Python, where there is no table for a message to name.
    tabled: bool = True

    @property
    def is_named(self) -> bool:
        """Whether the user gave its id."""
        return bool(self.row.get("id"))

    def files(self, columns: Iterable[str] = _FILE_COLUMNS) -> list[Path]:
        """Those that its cells name."""
        return [self.row.file(column) for column in columns if self.row.get(column)]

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

    def as_typed(self, path: str) -> str:
        """One of the row's files, with or without its part, as its cell has it."""
        for column in filter(self.row.get, _FILE_COLUMNS):
            file, cell = str(self.row.file(column)), self.row.get(column).strip('"')
            if path in (file, file.rpartition("#")[0]):
                return cell if path == file else cell.rpartition("#")[0]
        return Path(path).name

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
    table = read_table(path, ["fixed", "moving", *required])
    rows = [row for row in table.rows if not _is_total(row)]
    if not rows:
        raise InputError(f"{path}: has a header but no pairs under it")
    return _anchored(_with_ids(rows, named=table.has("id")), tabled=True)


def _is_total(row: Row) -> bool:
    """A spreadsheet's sum under the pairs, which has a label and numbers but names no image."""
    label = row.first_cell
    cells = {side: row.get(side) for side in ("fixed", "moving")}
    return may_be_total(label) and all(
        not cell or ((cell == label or cell.isdigit()) and not os.path.lexists(row.file(side)))
        for side, cell in cells.items()
    )


def as_pairs(given: PathLike | Iterable[PairRow | Sequence[PathLike]]) -> list[PairRow]:
    """Take a table's path, `PairRow`s, or tuples of paths as (fixed, moving) or (id, fixed, moving)."""
    if isinstance(given, str | os.PathLike):
        return read_pairs(given)
    items: list[Any] = list(given)
    if items and all(isinstance(item, PairRow) for item in items):
        return _checked(items)
    lengths = {len(item) if isinstance(item, tuple | list) else 0 for item in items}
    if lengths not in ({2}, {3}) or not all(
        isinstance(p, str | os.PathLike) for item in items for p in item[-2:]
    ):
        raise InputError(
            "pairs: expected a table's path, or tuples of paths as (fixed, moving) or (id, fixed, moving)"
        )
    return _anchored(_with_ids(_rows(items, "pairs"), named=lengths == {3}), tabled=False)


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
    shared = min(len(key) for side in sides for key in side.values())
    partners: dict[tuple[str, ...], tuple[list[str], list[str]]] = {}
    narrower = min(sides, key=len)
    for index, side in enumerate(sides):
        for path, key in side.items():
            if side is narrower or path not in narrower:  # as '*.png' also matches those of '*_ir.png'
                partners.setdefault(key[:shared], ([], []))[index].append(path)
    pairs = [(a, b) for left, right in partners.values() for a in left or [""] for b in right or [""]]
    if not any(map(all, pairs)):
        raise InputError(
            f"{fixed} and {moving}: no two files match; the wildcards must stand for the same text"
        )
    return _anchored(_with_ids(_rows(sorted(pairs), "matching files"), named=False), tabled=False)


def _matches(patterns: PathLike | Sequence[PathLike]) -> dict[str, tuple[str, ...]]:
    """Each matching file, and the text that each wildcard stands for in it."""
    found: dict[str, tuple[str, ...]] = {}
    for given in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        pattern = Path(os.path.expanduser(given)).as_posix()  # noqa: PTH111 (Path's raises on "~nobody")
        if os.path.lexists(Request.parse(pattern).path):
            found[pattern] = ()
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
        matches = {path + part: match.groups() for path in paths if (match := expression.fullmatch(path))}
        # A broad pattern must not take an earlier run's results for new images.
        matches = {path: key for path, key in matches.items() if not _is_output(Path(path))}
        if not matches:
            raise InputError(f"{given}: no file matches; check the path")
        found |= matches
    return found


def _is_output(path: Path) -> bool:
    if path.name == PREVIEW or path.name.startswith("registered."):
        return has_result(path.parent)
    found = (Manifest.read(path.with_name(name)) for name in ("disc.json", "export.json"))
    return any(each and path.name in each.files for each in found)


def _rows(items: Iterable[Sequence[Any]], called: str) -> list[Row]:
    names = ("moving", "fixed", "id")
    return [
        Row(Path(called), number, dict(zip(names, map(str, reversed(item)), strict=False)))
        for number, item in enumerate(items, 1)
    ]


def _anchored(pairs: list[PairRow], *, tabled: bool) -> list[PairRow]:
    """With paths that hold in any working folder, as a worker's may be."""
    return [PairRow(each.id, replace(each.row, path=each.row.path.absolute()), tabled) for each in pairs]


def _with_ids(rows: Sequence[Row], *, named: bool) -> list[PairRow]:
    if named:
        return _checked([PairRow(row.text("id"), row) for row in rows])
    names = {side: _short_names([row.get(side) for row in rows]) for side in ("fixed", "moving")}
    schemes: list[Callable[[str, str], str]] = [
        lambda fixed, moving: moving or fixed,
        lambda fixed, moving: fixed or moving,
        lambda fixed, moving: f"{fixed}_to_{moving}",
    ]
    for scheme in schemes:
        ids = [_tidied(scheme(*both)) for both in zip(names["fixed"], names["moving"], strict=True)]
        if len(set(map(folder_key, ids))) == len(ids):
            break
    return _checked([PairRow(*both) for both in zip(ids, rows, strict=True)])


def _short_names(paths: Sequence[str]) -> list[str]:
    """Each file's stem, or as much more of its path as tells different files apart."""
    split = [re.split(r"[/\\]", path) for path in paths]
    for depth in range(1, max(map(len, split)) + 1):
        for last in (_stem, str):
            names = ["_".join([*parts[-depth:-1], last(parts[-1])]) for parts in split]
            if len(set(names)) == len(set(paths)):
                return names
    return names


def _stem(name: str) -> str:
    file, mark, part = name.partition("#")
    return file[: len(file) - len(suffix_of(Path(file)))] + mark + part


def _tidied(name: str) -> str:
    name = name.replace("#", "_").encode(errors="replace")[-MAX_ID_BYTES + 1 :].decode(errors="ignore")
    name = _FORBIDDEN.sub("_", name)
    return "_" + name if not name or _RESERVED.fullmatch(name) else name


def folder_key(name: str) -> str:
    """Names with one key are one folder on Windows or macOS."""
    return unicodedata.normalize("NFC", name).casefold()


def _checked(pairs: list[PairRow]) -> list[PairRow]:
    seen: dict[str, PairRow] = {}
    for pair in pairs:
        name = pair.id
        if (
            not name
            or _FORBIDDEN.search(name)
            or _RESERVED.fullmatch(name)
            or len(os.fsencode(name)) > MAX_ID_BYTES
        ):
            raise pair.row.error(
                f"the id {name[:60]!r} cannot name a folder inside the output folder; use a short one "
                "of letters, digits, '-' and '_'"
            )
        if first := seen.get(folder_key(name)):
            raise pair.row.error(
                f"the id {name!r} is also that of row {first.row.line}; give each pair its own"
            )
        seen[folder_key(name)] = pair
    return pairs
