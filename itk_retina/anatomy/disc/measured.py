"""`measure_disc`: from a result and outlines, in memory or in files, to measurements that can be saved."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from itk_retina._util.options import checked_choice
from itk_retina._util.threads import small_arrays
from itk_retina._util.types import SIDES, PathLike, SideName
from itk_retina.anatomy.disc import folder as disc_folder
from itk_retina.anatomy.disc.carry import Curve, Outlined, outlined
from itk_retina.anatomy.disc.find import Disc, find_in_photograph
from itk_retina.anatomy.disc.outline_file import as_curve
from itk_retina.anatomy.disc.plot import tsnit_svg
from itk_retina.anatomy.disc.scale import (
    Spacings,
    impossible_size,
    scale_conflict,
    spacings_of,
    with_spacings,
)
from itk_retina.anatomy.disc.upright import UPRIGHTS, Frame, Orientation, Upright
from itk_retina.anatomy.scale import ScaleSummary
from itk_retina.anatomy.side import checked_side
from itk_retina.errors import InputError
from itk_retina.images.image import Laterality
from itk_retina.result import Result, load
from itk_retina.verdict import Status, worst


@dataclass(frozen=True, eq=False)
class MeasuredDisc:
    """The optic disc on both images of a result. It can be saved, and shows its TSNIT plot in a notebook.

    Attributes:
        status, notes: the worst of the registration's, the disc's and the carrying's status, and why.
        eye, upright: the eye that the quadrants are named for, and the image that was taken as upright.
        outlined_on: the image that the outline was made on.
        disc: the finder's result, if the outline was found and not given.
        fixed, moving: the outline and its measurements on each image; both None if no disc was found.
        registration: the result that carried it.
        inputs: the outlines' files, which `save` never replaces.
        scale: where the millimetres came from.
    """

    status: Status
    notes: tuple[str, ...]
    eye: Laterality
    upright: Upright
    outlined_on: SideName
    disc: Disc | None
    fixed: Outlined | None
    moving: Outlined | None
    registration: Result = field(repr=False)
    inputs: frozenset[Path] = field(default=frozenset(), repr=False)
    scale: ScaleSummary = field(default_factory=ScaleSummary, repr=False)

    @property
    def sides(self) -> dict[str, Outlined]:
        """`fixed` and `moving` by name; empty if no disc was found."""
        return {side: each for side in SIDES if (each := getattr(self, side))}

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write the tables, curves, masks and plot, and return their paths.

        An unchanged measurement of the same images is replaced, and anything else only with `overwrite`.
        """
        return disc_folder.save(self, Path(folder), overwrite=overwrite)

    def _repr_svg_(self) -> str:
        return tsnit_svg(self)


@small_arrays()
def measure_disc(
    result: Result | PathLike,
    outline: PathLike | ArrayLike | None = None,
    *,
    on: SideName | None = None,
    compare: PathLike | ArrayLike | None = None,
    compare_on: SideName | None = None,
    eye: Literal[Laterality, "OS", "OD"] | None = None,
    upright: Upright | None = None,
    fixed_spacing_mm: float | tuple[float, float] | str | None = None,
    moving_spacing_mm: float | tuple[float, float] | str | None = None,
) -> MeasuredDisc:
    """Outline the optic disc, carry it to the other image, and measure it on both.

    The same 36 rays from the centroid serve both images, so a quadrant is the same tissue on each. An image
    without a scale borrows the other's. Up to 60 given points are joined by a periodic cubic spline, and more
    are smoothed as a freehand trace. Eight are enough for an oval.

    Besides a doubtful registration or disc, these make it "uncertain":

    - The outline leaves either image.
    - A file or an image contradicts the side.
    - The area is outside 0.7 to 6 mm^2, a diameter is outside 0.6 to 3.5 mm, or two scales differ by over
      10%.
    - The way up is in doubt: the images are mirrored or rotated by over 15 degrees against each other, or the
      large vessels leave the disc sideways. After a quarter turn, the vessels settle it.

    Two images that are both mirrored or upside down pass for the other eye, unless a file or `eye` names the
    side.

    Args:
        result: a registration, or its folder.
        outline: points in order round the disc: (N, 2) pixels, or a file. By default the disc is found in
            the photograph.
        on: the image that `outline` lies on, "fixed" or "moving"; needed if it could lie on either.
        compare, compare_on: a second outline to compare with the first, and its image.
        eye: "left" or "right" (or "OS", "OD"); needed unless the images or their files plainly show it.
        upright: the image that has superior at its top and is not mirrored, where that is in doubt: "fixed",
            "moving", either with "_physical" if by its direction matrix, or as "fixed_90" once so rotated.
        fixed_spacing_mm, moving_spacing_mm: a pixel's size, as one number or as x, y, in place of any other.

    Raises:
        InputError: for bad input only. A doubtful registration or disc shows in the `status`.

    Examples:
        >>> import itk_retina
        >>> measured = itk_retina.measure_disc(itk_retina.register("fundus.jpg", "slo.png"))
        >>> measured.moving.measurement.unit, list(measured.moving.measurement.quadrants)
        ('px', ['temporal', 'superior', 'nasal', 'inferior'])
    """
    if isinstance(result, str | os.PathLike):
        result = load(Path(result))
    if not isinstance(result, Result) or result.map.ndim != 2:
        raise InputError("result: expected the registration of two 2D images, or its folder")
    scaled = with_spacings(result, fixed_spacing_mm, moving_spacing_mm)
    spacings = spacings_of(scaled)
    curves = []
    for given, side, called, option in (
        (outline, on, "outline", "--on"),
        (compare, compare_on, "compare", "--compare-on"),
    ):
        if given is None and side is not None:
            raise InputError(f"{option}: names the image of an outline, but --{called} gives none")
        curves.append(None if given is None else as_curve(given, side, result, spacings, called, option))
    kept = next((side for side in SIDES if getattr(result, side).given_anatomy.upright), None)
    upright = kept if upright is None else checked_choice(upright, "upright", UPRIGHTS)
    named = checked_side(eye)
    files = frozenset(
        Path(each).absolute() for each in (outline, compare) if isinstance(each, str | os.PathLike)
    )
    return _measured(
        result,
        curves[0],
        curves[1],
        named,
        upright,
        scaled,
        files,
    )


def _measured(
    result: Result,
    first: Curve | None,
    second: Curve | None,
    eye: Laterality | None,
    upright: Upright | None,
    scaled: Result,
    inputs: frozenset[Path],
) -> MeasuredDisc:
    """Measure `first`, or the photograph's disc, on both images; `scaled` has the spacings given."""
    orientation = Orientation(result, spacings_of(scaled))
    frame, turned = (Frame.of(result, upright), None) if upright else orientation.found()
    eye, contradiction = _eye_of(result, eye, frame)
    doubts: list[tuple[Status, str]] = []
    if result.status != "ok":
        doubts.append((result.status, f"The registration is {result.status}: {result.reason}"))
    disc, on = (None, first.on) if first else _found(result)
    if disc and disc.status != "ok":
        doubts.append((disc.status, f"On the {on} image: {disc.reason}"))
    if disc and disc.found:
        first = Curve(disc.outline, on)
    spacings = spacings_of(scaled, first.points, first.on) if first else spacings_of(scaled)
    sides = outlined(result, first, second, eye, frame, spacings) if first else {}
    if contradiction:
        doubts.append(("uncertain", contradiction))
    if first and not (upright or turned) and orientation.lies_across(frame, first.points, first.on):
        turned = "The large vessels leave the disc sideways, as if both images were rotated"
    if turned:
        advice = f"The quadrants take {frame.name!r} as upright; say which is with --upright."
        doubts.append(("uncertain", f"{turned}. {advice}"))
    doubts += [
        ("uncertain", note) for note in (*_beyond_images(result, sides), *_wrong_scales(sides, spacings))
    ]
    status, notes = worst(status for status, _ in doubts), tuple(note for _, note in doubts)
    fixed, moving = map(sides.get, SIDES)
    return MeasuredDisc(
        status, notes, eye, frame.name, on, disc, fixed, moving, result, inputs, scaled.scale_summary
    )


def _found(result: Result) -> tuple[Disc, SideName]:
    """In the photograph, unless that misses the disc which the other image shows."""
    images = {side: getattr(result, side).image for side in SIDES}
    disc, on = find_in_photograph(images)
    seen, other = result.anatomy.disc_on(SIDES.index(on)), SIDES[result.anatomy.disc.image]
    if disc.status == "ok" or seen.centre is None or other == on:
        return disc, on
    missed = disc.centre is None or (
        seen.status == "ok" and math.dist(disc.centre, seen.centre) > disc.radius
    )
    return find_in_photograph({other: images[other]}) if missed else (disc, on)


def _eye_of(result: Result, given: Laterality | None, frame: Frame) -> tuple[Laterality, str | None]:
    """The eye, and what contradicts it if anything does."""
    side = result.anatomy.side_in(SIDES.index(frame.on), frame.axes, given)
    if side.name is None:
        raise InputError(f'eye: {side.reason} Give --eye left or right (in Python, eye="left")')
    return side.name, None if side.status == "ok" else side.reason


def _beyond_images(result: Result, sides: dict[SideName, Outlined]) -> Iterator[str]:
    for side, each in sides.items():
        curves = [curve for curve in (each.outline, each.second) if curve is not None]
        if not all(getattr(result, side).geometry.contains(curve).all() for curve in curves):
            yield f"An outline leaves the {side} image, so the map is extrapolated."


def _wrong_scales(sides: dict[SideName, Outlined], spacings: Spacings) -> Iterator[str]:
    for side, each in sides.items():
        sizes = {
            "the disc": each.measurement,
            "the second outline": each.comparison and each.comparison.other,
        }
        for called, measurement in sizes.items():
            if spacings[side] and measurement and (size := impossible_size(measurement)):
                yield (
                    f"By the {side} image's scale {called} has {size}; check the outline, or give the right "
                    f"scale with --{side}-spacing-mm."
                )
                break
    if sides and (factor := scale_conflict(sides["fixed"].measurement, sides["moving"].measurement)):
        yield (
            f"The two images' scales conflict by a factor of {factor:.3g}; give the right one with "
            "--fixed-spacing-mm or --moving-spacing-mm."
        )
