"""An outline on both images of a registration, and its measurements on each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from itk_retina._util.types import SIDES, Mask, Points, SideName
from itk_retina.anatomy.disc.find import Disc, find_disc
from itk_retina.anatomy.disc.measure import (
    Comparison,
    Measurement,
    area_and_centre,
    directions,
    fill,
    measure,
)
from itk_retina.anatomy.disc.photograph import is_colour
from itk_retina.errors import InputError
from itk_retina.images.image import Eye
from itk_retina.result import Result

OTHER: dict[SideName, SideName] = {"fixed": "moving", "moving": "fixed"}

Spacings = Mapping[str, tuple[float, ...] | None]


@dataclass(frozen=True, eq=False)
class Curve:
    """A smooth outline in the pixels of the image that it is `on`."""

    points: Points
    on: SideName


@dataclass(frozen=True, eq=False)
class Outlined:
    """The disc on one image.

    Attributes:
        outline, measurement: the curve as (N, 2) pixels, and its area and radii.
        shape: of the image, and of `mask`.
        second, comparison: a second outline, if one was given, and how it differs from the first.
    """

    outline: Points = field(repr=False)
    shape: tuple[int, ...] = field(repr=False)
    measurement: Measurement
    second: Points | None = field(default=None, repr=False)
    comparison: Comparison | None = None

    @cached_property
    def mask(self) -> Mask:
        return fill(self.outline, self.shape)


def carried(result: Result, points: Points, on: SideName, to: SideName) -> Points:
    if on == to:
        return points
    return result.fixed_to_moving(points) if on == "fixed" else result.moving_to_fixed(points)


def eye_of(result: Result, given: Eye | None) -> tuple[Eye, tuple[str, ...]]:
    named = {source.eye for source in (result.fixed, result.moving) if source.eye}
    if given:
        against = f"Measured as a {given} eye, as asked, though an image's file names the other eye."
        return given, (against,) if named - {given} else ()
    if len(named) == 1:
        return named.pop(), ()
    problem = "name different eyes" if named else "do not say which eye this is"
    raise InputError(f'eye: the images\' files {problem}; give --eye left or right (in Python, eye="left")')


def find_in_photograph(result: Result) -> tuple[Disc, SideName]:
    """The photograph is the image in colour; if both or neither are, it is the one with the surer disc."""
    images = {side: getattr(result, side).image for side in SIDES}
    sides = [side for side in SIDES if is_colour(images[side])] or SIDES
    return max(((find_disc(images[side]), side) for side in sides), key=lambda found: found[0].confidence)


def outlined_on(
    result: Result, side: SideName, first: Curve, second: Curve | None, eye: Eye, spacings: Spacings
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
    result: Result, side: SideName, curve: Points, in_px: Measurement, spacing_mm: tuple[float, ...]
) -> Measurement:
    """The same radii of this image, with their lengths taken on the other image, which has a scale."""
    centre = np.array([in_px.centre])
    rim = centre + in_px.radii[:, None] * directions(in_px.eye)
    centre, rim, curve = (
        carried(result, each, side, OTHER[side]) * spacing_mm for each in (centre, rim, curve)
    )
    return replace(in_px, area=area_and_centre(curve)[0], radii=np.hypot(*(rim - centre).T), unit="mm")
