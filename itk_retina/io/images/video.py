"""Video files, by OpenCV's FFmpeg.

FFmpeg follows playlists and addresses. So it is given an open file and never a name, and only one that starts
as a container of frames does.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.io.images.pictures import from_pages
from itk_retina.io.images.request import MAX_PLANES, Request, no_warnings
from itk_retina.io.images.shot import Shot

_AVI, _MATROSKA = rb"RIFF.{4}AVI ", rb"\x1a\x45\xdf\xa3"
_QUICKTIME = rb"\0.{3}(ftyp(?!hei|avi|mif|crx)|moov|mdat|wide|free)"
# Those, ASF (WMV), and MPEG's program stream.
SIGNATURE = b"|".join([_AVI, _QUICKTIME, _MATROSKA, rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11", rb"\0\0\x01\xba"])
# Decoding this many frames costs about as much as seeking past them.
_SEEK_BEYOND = 32
# A codec leaves the channels of a grey video this many levels apart at most. Every so many frames are asked.
_GREY_LEVELS, _GREY_STEP = 3, 16


def read_video(request: Request) -> Image:
    with closing(_Video(request)) as video:
        return from_pages(request, [video.size] * len(video.stamps), video.frame)


def video_shots(request: Request) -> list[Shot]:
    video = _Video(request)

    def read(index: int) -> Image:
        return Image.from_array(video.frame(index))

    return [Shot(str(index + 1), partial(read, index), time) for index, time in enumerate(video.times())]


class _Video:
    """Headers misstate the number of frames, so all are decoded once. The last one closes the file."""

    def __init__(self, request: Request) -> None:
        self._request, self._next = request, 0
        self._open: tuple[Any, BinaryIO] | None = None
        self.stamps: list[float] = []
        self._is_grey = True
        with self._decoding(), closing(self):
            if not _is_whole(request):
                raise request.damaged("video")
            capture = self._capture()
            self._rate = capture.get(cv2.CAP_PROP_FPS)
            self.size = (
                int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
                int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
            )
            if capture.isOpened():
                request.check_size(self.size, 3)
            while capture.grab():
                if self._is_grey and not len(self.stamps) % _GREY_STEP:
                    self._is_grey = np.ptp(capture.retrieve()[1][::4, ::4], axis=2).max() <= _GREY_LEVELS
                self.stamps.append(capture.get(cv2.CAP_PROP_POS_MSEC))
                if len(self.stamps) > MAX_PLANES:
                    raise request.error(f"is past the limit of {MAX_PLANES:,} frames; cut out those you need")
        if not self.stamps:
            raise request.error("has no frames that can be decoded; export it as AVI, MP4 or a TIFF stack")
        self._is_timed = bool((np.diff(self.stamps) > 0).all())

    def times(self) -> list[float | None]:
        if self._is_timed:
            return [(stamp - self.stamps[0]) / 1000 for stamp in self.stamps]
        return [index / self._rate if self._rate > 0 else None for index in range(len(self.stamps))]

    def frame(self, index: int) -> Array:
        with self._decoding():
            if not self._sought(index):
                if index < self._next:
                    self.close()
                for _ in range(index + 1 - self._next):
                    self._capture().grab()
            pixels, self._next = self._capture().retrieve()[1], index + 1
            if self._next == len(self.stamps):
                self.close()
            return cv2.extractChannel(pixels, 1) if self._is_grey else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)

    def close(self) -> None:
        if self._open:
            self._open[0].release()
            self._open[1].close()
        self._open, self._next = None, 0

    __del__ = close

    def _sought(self, index: int) -> bool:
        """Jump to a distant frame. A seek may miss, which its time stamp shows."""
        if not self._is_timed or 0 <= index - self._next <= _SEEK_BEYOND:
            return False
        capture = self._capture()
        capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        if capture.grab() and capture.get(cv2.CAP_PROP_POS_MSEC) == self.stamps[index]:
            return True
        self.close()
        return False

    def _capture(self) -> Any:
        if self._open is None:
            file: Any = self._request.path.open("rb")
            self._open = cv2.VideoCapture(), file
            self._open[0].open(file, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        return self._open[0]

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        with self._request.decoding("video"), no_warnings(), _silence():
            yield


@contextmanager
def _silence() -> Iterator[None]:
    """FFmpeg writes to the error stream itself, and its level cannot be set once anyone has used it."""
    with ExitStack() as stack:
        with suppress(OSError):  # there is no such stream
            stack.callback(os.close, kept := os.dup(2))
            stack.callback(os.dup2, kept, 2)
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        yield


def _is_whole(request: Request) -> bool:
    """Whether it is as long as its container says. FFmpeg reads up to a cut without an error."""
    length, end = request.path.stat().st_size, 0
    with request.path.open("rb") as file:
        head = file.read(128)
        if re.match(_MATROSKA, head) and (segment := re.search(rb"\x18\x53\x80\x67\x01(\0.{6})", head, re.S)):
            return segment.end() + int.from_bytes(segment[1], "big") <= length
        is_avi = re.match(_AVI, head, re.S)
        while (is_avi or re.match(_QUICKTIME, head, re.S)) and end + 16 <= length:
            file.seek(end)
            box = file.read(16)
            size, kind, long = struct.unpack(">I4sQ", box)
            if is_avi:
                size = (int.from_bytes(kind, "little") + 8) * box.startswith(b"RIFF")
            elif not kind.isalnum():
                break
            if not size:
                break
            end += max(long, 16) if size == 1 else size
    return end <= length
