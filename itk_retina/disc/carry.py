"""An outline on both images of a registration, and its measurements on each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from itk_retina.arrays import Mask, Points
from itk_retina.disc.find import Disc, find_disc
from itk_retina.disc.measure import Comparison, Measurement, area_and_centre, directions, fill, measure
from itk_retina.disc.view import is_colour
from itk_retina.errors import InputError
from itk_retina.images.image import Eye
from itk_retina.result import SIDES, Registration
from itk_retina.verdict import STATUSES, Status

OTHER = {"fixed": "moving", "moving": "fixed"}

Spacings = Mapping[str, tuple[float, ...] | None]


@dataclass(frozen=True, eq=False)
class Curve:
    """A smooth outline in the pixels of the image that it is `on`."""

    points: Points
    on: str


@dataclass(frozen=True, eq=False)
class Outlined:
    """The disc on one image of this `shape`. `second` is the outline that the first is compared with."""

    outline: Points = field(repr=False)
    shape: tuple[int, ...] = field(repr=False)
    measurement: Measurement
    second: Points | None = field(default=None, repr=False)
    comparison: Comparison | None = None

    @cached_property
    def mask(self) -> Mask:
        return fill(self.outline, self.shape)


@dataclass(frozen=True, eq=False)
class Carried:
    """The disc on the `fixed` and the `moving` image, which are both None if no disc was found.

    `status` is the worst of the registration's, the disc's and the carrying's, and `notes` says why. The
    outline was made on the image `outlined_on`; `disc` is the finder's result if it was found and not given.
    """

    status: Status
    notes: tuple[str, ...]
    eye: Eye
    outlined_on: str
    disc: Disc | None
    fixed: Outlined | None
    moving: Outlined | None
    registration: Registration = field(repr=False)

    @property
    def sides(self) -> dict[str, Outlined]:
        return {side: each for side in SIDES if (each := getattr(self, side))}


def carry_disc(
    result: Registration, first: Curve | None, second: Curve | None, eye: Eye | None, spacings: Spacings
) -> Carried:
    """Measure `first`, or the photograph's disc, on both images; `spacings` holds millimetres a pixel."""
    eye, notes = _eye_of(result, eye)
    doubts: list[tuple[Status, str]] = []
    if result.status != "ok":
        doubts.append((result.status, f"The registration is {result.status}: {result.reason}"))
    disc, on = (None, first.on) if first else _find_in_photograph(result)
    if disc and disc.status != "ok":
        doubts.append((disc.status, f"On the {on} image: {disc.reason}"))
    if disc and disc.found:
        first = Curve(disc.outline, on)
    fixed, moving = (
        _outlined(result, side, first, second, eye, spacings) if first else None for side in SIDES
    )
    for side, each in zip(SIDES, (fixed, moving), strict=True):
        curves = (
            [] if each is None else [each.outline] if each.second is None else [each.outline, each.second]
        )
        if not all(within(curve, result, side).all() for curve in curves):
            doubts.append(("uncertain", f"An outline leaves the {side} image, so the map is extrapolated."))
    if np.linalg.det(result.map.matrix) < 0:
        doubts.append(("uncertain", "One image mirrors the other, so the quadrants are wrong on one."))
    statuses: list[Status] = ["ok", *(status for status, _ in doubts)]
    notes = (*(note for _, note in doubts), *notes)
    return Carried(max(statuses, key=STATUSES.index), notes, eye, on, disc, fixed, moving, result)


def carried(result: Registration, points: Points, on: str, to: str) -> Points:
    if on == to:
        return points
    return result.fixed_to_moving(points) if on == "fixed" else result.moving_to_fixed(points)


def within(points: Points, result: Registration, side: str) -> Mask:
    """Which points lie on that image."""
    return ((points >= -0.5) & (points + 0.5 <= getattr(result, side).geometry.size)).all(axis=1)


def _eye_of(result: Registration, given: Eye | None) -> tuple[Eye, tuple[str, ...]]:
    named = {source.eye for source in (result.fixed, result.moving) if source.eye}
    if given:
        against = f"Measured as a {given} eye, as asked, though an image's file names the other eye."
        return given, (against,) if named - {given} else ()
    if len(named) == 1:
        return named.pop(), ()
    problem = "name different eyes" if named else "do not say which eye this is"
    raise InputError(f'eye: the images\' files {problem}; give --eye left or right (in Python, eye="left")')


def _find_in_photograph(result: Registration) -> tuple[Disc, str]:
    """The photograph is the image in colour; if both or neither are, it is the one with the surer disc."""
    images = {side: getattr(result, side).image for side in SIDES}
    sides = [side for side in SIDES if is_colour(images[side])] or SIDES
    return max(((find_disc(images[side]), side) for side in sides), key=lambda found: found[0].confidence)


def _outlined(
    result: Registration, side: str, first: Curve, second: Curve | None, eye: Eye, spacings: Spacings
) -> Outlined:
    def measured(curve: Curve, centre: tuple[float, float] | None = None) -> tuple[Points, Measurement]:
        points = carried(result, curve.points, curve.on, side)
        own = measure(points, eye, spacings[side], centre=centre)
        lent = None if spacings[side] else spacings[OTHER[side]]
        return points, _in_mm_through_map(result, side, points, own, lent) if lent else own

    outline, measurement = measured(first)
    outlined = Outlined(outline, getattr(result, side).geometry.shape, measurement)
    if second is None:
        return outlined
    points, other = measured(second, measurement.centre)
    return replace(outlined, second=points, comparison=Comparison(measurement, other))


def _in_mm_through_map(
    result: Registration, side: str, curve: Points, in_px: Measurement, spacing_mm: tuple[float, ...]
) -> Measurement:
    """The same radii of this image, with their lengths taken on the other image, which has a scale."""
    centre = np.array([in_px.centre])
    rim = centre + in_px.radii[:, None] * directions(in_px.eye)
    centre, rim, curve = (
        carried(result, each, side, OTHER[side]) * spacing_mm for each in (centre, rim, curve)
    )
    return replace(in_px, area=area_and_centre(curve)[0], radii=np.hypot(*(rim - centre).T), unit="mm")
