"""What cohort.json keeps of each pair or eye."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec


class Entry(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A pair's row, or an eye's rows.

    Attributes:
        fixed, moving: a pair's cells.
        paths, side, flagged: an eye's cells, and how many have a flag.
        table, files: hashes of where its table and its images lie, which tell it from another of its id.
        state: changes when those files do.
        images: their identities in the last run that reached it, as far as they could be read.
        error: why the last run left it no result.
        left_out: why the last run left each of some images out of an eye.
    """

    id: str
    fixed: str = ""
    moving: str = ""
    paths: list[str] = []
    side: str = ""
    flagged: int = 0
    table: str = ""
    files: str = ""
    state: int = 0
    images: list[str] | None = None
    error: str = ""
    left_out: list[str] = []

    @property
    def noun(self) -> str:
        return "eye" if self.paths else "pair"


def hashed(paths: Sequence[Path], folder: Path) -> str:
    """Of where they lie as seen from `folder`, so that a study may move as a whole."""
    routes = [os.path.relpath(path, folder) if path.anchor == folder.anchor else path for path in paths]
    return hashlib.sha256(b"\0".join(map(os.fsencode, routes))).hexdigest()[:12]
