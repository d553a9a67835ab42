"""`visual_field`: the points of a perimetry on each image of an eye, and the maps' values there."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from itk_retina._util.threads import small_arrays
from itk_retina._util.types import Array, Mask, PathLike, Points
from itk_retina.anatomy.correction import given_pixel
from itk_retina.anatomy.grids.sectors import Wedge
from itk_retina.anatomy.grids.stimuli import Coordinates, Stimuli, read_stimuli
from itk_retina.anatomy.grids.visual_field import at_ganglion_cells, from_fovea, on_retina, stimulus_diameter
from itk_retina.anatomy.scale import ScaleSummary
from itk_retina.errors import InputError
from itk_retina.eye.grids import perimetry_folder
from itk_retina.eye.grids.basis import Basis
from itk_retina.eye.grids.blind_spot import BY_DISC, blind_spot_doubt, disc_scale
from itk_retina.eye.grids.frame import USUAL_DISC_ANGLE, FovealFrame, NoScale
from itk_retina.eye.grids.maps import LEAST_COVERAGE, ValueMap, mean_and_coverage
from itk_retina.eye.grids.request import GridOptions, GridRequest
from itk_retina.images.image import ImageLike, Laterality
from itk_retina.verdict import Status, worst

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye
    from itk_retina.result import Result

# Samples along a stimulus's radius: a Goldmann III then gets one every 4 micrometres.
SAMPLES = 16
# So many stimuli are sampled at once, which bounds the memory.
_CHUNK = 256


@dataclass(frozen=True, eq=False)
class FieldImage:
    """The points on one image.

    Attributes:
        image, name: its index, and its file's name.
        status: of their places, from the alignment, the fovea, the side and the scale.
        pixels: as (N, 2), also beyond the image's edge. NaN if "failed".
        inside: which of them lie within its frame.
        outlines: the matrix for each point that takes the unit circle to the stimulus's edge about it.
    """

    image: int
    name: str | None
    status: Status
    pixels: Points = field(repr=False)
    inside: Mask = field(repr=False)
    outlines: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class FieldMap:
    """One map at the points.

    Attributes:
        name, image, unit: as of an `EtdrsMap`.
        values: the mean under each stimulus. NaN if the map has values under less than half of it.
        coverage: that fraction.
    """

    name: str
    image: int
    unit: str | None
    values: Array = field(repr=False)
    coverage: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class VisualField:
    """The outcome of `visual_field`. Its arrays have a row for each point, in the order given.

    Attributes:
        status: the worst of its `images`, and at best "uncertain" if the usual blind spot misses the disc,
            or none of its `maps` has any value.
        side, scale: which eye it is, and where the millimetres came from.
        degrees: the points on this eye's chart of the field, with x to the right and y up.
        places_mm: where they are read: along the retina from the fovea, nasal and inferior.
        fixation_mm: the place of fixation, likewise.
        stimulus_degrees: the diameter over which a value is averaged.
        eye_model: in words, how degrees became millimetres, with the source.
        notes: in sentences, the scale, what was done to each map, and every doubt.
        stimuli, basis: what `save` draws from.
    """

    status: Status
    images: tuple[FieldImage, ...]
    maps: tuple[FieldMap, ...]
    side: Laterality
    scale: ScaleSummary = field(repr=False)
    degrees: Points = field(repr=False)
    places_mm: Points = field(repr=False)
    fixation_mm: Points = field(repr=False)
    stimulus_degrees: float = field(repr=False)
    eye_model: str = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    stimuli: Stimuli = field(repr=False)
    basis: Basis = field(repr=False)

    def save(self, folder: PathLike, *, figure: bool = True, overwrite: bool = False) -> list[Path]:
        """Write visual_field.csv, .png and .json, and return their paths, as `EtdrsGrid.save` does."""
        return perimetry_folder.save(self, Path(folder), figure=figure, overwrite=overwrite)


@small_arrays()
def visual_field(
    images: "Result | Eye | ImageLike",
    points: Any,
    maps: Any = None,
    *,
    coordinates: Coordinates | None = None,
    stimulus: str | float = "III",
    ganglion_cells: bool = False,
    scale_by_disc: bool = False,
    fixation: Any = None,
    fixation_on: int | PathLike | None = None,
    **options: Unpack[GridOptions],
) -> VisualField:
    """Place the points of a perimetry on each image, and read the maps there.

    The arguments that are not described here are those of `etdrs`.

    A pattern is numbered row by row from the top, from nasal to temporal, so the 35th point of a 24-2 is in
    the blind spot of either eye. In place of `coordinates`, a table's columns may be called `field_x`,
    `retina_x` or `right_eye_field_x`, and likewise for y. A table that names the other eye is refused, as is
    one of over 20,000 points. A column `sensitivity`, `threshold` or `dB` is shown in the figure.

    The usual blind spot lies 14.33 degrees temporal and 2.06 below (Wang et al., Scientific Reports 7:6143,
    2017), and eyes differ from that by about a tenth. The points are "uncertain" if it misses the disc's
    centre by over 3.4 degrees. The ganglion cells' displacement is the mean of Watson's two meridians
    (Journal of Vision 14(7):15, 2014). Nothing allows for a trial lens, or for a head that was tilted
    differently at the perimeter.

    Args:
        points: "24-2", "30-2" or "10-2", a table with the columns x and y in degrees, or those as (N, 2).
        coordinates: "field" if y is up on the field's chart, "retina" if it is up on the fundus image, or
            "right_eye_field" for a chart that is mirrored for left eyes. A table's header may say it.
        stimulus: a Goldmann size from "I" to "V", or a diameter in degrees.
        ganglion_cells: move each point outwards to the bodies of the cells that serve it.
        scale_by_disc: take the disc to lie as far from the fovea as the usual blind spot does. Without any
            scale that is done anyway, and is "uncertain".
        fixation, fixation_on: where the eye fixated as x, y, if not at the fovea, and its image (default:
            the reference).
        on: the maps' images. With it, the points are placed on those alone.
        upright: the image whose rows are the field's horizontal (default: the reference).
        tilt: degrees by which to raise that on the disc's side, or "disc" to turn the blind spot to the disc.

    Examples:
        >>> import itk_retina
        >>> known = {"fovea": (700, 700), "side": "left", "field_angle": 45}
        >>> placed = itk_retina.visual_field("fundus.jpg", "10-2", **known)
        >>> placed.degrees[0].tolist(), placed.images[0].pixels[0].round(-1).tolist()
        ([1.0, 9.0], [730.0, 980.0])
    """
    stimuli, diameter = read_stimuli(points, coordinates), stimulus_diameter(stimulus)
    request = GridRequest(images, options)
    holder, pixel = given_pixel(request.images, fixation, fixation_on, "--fixation")
    if scale_by_disc and any(
        each is not None for each in request.said("spacing_mm", "field_angle", "spacing_of")
    ):
        raise InputError("--scale-by-disc: takes the place of --spacing and --field-angle; give only one")
    scale = None
    if not scale_by_disc:
        with suppress(NoScale):
            scale = request.scale()
    by_disc = scale is None
    scale = scale or disc_scale(request.images, *request.said("fovea", "fovea_on", "axial_length_mm"))
    given = request.maps(maps)
    used = range(len(request.images.sources)) if options.get("on") is None else sorted({*given.images})
    reach_mm = float(scale.model.to_mm(np.hypot(*stimuli.given.T).max() + diameter))
    frame = request.frame(scale, given, used, reach_mm).tilted(request.tilt, USUAL_DISC_ANGLE)
    basis = Basis(frame, given.maps, (*given.files, stimuli.path))

    centres = in_field = stimuli.in_field(frame.side)
    fixation_mm = np.zeros(2)
    if pixel:
        fixation_mm = frame.to_image(holder).inverse.or_affine(np.array([pixel]))[0]
        centres = from_fovea(centres, fixation_mm, frame.scale.model)
    centres = at_ganglion_cells(centres) if ganglion_cells else centres
    around = centres + diameter / 2 * np.vstack([np.zeros(2), np.eye(2), -np.eye(2)])[:, None]
    places = on_retina(around.reshape(-1, 2), frame.scale.model)
    placed = {image: _placed(frame, image, places) for image in used}
    model = frame.scale.model.source + ", at the ganglion cells' bodies (Watson, 2014)" * ganglion_cells
    notes = [
        f"The eye model is {model}.",
        *basis.notes(used),
        *[BY_DISC] * by_disc,
        *given.notes,
        *stimuli.notes,
    ]
    read = tuple(_read(each, placed[each.image], notes) for each in given.maps)
    missed = not any(np.isfinite(each.values).any() for each in read)
    possible = [
        blind_spot_doubt(frame, by_disc=by_disc),
        "No image has a scale; give one, or say --scale-by-disc." if by_disc and not scale_by_disc else None,
        frame.doubt_on(holder) if pixel else None,
        *stimuli.doubts(frame.side),
        "No point has a value on any map." if missed else None,
    ]
    doubts = [*filter(None, possible)]
    return VisualField(
        worst([*(each.status for each in placed.values()), "uncertain" if doubts else "ok"]),
        tuple(placed.values()),
        read,
        frame.side,
        basis.scale,
        in_field * [1 if frame.side == "right" else -1, 1] + 0.0,
        places[: len(centres)],
        fixation_mm,
        diameter,
        model,
        tuple(dict.fromkeys([*notes, *doubts])),
        stimuli,
        basis,
    )


def _placed(frame: FovealFrame, image: int, places_mm: Points) -> FieldImage:
    """The places are the stimuli's centres, and then their edges ahead and behind on each axis."""
    status, source = frame.status_on(image), frame.images.sources[image]
    pixels = np.full_like(places_mm, np.nan) if status == "failed" else frame.pixels_on(image, places_mm)
    centres, ahead, behind = np.split(pixels.reshape(5, -1, 2), [1, 3])
    outlines = (ahead - behind).transpose(1, 2, 0) / 2
    return FieldImage(image, source.name, status, centres[0], source.geometry.contains(centres[0]), outlines)


def _read(given: ValueMap, placed: FieldImage, notes: list[str]) -> FieldMap:
    """It adds to the `notes`."""
    means, coverage = np.zeros((2, len(placed.pixels)))
    if placed.status != "failed":
        values, (cells, areas) = given.values(), Wedge(0, 1).cells(1 / SAMPLES)
        notes += values.notes
        for own in (slice(first, first + _CHUNK) for first in range(0, len(means), _CHUNK)):
            pixels = placed.pixels[own, None] + cells @ placed.outlines[own].transpose(0, 2, 1)
            samples = values.at(pixels.reshape(-1, 2)).reshape(pixels.shape[:2])
            means[own], coverage[own] = mean_and_coverage(samples, areas)
    means[coverage < LEAST_COVERAGE] = np.nan
    return FieldMap(given.name, given.image, given.unit, means, coverage)
