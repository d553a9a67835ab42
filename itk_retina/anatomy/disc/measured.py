"""`measure_disc`: from a result and outlines, in memory or in files, to measurements that can be saved."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from itk_retina._util.options import checked_choice
from itk_retina._util.types import SIDES, PathLike, SideName
from itk_retina.anatomy.disc import folder as disc_folder
from itk_retina.anatomy.disc.carry import Curve, Outlined, Spacings, eye_of, find_in_photograph, outlined_on
from itk_retina.anatomy.disc.find import Disc
from itk_retina.anatomy.disc.outline_file import as_curve
from itk_retina.anatomy.disc.plot import tsnit_svg
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Eye
from itk_retina.result import Result, load
from itk_retina.verdict import Status, worst

_EYES: dict[str, Eye] = {"left": "left", "right": "right", "os": "left", "od": "right"}
# No image of a disc has coarser pixels; a larger number is micrometres, or pixels a millimetre.
MAX_SPACING_MM = 0.5


@dataclass(frozen=True, eq=False)
class MeasuredDisc:
    """The optic disc on both images of a result. It can be saved, and shows its TSNIT plot in a notebook.

    Attributes:
        status, notes: the worst of the registration's, the disc's and the carrying's status, and why.
        eye: the eye that the quadrants are named for.
        outlined_on: the image that the outline was made on.
        disc: the finder's result, if the outline was found and not given.
        fixed, moving: the outline and its measurements on each image; both None if no disc was found.
        registration: the result that carried it.
        inputs: the files that it was made from, which `save` never replaces.
    """

    status: Status
    notes: tuple[str, ...]
    eye: Eye
    outlined_on: SideName
    disc: Disc | None
    fixed: Outlined | None
    moving: Outlined | None
    registration: Result = field(repr=False)
    inputs: frozenset[Path] = field(default=frozenset(), repr=False)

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


def measure_disc(
    result: Result | PathLike,
    outline: PathLike | ArrayLike | None = None,
    *,
    on: SideName | None = None,
    compare: PathLike | ArrayLike | None = None,
    compare_on: SideName | None = None,
    eye: Literal[Eye, "OS", "OD"] | None = None,
    fixed_spacing_mm: float | tuple[float, float] | str | None = None,
    moving_spacing_mm: float | tuple[float, float] | str | None = None,
) -> MeasuredDisc:
    """Outline the optic disc, carry it to the other image, and measure it on both.

    Args:
        result: a registration, or its folder.
        outline: points in order round the disc: (N, 2) pixels, or a file. By default the disc is found in
            the photograph.
        on: the image that `outline` lies on, "fixed" or "moving"; needed if it could lie on either.
        compare, compare_on: a second outline to compare with the first, and its image.
        eye: "left" or "right" (or "OS", "OD"); needed unless the images' files say.
        fixed_spacing_mm, moving_spacing_mm: a pixel's size, as one number or as x, y, in place of the file's.

    Raises:
        InputError: for bad input only. A doubtful registration or disc shows in the `status`.

    Examples:
        >>> import itk_retina
        >>> measured = itk_retina.measure_disc(itk_retina.register("fundus.jpg", "slo.png"), eye="left")
        >>> measured.moving.measurement.unit, list(measured.moving.measurement.quadrants)
        ('px', ['temporal', 'superior', 'nasal', 'inferior'])
    """
    if isinstance(result, str | os.PathLike):
        result = load(Path(result))
    if not isinstance(result, Result) or result.map.ndim != 2:
        raise InputError("result: expected the registration of two 2D images, or its folder")
    spacings = {
        "fixed": _spacing(fixed_spacing_mm, result.fixed.geometry, "fixed spacing"),
        "moving": _spacing(moving_spacing_mm, result.moving.geometry, "moving spacing"),
    }
    curves = []
    for given, side, called, option in (
        (outline, on, "outline", "--on"),
        (compare, compare_on, "compare", "--compare-on"),
    ):
        if given is None and side is not None:
            raise InputError(f"{option}: names the image of an outline, but --{called} gives none")
        curves.append(None if given is None else as_curve(given, side, result, spacings, called, option))
    named = None if eye is None else _EYES[checked_choice(eye, "eye", _EYES)]
    files = [
        each
        for each in (outline, compare, result.fixed.path, result.moving.path)
        if isinstance(each, str | os.PathLike)
    ]
    return _measured(
        result, curves[0], curves[1], named, spacings, frozenset(Path(each).resolve() for each in files)
    )


def _measured(
    result: Result,
    first: Curve | None,
    second: Curve | None,
    eye: Eye | None,
    spacings: Spacings,
    inputs: frozenset[Path],
) -> MeasuredDisc:
    """Measure `first`, or the photograph's disc, on both images; `spacings` holds millimetres a pixel."""
    eye, notes = eye_of(result, eye)
    doubts: list[tuple[Status, str]] = []
    if result.status != "ok":
        doubts.append((result.status, f"The registration is {result.status}: {result.reason}"))
    disc, on = (None, first.on) if first else find_in_photograph(result)
    if disc and disc.status != "ok":
        doubts.append((disc.status, f"On the {on} image: {disc.reason}"))
    if disc and disc.found:
        first = Curve(disc.outline, on)
    fixed, moving = (
        outlined_on(result, side, first, second, eye, spacings) if first else None for side in SIDES
    )
    for side, each in zip(SIDES, (fixed, moving), strict=True):
        curves = (
            [] if each is None else [each.outline] if each.second is None else [each.outline, each.second]
        )
        if not all(getattr(result, side).geometry.contains(curve).all() for curve in curves):
            doubts.append(("uncertain", f"An outline leaves the {side} image, so the map is extrapolated."))
    if result.map.mirrors:
        doubts.append(("uncertain", "One image mirrors the other, so the quadrants are wrong on one."))
    notes = (*(note for _, note in doubts), *notes)
    return MeasuredDisc(
        worst(status for status, _ in doubts), notes, eye, on, disc, fixed, moving, result, inputs
    )


def _spacing(given: Any, geometry: Geometry, called: str) -> tuple[float, ...] | None:
    if given is None:
        return geometry.spacing if geometry.calibrated else None
    try:
        steps = np.broadcast_to(np.array(given.split("x") if isinstance(given, str) else given, float), 2)
    except (TypeError, ValueError):
        steps = np.zeros(2)
    if not ((steps > 0) & (steps <= MAX_SPACING_MM)).all():
        raise InputError(
            f"{called} is {given!r}: expected millimetres a pixel, up to {MAX_SPACING_MM}, such as 0.0114, "
            "or 0.0114x0.0057 for x and y"
        )
    return tuple(steps.tolist())
