"""The options that give a true size, for every command that takes one."""

import argparse
from typing import Any

from itk_retina._util.types import SIZE_KEYS

_NAMES = ("spacing_mm", "field_angle", "axial_length_mm", "spacing_of")
_TITLE = "true sizes, where no file states them"
_REFERENCE = "the reference (the first or the fixed image, unless `align` chose another)"


def add_scale(parser: argparse.ArgumentParser) -> None:
    """For a command on an image, a result or an eye. `scale_from` gives the keywords of `scale_of`."""
    group = parser.add_argument_group(_TITLE)
    _add_size(group, [""], _REFERENCE)
    group.add_argument(
        "--spacing-of",
        metavar="IMAGE",
        help="the image (name or index) that --spacing or --field-angle is of; when measuring, alone, the "
        "one whose own scale is right",
    )
    _add_axial_length(group)


def scale_from(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _NAMES if (value := getattr(arguments, name)) is not None}


def add_pair_scale(parser: argparse.ArgumentParser, first: str = "the fixed image") -> None:
    """For a command on pairs. `pair_scale_from` gives the keywords of `register`."""
    group = parser.add_argument_group(_TITLE)
    _add_size(group, ["fixed-", ""], first)
    _add_size(group, ["moving-"], "the moving image")
    _add_axial_length(group)


def pair_scale_from(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in SIZE_KEYS if (value := getattr(arguments, name)) is not None}


def _add_size(group: Any, prefixes: list[str], image: str) -> None:
    group.add_argument(
        *(f"--{prefix}spacing{unit}" for prefix in prefixes for unit in ("", "-mm")),
        dest=f"{prefixes[0]}spacing_mm".replace("-", "_"),
        metavar="MM",
        help=f"the size of a pixel of {image}: 0.0114 or 11.4um, or XxY if not square",
    )
    group.add_argument(
        *(f"--{prefix}field-angle" for prefix in prefixes),
        metavar="DEGREES",
        help="or the angle across its imaged field, as the maker quotes it: 45, 200",
    )


def _add_axial_length(group: Any) -> None:
    group.add_argument(
        "--axial-length",
        "--axial-length-mm",
        dest="axial_length_mm",
        metavar="MM",
        help="the eye's, from 14 to 40; it corrects every scale for the eye's magnification (default: the "
        "file's, or 24)",
    )
