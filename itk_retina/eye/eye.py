"""The outcome of `align`: a verdict for each image, a result for any two, and pictures of them all."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from itk_retina._util.types import Array, PathLike
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.anatomy.correction import corrected
from itk_retina.anatomy.landmarks import Landmarks, landmarks_of
from itk_retina.anatomy.scale import EyeScale, ScaleSummary, scale_of
from itk_retina.anatomy.scale.given import NumberLike, ScaleRequest, SpacingLike
from itk_retina.errors import InputError
from itk_retina.eye import folder as eye_folder
from itk_retina.eye.between import between
from itk_retina.eye.export import export
from itk_retina.eye.given import Images, Masks
from itk_retina.eye.graph import Graph
from itk_retina.eye.montage.compose import montage_of
from itk_retina.eye.parts import Link, Placement
from itk_retina.eye.report.notebook import eye_review, eye_summary_html
from itk_retina.eye.scaling import check_named, scaled, with_sources
from itk_retina.eye.series.motion import FrameMotion, motion_of
from itk_retina.eye.series.stack import mean_of, stack_of
from itk_retina.report.notebook import Embedded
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

    @property
    def scale(self) -> EyeScale | None:
        """Its one true scale, from its images' files or as given."""
        return scale_of(AlignedImages.of_eye(self))

    @property
    def scale_summary(self) -> ScaleSummary:
        """Where `scale` came from, as eye.json gives it."""
        return ScaleSummary.of(self.scale)

    def with_scale(
        self,
        *,
        spacing_mm: SpacingLike | None = None,
        field_angle: NumberLike | None = None,
        axial_length_mm: NumberLike | None = None,
        spacing_of: int | PathLike | None = None,
    ) -> "Eye":
        """The same eye, with these values as `align` takes them. A size is by default the reference's."""
        size = ScaleRequest.of(spacing_mm, field_angle, axial_length_mm)
        check_named(size, spacing_of)
        return scaled(self, size, spacing_of, self.reference)

    @cached_property
    def anatomy(self) -> Landmarks:
        """Its one fovea, disc centre and side, from its images or as corrected."""
        return landmarks_of(AlignedImages.of_eye(self))

    def with_fovea(
        self,
        fovea: ArrayLike | None = None,
        *,
        on: int | PathLike | None = None,
        side: str | None = None,
        upright: int | PathLike | None = None,
    ) -> "Eye":
        """With a corrected fovea (a pixel `on` an image), side or way up, which `save` keeps."""
        return with_sources(self, corrected(AlignedImages.of_eye(self), fovea, on, side, upright))

    def between(self, fixed: int, moving: int) -> Result:
        """The result for two of the images, as `register` gives one. Every loop of such results closes.

        It has the status of the two images' own link, if they have one and the joint map agrees with it.
        Otherwise it is "ok" if "ok" links through other images span half of their overlap, or if they lie
        further apart than such links can drift. If not, it is "uncertain". `error_px` is infinite where no
        link reaches.
        """
        return between(self, self._graph, self._index(fixed), self._index(moving))

    def stack(self) -> Array:
        """The images of `placed` on the reference's grid, as (images, y, x[, 3]) and in its pixel type."""
        return stack_of(self)

    def mean(self, dtype: DTypeLike | None = None) -> Array:
        """Each pixel's mean over the frames of `stack`, and its "ok" stills, that show retina there."""
        return mean_of(self, dtype)

    def motion(self) -> list[FrameMotion]:
        """For every image, where it lies on the reference."""
        return motion_of(self)

    def montage(
        self, *, size: int | None = None, scale: float | None = None, images: Iterable[int] | None = None
    ) -> Array:
        """The union of the fields, evenly lit. `montage_of` also says where each pixel is from.

        Args:
            size: the most pixels that the longer side may have.
            scale: how many pixels span one of the reference's. By default, as many as in the finest image.
            images: the indices of those that may go in. The first leads, as by default the reference does.
        """
        return montage_of(self, size=size, scale=scale, images=images).pixels

    def add(
        self,
        images: Images,
        *,
        masks: Masks = None,
        exclude: Masks = None,
        track: bool = True,
        progress: bool | None = None,
    ) -> "Eye":
        """The eye with further images, such as a new visit's, after its own. Those that are placed stay put.

        Images that failed are tried again, unless they are frames. Earlier masks are kept. The arguments are
        those of `align`.
        """
        from itk_retina.eye.align import extended

        return extended(self, images, masks=masks, exclude=exclude, track=track, progress=progress)

    def save(
        self, folder: PathLike, *, report: bool = True, overwrite: bool = False, progress: bool | None = None
    ) -> list[Path]:
        """Write eye.json, images.csv, the montage and report.html, and return their paths.

        A series also gets its mean, stack and motion. An earlier eye of these images, or of some of them, is
        replaced. `progress` is as for `align`.

        Raises:
            InputError: without `overwrite`, if `folder` holds an eye of other images, or a file in the way is
                the user's own or has been changed.
        """
        return eye_folder.save(self, Path(folder), report=report, overwrite=overwrite, progress=progress)

    def export(
        self, folder: PathLike, *, to: Literal["slicer"] = "slicer", overwrite: bool = False
    ) -> list[Path]:
        """Write one scene for 3D Slicer, with each placed image under its transform, and return the paths."""
        return export(self, Path(folder), to, overwrite=overwrite)

    def review(self) -> Embedded:
        """The whole of report.html, to be shown as a notebook cell's output."""
        return eye_review(self)

    def _repr_html_(self) -> str:
        return eye_summary_html(self)

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.links)

    def _index(self, given: int) -> int:
        if not isinstance(given, int | np.integer) or not -len(self) <= given < len(self):
            raise InputError(f"expected the index of an image, from 0 to {len(self) - 1}, got {given!r}")
        return int(given) % len(self)
