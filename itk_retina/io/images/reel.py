"""A file of many frames, which is parsed and hashed once however many of them are read."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from itk_retina.images.image import Image
from itk_retina.io.images.files import checksum_of, files_of, state_of
from itk_retina.io.images.read import read_request, shots_of
from itk_retina.io.images.request import Request
from itk_retina.io.images.shot import Shot

_IN_USE: WeakValueDictionary[Path, "Reel"] = WeakValueDictionary()


class Reel:
    """`reel_of` gives one. It starts afresh once its file has changed. Several threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        self._forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return reel_of, (self.path,)

    def shots(self, named: Path) -> list[Shot]:
        """As the file is now. Errors name it so."""
        with self._lock:
            if state_of(self.path) != self._states.get(self.path):
                self._forget()
            return [*self._parsed(named).values()]

    def read(self, part: str | None) -> Image:
        with self._lock:
            self._check(part)
            if shot := self._parsed(self.path).get(part):
                return replace(shot.read(), source=self.path, part=part)
        return read_request(Request(self.path, part))

    def checksum(self, part: str | None) -> str:
        with self._lock:
            self._check(part)
            self._checksum: str | None = self._checksum or checksum_of(files_of(self.path))
            return self._checksum

    def _parsed(self, named: Path) -> dict[str | None, Shot]:
        if self._shots is None:
            self._shots: dict[str | None, Shot] | None = {
                each.part: each for each in shots_of(Request(self.path, named=named))
            }
            self._states |= {
                file: state_of(file) for file in {each.file for each in self._shots.values()} if file
            }
        return self._shots

    def _check(self, part: str | None) -> None:
        """Of a folder only the part's own file is asked, or each frame would cost a walk through all."""
        shot = (self._shots or {}).get(part)
        file = (shot and shot.file) or self.path
        if state_of(file) != self._states.get(file):
            self._forget()

    def _forget(self) -> None:
        self._states = {self.path: state_of(self.path)}
        self._shots, self._checksum = None, None


def reel_of(path: Path) -> Reel:
    """The one that all sources of this file share."""
    path = path.absolute()
    return _IN_USE.get(path) or _IN_USE.setdefault(path, Reel(path))
