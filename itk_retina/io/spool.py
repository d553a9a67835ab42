"""Many images from memory, kept in a nameless temporary file so that memory does not grow with them."""

import tempfile
import threading
import weakref
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from itk_retina.errors import InputError
from itk_retina.images.image import Image


class Spool:
    """Its file goes when the last of its images does."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.file: Any = None

    def put(self, image: Image) -> "Spooled":
        try:
            with self.lock:
                if self.file is None:
                    self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it outlives this call)
                    weakref.finalize(self, self.file.close)
                start = self.file.seek(0, 2)
                np.ascontiguousarray(image.pixels).tofile(self.file)
        except OSError as error:
            raise InputError(
                "images: the temporary folder has no room for these frames; give them as files, or set TMPDIR"
            ) from error
        shape_only = np.broadcast_to(np.zeros((), image.pixels.dtype), image.pixels.shape)
        return Spooled(self, start, replace(image, pixels=shape_only))


@dataclass(frozen=True, eq=False)
class Spooled:
    """Call it for the image. `blank` is that with zeros for pixels, which take no memory."""

    spool: Spool
    start: int
    blank: Image

    def __call__(self) -> Image:
        like = self.blank.pixels
        with self.spool.lock:
            self.spool.file.seek(self.start)
            return replace(
                self.blank, pixels=np.fromfile(self.spool.file, like.dtype, like.size).reshape(like.shape)
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot open the file, so it gets the pixels."""
        return partial, (replace, self())
