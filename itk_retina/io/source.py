"""What a result remembers of each image: its geometry, and its pixels or the way back to them."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Eye, Image
from itk_retina.io.images.read import read_image


@dataclass(frozen=True, eq=False)
class Source:
    """One of a result's two images. After `load` its file is read on first use, as `image`.

    Attributes:
        geometry, eye: as of an `Image`.
        path, part: its file, if it has one, and the choice among that file's images.
        checksum: the SHA-256 that the file had when the result was saved, and must still have.
        retinal: whether the method took it for a retinal image, of which only the field of view counts.
        held: the image itself, for as long as the result has not been through a file.
    """

    geometry: Geometry
    eye: Eye | None = None
    path: Path | None = None
    part: str | None = None
    checksum: str | None = None
    retinal: bool = False
    held: Image | None = field(default=None, repr=False)

    @classmethod
    def of(cls, image: Image, *, retinal: bool = False) -> Self:
        path = image.source and image.source.resolve()
        return cls(image.geometry, image.eye, path, image.part, retinal=retinal, held=image)

    @property
    def name(self) -> str | None:
        """The file's name without its folders, and with its part: all that a page may say of it."""
        return self.path and self.path.name + (f"#{self.part}" if self.part else "")

    @cached_property
    def identity(self) -> str:
        """Sixteen hexadecimal digits that stand for this image, wherever it lies and under any name."""
        contents = self.checksum or (self.path and checksum_of(self.path))
        contents = contents or hashlib.sha256(np.ascontiguousarray(self.image.pixels).data).hexdigest()
        return hashlib.sha256(f"{contents}#{self.part or ''}".encode()).hexdigest()[:16]

    def is_same_image(self, other: "Source") -> bool:
        """By their checksums if those agree, so that loaded results need no file; else by their pixels."""
        if self.geometry.size != other.geometry.size:
            return False
        if self.checksum and (self.checksum, self.part) == (other.checksum, other.part):
            return True
        return np.array_equal(self.image.pixels, other.image.pixels, equal_nan=True)

    @cached_property
    def image(self) -> Image:
        if self.held is not None:
            return self.held
        assert self.path is not None
        image = read_image(self.path, self.part)
        if image.geometry.size != self.geometry.size or self.checksum not in (None, checksum_of(self.path)):
            raise InputError(f"{self.path}: has changed since it was registered; register it again")
        # A copy kept as a picture has lost these.
        return replace(image, geometry=self.geometry, eye=self.eye)


def checksum_of(path: Path) -> str:
    """The SHA-256 of a file, or of the files in a DICOM folder."""
    digest = hashlib.sha256()
    for each in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
        with each.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
