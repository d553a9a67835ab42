"""`measure_disc`: from a result and outlines, in memory or in files, to measurements that can be saved."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from itk_retina.disc.carry import Carried, carry_disc
from itk_retina.errors import InputError
from itk_retina.files import disc_folder, store
from itk_retina.files.disc_outline import as_curve
from itk_retina.files.disc_plot import tsnit_svg
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Eye
from itk_retina.result import Registration
from itk_retina.specs import checked_choice

_EYES: dict[str, Eye] = {"left": "left", "right": "right", "os": "left", "od": "right"}
# No image of a disc has coarser pixels; a larger number is micrometres, or pixels a millimetre.
MAX_SPACING_MM = 0.5


@dataclass(frozen=True, eq=False)
class MeasuredDisc(Carried):
    """A disc on both images, which can be saved, and shows its TSNIT plot in a notebook."""

    inputs: frozenset[Path] = field(default=frozenset(), repr=False)

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the tables, curves, masks and plot, and return their paths.

        An earlier measurement in `folder` is replaced; no other file is, nor one that has been edited.
        """
        return disc_folder.save(self, Path(folder), self.inputs)

    def _repr_svg_(self) -> str:
        return tsnit_svg(self)


def measure_disc(
    result: Registration | str | os.PathLike[str],
    outline: Any = None,
    *,
    on: str | None = None,
    compare: Any = None,
    compare_on: str | None = None,
    eye: str | None = None,
    fixed_spacing_mm: Any = None,
    moving_spacing_mm: Any = None,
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
    """
    if isinstance(result, str | os.PathLike):
        result = store.load(Path(result))
    if not isinstance(result, Registration) or result.map.ndim != 2:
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
    carried = carry_disc(result, curves[0], curves[1], named, spacings)
    return MeasuredDisc(**vars(carried), inputs=frozenset(Path(each).resolve() for each in files))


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
