"""Carry an image, a label map or points through a result.

INPUT lies on the moving image and is carried onto the fixed one, unless --to moving is given.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from itk_retina.api import load
from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.errors import InputError
from itk_retina.files.points import POINT_SUFFIXES, read_points, write_points
from itk_retina.images.read import read_image
from itk_retina.images.write import LOSSY_SUFFIXES, write_image


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", metavar="DIR", type=Path, help="the folder that `register` wrote")
    parser.add_argument("input", metavar="INPUT", type=Path, help="an image, a label map or a file of points")
    parser.add_argument("-o", "--output", type=Path, required=True, help="its suffix chooses the format")
    parser.add_argument(
        "--to",
        choices=("fixed", "moving"),
        default="fixed",
        help="the image to carry it onto (default: fixed)",
    )
    parser.add_argument("--labels", action="store_true", help="keep the values: do not interpolate")


def run(arguments: argparse.Namespace) -> int:
    result = load(arguments.result)
    given, output, to_fixed = arguments.input, arguments.output, arguments.to == "fixed"
    source, target = (result.moving, result.fixed) if to_fixed else (result.fixed, result.moving)
    if output.resolve() in (given.resolve(), source.path, target.path):
        raise InputError(f"{output}: is one of the inputs; choose another name")
    if given.suffix.lower() in POINT_SUFFIXES:
        found = read_points(given, source.geometry, side="moving" if to_fixed else "fixed")
        mapped = (result.moving_to_fixed if to_fixed else result.fixed_to_moving)(found.points)
        write_points(output, replace(found, points=mapped), target.geometry)
    elif arguments.labels and output.suffix.lower() in LOSSY_SUFFIXES:
        raise InputError(f"{output}: JPEG would change the labels; write .png or .nrrd")
    else:
        warp = result.warp if to_fixed else result.warp_to_moving
        write_image(warp(read_image(given), arguments.labels), output)
    print(f"Wrote {output}")
    if result.status == "ok":
        return TRUSTED
    print(f"itk-retina: that result is {result.status}: {result.reason}", file=sys.stderr)
    return DOUBTFUL
