"""`measure_lesions`: from an eye and an outline for each visit, to areas and growth."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from itk_retina._util.options import checked_choice
from itk_retina._util.types import PathLike
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.anatomy.scale import ScaleSummary, scale_of
from itk_retina.anatomy.scale.given import NumberLike, SpacingLike
from itk_retina.errors import InputError
from itk_retina.eye.eye import Eye
from itk_retina.eye.lesions import folder as lesion_folder
from itk_retina.eye.lesions.given import Drawn, read_lesions
from itk_retina.eye.lesions.growth import LesionGrowth, LesionVisit
from itk_retina.eye.lesions.realign import Realigned, without_lesions
from itk_retina.eye.lesions.ruler import ruler_for
from itk_retina.eye.lesions.visits import FLAGS, Visits
from itk_retina.eye.load import is_eye, load_eye
from itk_retina.io.dates import DATE_ORDERS, DateOrder
from itk_retina.verdict import Status, worst


@dataclass(frozen=True, eq=False)
class MeasuredLesions:
    """The outcome of `measure_lesions`.

    Attributes:
        status: the worst of the visits', and at best "uncertain" if the scale is.
        visits: in order of date, and last those without one.
        scale: where it came from. Without one, its `image` is that in whose pixels the areas are.
        growth, sqrt_growth: the lines through the areas and their square roots; None without two dates.
        notes: in sentences, the scale, the reason for each flag, and what was left out.
        eye: the alignment that was measured on, made without the lesions.
        inputs: the files that the lesions came from, which `save` never replaces.
    """

    status: Status
    visits: tuple[LesionVisit, ...] = field(repr=False)
    scale: ScaleSummary
    growth: LesionGrowth | None
    sqrt_growth: LesionGrowth | None
    notes: tuple[str, ...] = field(repr=False)
    eye: Eye = field(repr=False)
    inputs: tuple[PathLike, ...] = field(default=(), repr=False)

    @property
    def unit(self) -> str:
        """Of lengths, "mm" or "px". Areas are in its square."""
        return "px" if self.scale.origin == "none" else "mm"

    @property
    def areas(self) -> list[float | None]:
        """Those of `visits`."""
        return [each.area for each in self.visits]

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write areas.csv, growth.csv, growth.png and lesions.json, and return their paths.

        Raises:
            InputError: without `overwrite`, if `folder` holds the lesions of another eye, or a file in the
                way is the user's own or has been changed.
        """
        return lesion_folder.save(self, Path(folder), overwrite=overwrite)


def measure_lesions(
    eye: Eye | PathLike,
    lesions: PathLike | Sequence[Any] | Mapping[Any, Any],
    dates: Sequence[Any] | Mapping[Any, Any] | None = None,
    *,
    spacing_mm: SpacingLike | None = None,
    field_angle: NumberLike | None = None,
    axial_length_mm: NumberLike | None = None,
    spacing_of: int | PathLike | None = None,
    date_order: DateOrder | None = None,
    progress: bool | None = None,
) -> MeasuredLesions:
    """Measure a lesion's area at each visit on one scale, and its growth.

    The images are aligned again with the lesions left out of the fit. The given eye stays as it is.

    Areas are in the reference's pixels if nothing gives a scale. A date such as 03/04/2024 is refused unless
    `date_order` or another date shows the order. A year has 365.25 days. A visit without a date has an area,
    but no part in the growth. Two visits on one date both count in the fitted line.

    An empty lesion has the area 0. So has an image with a date on the eye's page and no outline, unless
    another image of that date has one.

    The uncertainty is `error_px` integrated along the margin, as if every point erred outwards by its whole
    radius. It leaves out the errors of the outline and of the scale.

    Args:
        eye: what `align` gave, or its folder.
        lesions: for each image, in a list or by its index or name: a mask (an image file or an array),
            GeoJSON, an ImageJ .roi or RoiSet.zip, or None. Or one file: a table with the columns image,
            lesion and date, or the lesions.geojson of the eye's page.
        dates: likewise for each image, or for each that has a lesion: a date, or text such as "2024-03-25".
            They replace those of a file. Without any, the visits are in the eye's order and have no rates.
        spacing_mm: the size of a pixel of the reference, as one number or as x, y. By default, the eye's.
        field_angle: or else the degrees across the reference's field, such as 45.
        axial_length_mm: the eye's, which corrects the scale for its magnification.
        spacing_of: the image that the spacing or the angle is of; alone, the one whose own scale is right.
        date_order: "dmy" or "mdy", for dates such as 03/04/2024.
        progress: whether to show a bar; by default, only on a terminal.

    Raises:
        InputError: for bad input only. A doubtful measurement has the status "uncertain" or "failed".
    """
    eye = as_eye(eye)
    order = None if date_order is None else checked_choice(date_order, "date_order", DATE_ORDERS)
    before = scale_of(
        AlignedImages.of_eye(eye),
        spacing_mm=spacing_mm,
        field_angle=field_angle,
        axial_length_mm=axial_length_mm,
        spacing_of=spacing_of,
    )
    given, files = read_lesions(eye, lesions, dates, order)
    # On the page, an image of another modality may have its visit's date and no outline.
    outlined = {each.date for each in given if not each.blank}
    drawn = [each for each in given if not each.blank or (each.date and each.date not in outlined)]
    if not outlined:
        raise InputError(f"{files[0] if files else 'lesions'}: has no outline; draw one or more on the page")
    scaled = [before.image] if before else []
    fit = without_lesions(eye, {each.image: each.region for each in drawn}, scaled, progress)
    placed = {each.image: each.region for each in drawn if each.image in fit.eye.placed}
    scale, ruler, to_plane = ruler_for(fit.eye, placed, before)
    measuring = Visits(fit, drawn, ruler, to_plane)
    visits = measuring.measured()
    series = [each for each in visits if each.image in measuring.series]
    growth, sqrt_growth = (LesionGrowth.through(series, root=root) for root in (False, True))
    status = worst([*(each.status for each in visits), scale.status or "ok"])
    notes = scale.words, *_notes(fit, drawn, visits)
    return MeasuredLesions(status, tuple(visits), scale, growth, sqrt_growth, notes, fit.eye, tuple(files))


def as_eye(given: Eye | PathLike) -> Eye:
    if isinstance(given, Eye):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"eye: expected what `align` gives, or its folder, got a {type(given).__name__}")
    if not is_eye(Path(given)):
        raise InputError(f"{given}: holds no eye.json; give the folder that `itk-retina align` wrote")
    return load_eye(given)


def _notes(fit: Realigned, drawn: Sequence[Drawn], visits: Sequence[LesionVisit]) -> Iterator[str]:
    if fit.extent == "margins":
        yield "Too little retina lies around the lesions, so only their margins are left out of the fit."
    if fit.extent == "nothing":
        yield "Too little retina lies around the lesions, so they stay in the fit, which may hide growth."
    dates = Counter(each.date for each in visits)
    if set(dates) == {None}:
        yield "There are no dates, so the visits are taken in the eye's order and have no growth a year."
    elif max(count for date, count in dates.items() if date) > 1:
        yield "Visits of one date each count in the fitted line, and have no rate between them."
    nested = {each.image for each in drawn if each.nested}
    for visit in visits:
        remarks = [FLAGS[flag] for flag in visit.flags]
        if visit.status == "failed":
            remarks = ["it has no place in the eye, so it is not measured"]
        elif visit.date is None and len(dates) > 1:
            remarks.append("it has no date, so it is left out of the changes and the growth")
        if visit.area == 0 and {"vanished", "undrawn"}.isdisjoint(visit.flags):
            remarks.append("its lesion is empty, and counts as an area of 0")
        if visit.status == "ok" and visit.uncertainty is None:
            remarks.append("its lesion lies beyond the scale's image, so its area's error is unknown")
        if visit.image in nested:
            remarks.append("an outline within another adds nothing; to make it a hole, subtract it")
        name = AlignedImages.of_eye(fit.eye).name(visit.image)
        yield from (f"I{name[1:]}: {remark}." for remark in remarks)
