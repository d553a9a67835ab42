"""The options that ask for `pair/`: both images on one grid."""

import argparse
import re
from typing import Any

from itk_retina.errors import InputError
from itk_retina.pairing.request import CROPS


def add_pair(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("both images on one grid, with a mask of their retina, in pair/")
    group.add_argument(
        "--pair",
        metavar="CROP",
        nargs="?",
        const=CROPS[0],
        help=f"{', '.join(CROPS)} (default: {CROPS[0]})",
    )
    group.add_argument(
        "--size", metavar="PIXELS", help="such as 512 or 640x480 (default: the image's own pixels)"
    )


def pair_from(arguments: argparse.Namespace) -> tuple[Any, tuple[int, int] | None]:
    """The crop and the size, each None if it was not given."""
    if arguments.size is None:
        return arguments.pair, None
    if not (found := re.fullmatch(r"(\d{1,9})(?: *[x,] *(\d{1,9}))?", arguments.size.strip(), re.I)):
        raise InputError(f"--size: expected pixels as in 512 or 640x480, got {arguments.size[:40]!r}")
    return arguments.pair, (int(found[1]), int(found[2] or found[1]))
