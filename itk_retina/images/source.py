"""What a result remembers of each image: its geometry, and its pixels or the way back to them."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Eye, Image
from itk_retina.images.read import read_image


@dataclass(frozen=True, eq=False)
class Source:
    """A registered image. After `load` its file is read on first use, and must match `checksum`."""

    geometry: Geometry
    eye: Eye | None = None
    path: Path | None = None
    part: str | None = None
    checksum: str | None = None
    held: Image | None = field(default=None, repr=False)

    @classmethod
    def of(cls, image: Image) -> Self:
        return cls(image.geometry, image.eye, image.source and image.source.resolve(), image.part, held=image)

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
