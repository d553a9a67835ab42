"""The options that say how to register, for every command that does."""

import argparse
from typing import Any

from itk_retina.interop.itk.optimizers import OPTIMIZERS
from itk_retina.methods import METHODS
from itk_retina.transforms import MODELS

_NAMES = ("method", "metric", "transform", "scale", "rotation", "optimizer", "settings")


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how to register (none is needed)")
    group.add_argument(
        "--method", help=f"{', '.join(METHODS)}, with any options as in thesis:pyramid=false (default: auto)"
    )
    group.add_argument("--metric", help="such as rmi:radius=3; `itk-retina metrics` lists them")
    group.add_argument(
        "--transform", metavar="MODEL", help=f"{', '.join(MODELS)} (default: as far as the images support)"
    )
    group.add_argument("--scale", help="moving pixels per fixed pixel, if known")
    group.add_argument(
        "--rotation",
        metavar="DEGREES",
        help='to search each way, or "full" (default: 15, then the full circle)',
    )
    group.add_argument("--optimizer", help=f"ITK's, for the method intensity: {', '.join(OPTIMIZERS)}")
    group.add_argument(
        "--settings", metavar="FILE", help="JSON, as from `select-features`; options above win"
    )


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    about = "also replace files that are your own, were changed, or were made from other inputs"
    parser.add_argument("--overwrite", action="store_true", help=about)


def settings_from(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for `register`."""
    return {name: getattr(arguments, name) for name in _NAMES if getattr(arguments, name) is not None}
