"""The outcome of `align`: a verdict for each image, a result for any two, and pictures of them all."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from itk_retina._util.types import Array, PathLike
from itk_retina.errors import InputError
from itk_retina.eye import folder as eye_folder
from itk_retina.eye.between import between
from itk_retina.eye.export import export
from itk_retina.eye.montage.compose import montage_of
from itk_retina.eye.parts import Link, Placement
from itk_retina.images.image import ImageLike
from itk_retina.result import Result
from itk_retina.verdict import Status, worst


@dataclass(frozen=True, eq=False)
class Eye:
    """The images of one eye, aligned. `align` and `load` give one. Images count from 0, in the order given.

    Attributes:
        placements: for each image, where it lies and whether to trust that.
        reference: the image whose grid `stack` and `mean` have.
        links: the pairs that matched.
        seconds: how long it took.
    """

    placements: tuple[Placement, ...] = field(repr=False)
    reference: int
    links: tuple[Link, ...] = field(repr=False)
    seconds: float = field(default=0.0, repr=False)

    def __len__(self) -> int:
        return len(self.placements)

    @property
    def statuses(self) -> list[Status]:
        """For each image, "ok", "uncertain" or "failed"."""
        return [each.verdict.status for each in self.placements]

    @property
    def status(self) -> Status:
        """The worst of `statuses`."""
        return worst(self.statuses)

    @property
    def reasons(self) -> list[str]:
        """Why each image has its status."""
        return [each.verdict.reason for each in self.placements]

    @property
    def placed(self) -> list[int]:
        """The images that did not fail, which are those in `stack`, `mean` and `montage`."""
        return [index for index, status in enumerate(self.statuses) if status != "failed"]

    def between(self, fixed: int, moving: int) -> Result:
        """The result for two of the images, as `register` gives one. Every loop of such results closes."""
        return between(self, self._index(fixed), self._index(moving))

    def montage(self) -> Array:
        """The union of the fields."""
        return montage_of(self).pixels

    def add(
        self,
        images: Sequence[ImageLike],
        *,
        masks: Sequence[ImageLike | None] | None = None,
        exclude: Sequence[ImageLike | None] | None = None,
        progress: bool | None = None,
    ) -> "Eye":
        """The eye with further images, such as a new visit's, after its own. Those that are placed stay put.

        The arguments are those of `align`.
        """
        from itk_retina.eye.align import extended

        return extended(self, images, masks=masks, exclude=exclude, progress=progress)

    def save(self, folder: PathLike, *, report: bool = True, overwrite: bool = False) -> list[Path]:
        """Write eye.json, images.csv, the montage and report.html, and return their paths.

        An earlier eye of these images, or of some of them, is replaced.

        Raises:
            InputError: without `overwrite`, if `folder` holds an eye of other images, or a file in the way is
                the user's own or has been changed.
        """
        return eye_folder.save(self, Path(folder), report=report, overwrite=overwrite)

    def export(
        self, folder: PathLike, *, to: Literal["slicer"] = "slicer", overwrite: bool = False
    ) -> list[Path]:
        """Write one scene for 3D Slicer, with each placed image under its transform, and return the paths."""
        return export(self, Path(folder), to, overwrite=overwrite)

    def _index(self, given: int) -> int:
        if not isinstance(given, int | np.integer) or not -len(self) <= given < len(self):
            raise InputError(f"expected the index of an image, from 0 to {len(self) - 1}, got {given!r}")
        return int(given) % len(self)
