"""`etdrs`: the means of maps in the nine sectors about the fovea."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from itk_retina._util.threads import small_arrays
from itk_retina._util.types import PathLike
from itk_retina.anatomy.grids.sectors import DIAMETERS_MM, Wedge, checked_diameters, sectors_of
from itk_retina.anatomy.scale import ScaleSummary
from itk_retina.eye.grids import etdrs_folder
from itk_retina.eye.grids.basis import Basis
from itk_retina.eye.grids.frame import FovealFrame
from itk_retina.eye.grids.maps import LEAST_COVERAGE, MICROMETRES, ValueMap, mean_and_coverage
from itk_retina.eye.grids.request import GridOptions, GridRequest
from itk_retina.images.image import ImageLike, Laterality
from itk_retina.verdict import Status, worst

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye
    from itk_retina.result import Result

# A 20 degree scan is a little narrower than the grid, and leaves a twentieth of an outer sector out.
FULL_COVERAGE = 0.9
# The fewest and the most samples along a sector's outer radius. Between them, a pixel gets two each way.
SAMPLES = (100, 600)


@dataclass(frozen=True)
class EtdrsSector:
    """One sector of one map.

    Attributes:
        status: that of the grid's place; at best "uncertain" below 90% coverage, and "failed" below half.
        mean: by area on the retina, over the part that has values. NaN if "failed".
        coverage: that part's fraction of the sector.
        area_mm2: of the whole sector.
        volume_mm3: under a Heidelberg file's thickness, over that part alone; else NaN.
    """

    status: Status
    mean: float
    coverage: float
    area_mm2: float
    volume_mm3: float


@dataclass(frozen=True)
class EtdrsMap:
    """The grid on one map.

    Attributes:
        name, image: the map's name, and the index of the image that it lies on.
        status: that of its sectors if they agree, and else "uncertain".
        unit: "um" for a Heidelberg file's thickness; else None, for the map's own.
        fovea: the grid's centre in that image's pixels; None if the image has no place on the others.
        sectors: by name: "central", "inner_superior", "inner_nasal" and so on, to "outer_temporal".
        whole: all nine together.
    """

    name: str
    image: int
    status: Status
    unit: str | None
    fovea: tuple[float, float] | None
    sectors: dict[str, EtdrsSector] = field(repr=False, hash=False)
    whole: EtdrsSector = field(repr=False)

    @property
    def means(self) -> dict[str, float]:
        return {name: each.mean for name, each in self.sectors.items()}


@dataclass(frozen=True, eq=False)
class EtdrsGrid:
    """The outcome of `etdrs`.

    Attributes:
        status: the worst of its `maps`, of which it has one for each that was given.
        side, scale: which eye it is, and where the millimetres came from.
        diameters_mm: of the three circles.
        notes: in sentences, the scale, what was done to each map, and every doubt.
        basis: what `save` draws from.
    """

    status: Status
    maps: tuple[EtdrsMap, ...]
    side: Laterality
    scale: ScaleSummary = field(repr=False)
    diameters_mm: tuple[float, ...]
    notes: tuple[str, ...] = field(repr=False)
    basis: Basis = field(repr=False)

    @property
    def means(self) -> dict[str, float]:
        """Those of its only map."""
        if len(self.maps) > 1:
            raise AttributeError(
                f"there are {len(self.maps)} maps; take the means of one, as in .maps[0].means"
            )
        return self.maps[0].means

    def save(self, folder: PathLike, *, figure: bool = True, overwrite: bool = False) -> list[Path]:
        """Write etdrs.csv, etdrs.json and with `figure` etdrs.png, and return their paths.

        Raises:
            InputError: without `overwrite`, if `folder` holds the grid of other images, or a file in the way
                is the user's own or has been changed.
        """
        return etdrs_folder.save(self, Path(folder), figure=figure, overwrite=overwrite)


@small_arrays()
def etdrs(
    images: "Result | Eye | ImageLike",
    maps: Any = None,
    *,
    diameters_mm: Sequence[float] = DIAMETERS_MM,
    **options: Unpack[GridOptions],
) -> EtdrsGrid:
    """The mean of each map in the nine ETDRS sectors. One grid lies on the same retina in all of them.

    Maps are never warped, and a mean is weighted by area on the retina. A mask gives the fraction that it
    marks, unless JPEG has blurred it. A map in colour needs `channel`, since a colour scale is not a
    measurement.

    NaN, infinity, the largest float and transparent pixels are no values. In a map without NaN, neither is
    what lies outside the field of view, nor a constant padding around the scanned part. A note says so, and
    `missing=nan` keeps that padding.

    The grid is "uncertain" if the disc lies at an unusual distance or angle from the fovea, which is a sign
    of a wrong scale or a rotated image.

    Args:
        images: one image, a result or an eye, or the folder of either.
        maps: one, a list, or a dict by image. Each is a file or an array on an image's pixels, an array of
            B-scans by A-scans, an image's index or name, or "thickness" or "thickness-ilm-rnfl" for every
            Heidelberg scan. By default it is "thickness", or without a scan the images themselves.
        diameters_mm: of the three circles.
        on: the image that the maps lie on, or one for each, where their size does not show it.
        rows: "bscans" or "image", for a map that has the size of both a scan's A-scans and its image.
        fovea, fovea_on: the centre as x, y if it is not to be found, and its image (default: the reference).
        side: "left" or "right", where neither the files nor the images show it.
        upright: the image whose top is superior. By default the grid is level with the first map's rows.
        tilt: degrees by which to raise the grid's nasal end, or "disc" to point that at the disc.
        channel: "red", "green" or "blue", of a map in colour. Of an image itself the default is green.
        missing: the number that stands for no value, besides NaN.
        spacing_mm, field_angle, axial_length_mm, spacing_of: the scale, as for `measure_length`.

    Raises:
        InputError: for bad input, and if the scale, the fovea or the side is neither known nor given.

    Examples:
        >>> import numpy as np, itk_retina
        >>> lesion = np.zeros((1411, 1411), bool)
        >>> lesion[:, :700] = True
        >>> grid = itk_retina.etdrs("fundus.jpg", lesion, fovea=(699.5, 700), side="left", field_angle=45)
        >>> [round(grid.means[name], 2) for name in ("inner_nasal", "central", "inner_temporal")]
        [1.0, 0.5, 0.0]
    """
    diameters, request = checked_diameters(diameters_mm), GridRequest(images, options)
    aligned, scale, given = request.images, request.scale(), request.maps(maps, strict=True)
    frame = request.frame(scale, given, given.images, diameters[-1] / 2)
    is_told = options.get("upright") is not None or any(
        each.given_anatomy.upright for each in aligned.sources
    )
    if not is_told and (placed := [each for each in given.images if each in aligned.placed]):
        frame = frame.level_with(placed[0])
    basis = Basis(frame.tilted(request.tilt, disc_angle=0), given.maps, given.files)
    notes = [*basis.notes(given.images), *given.notes]
    found = tuple(_measured(basis.frame, each, sectors_of(diameters), notes) for each in given.maps)
    status = worst(each.status for each in found)
    return EtdrsGrid(status, found, frame.side, basis.scale, diameters, tuple(dict.fromkeys(notes)), basis)


def _measured(frame: FovealFrame, given: ValueMap, wedges: Mapping[str, Wedge], notes: list[str]) -> EtdrsMap:
    """It adds to the `notes`."""
    status, fovea = frame.status_on(given.image), None
    areas = np.array([frame.area_mm2(each) for each in wedges.values()])
    means, coverages = np.zeros((2, len(wedges)))
    if status != "failed":
        means, coverages = np.transpose([*_sampled(frame, given, [*wedges.values()], notes)])
        x, y = frame.pixels_on(given.image, np.zeros((1, 2)))[0].tolist()
        fovea = x, y

    def sector(mean: float, coverage: float, area: float) -> EtdrsSector:
        if coverage < LEAST_COVERAGE:
            return EtdrsSector("failed", np.nan, coverage, area, np.nan)
        volume = mean / 1000 * coverage * area if given.unit == MICROMETRES else np.nan
        own = worst([status, "ok" if coverage >= FULL_COVERAGE else "uncertain"])
        return EtdrsSector(own, mean, coverage, area, volume)

    sectors = dict(zip(wedges, map(sector, means.tolist(), coverages.tolist(), areas.tolist()), strict=True))
    mean, _ = mean_and_coverage(means, areas * coverages + np.finfo(float).tiny)
    whole = sector(float(mean), round(float(np.average(coverages, weights=areas)), 6), float(areas.sum()))
    if fovea and (cut := int((coverages < FULL_COVERAGE).sum())):
        notes.append(f"In {cut} of the sectors, {given.name} has values over less than {FULL_COVERAGE:.0%}.")
    first, *others = {each.status for each in sectors.values()}
    return EtdrsMap(
        given.name, given.image, "uncertain" if others else first, given.unit, fovea, sectors, whole
    )


def _sampled(
    frame: FovealFrame, given: ValueMap, wedges: Sequence[Wedge], notes: list[str]
) -> Iterator[tuple[Any, Any]]:
    values = given.values()
    notes += values.notes
    to_pixels = frame.tabulated(given.image, wedges[-1].outer)
    half_pixel = values.finest_mm(frame.steps_on(given.image)) / 2
    for wedge in wedges:
        places, areas = wedge.cells(wedge.outer / np.clip(wedge.outer / half_pixel, *SAMPLES))
        yield mean_and_coverage(values.at(to_pixels(places)), areas * frame.true_areas(places))
