"""Carry an image, a label map or points through a result.

INPUT lies on the moving image and is carried onto the fixed one, unless --to moving is given.
Each point gets error_px: the radius, in pixels of the image that it lands on, that holds its true match
19 times in 20, and outside_image: 1 if it lands beyond that image. A table keeps its other columns.
In place of DIR, give an ITK or elastix transform file (fixed to moving) and a --reference image.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from itk_retina._util.types import Array
from itk_retina.cli import DOUBTFUL, TRUSTED, say
from itk_retina.cli.carry_points import carry_points
from itk_retina.errors import InputError
from itk_retina.interop.foreign import as_map
from itk_retina.interop.points import POINT_SUFFIXES
from itk_retina.io import result_folder
from itk_retina.io.folder import refuse_inputs
from itk_retina.io.images.read import read_image
from itk_retina.io.images.request import Request
from itk_retina.io.images.write import LOSSY_SUFFIXES, write_image
from itk_retina.io.source import Source
from itk_retina.report.bscans import write_bscan_lines
from itk_retina.result import Result, load
from itk_retina.verdict import Verdict


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "result", metavar="DIR", type=Path, help="the folder that `register` wrote, or a transform file"
    )
    parser.add_argument("input", metavar="INPUT", type=Path, help="an image, a label map or a file of points")
    parser.add_argument("-o", "--output", type=Path, required=True, help="its suffix chooses the format")
    parser.add_argument(
        "--to",
        choices=("fixed", "moving"),
        default="fixed",
        help="the image to carry it onto (default: fixed)",
    )
    parser.add_argument("--labels", action="store_true", help="keep the values: do not interpolate")
    parser.add_argument(
        "--bscans",
        action="store_true",
        help="carry the B-scan lines of INPUT, an OCT scan: into a .csv file, or drawn on a picture",
    )
    foreign = parser.add_argument_group("with a transform file")
    foreign.add_argument("--reference", metavar="IMAGE", help="the image to carry INPUT onto")
    foreign.add_argument("--source", metavar="IMAGE", help="the image that INPUT lies on, if INPUT is points")


def run(arguments: argparse.Namespace) -> int:
    result = _result(arguments)
    given, output, to_fixed = arguments.input, arguments.output, arguments.to == "fixed"
    source, target = (result.moving, result.fixed) if to_fixed else (result.fixed, result.moving)
    refuse_inputs(output, [Request.parse(given).path, source.path, target.path, arguments.result])
    if output.name in result_folder.FOLDER.files_in(output.parent):
        raise InputError(f"{output}: belongs to the result in that folder; choose another name")
    carry = result.moving_to_fixed if to_fixed else result.fixed_to_moving
    plausible = True
    if arguments.bscans:
        if Request.parse(given).path.resolve() == target.path != source.path:
            raise InputError(f"{given}: is the {arguments.to} image itself; choose the other with --to")
        write_bscan_lines(output, carry(_bscan_lines(given, source)), target)
    elif given.suffix.lower() in POINT_SUFFIXES:
        plausible = carry_points(result, given, output, arguments.to)
    elif arguments.labels and output.suffix.lower() in LOSSY_SUFFIXES:
        raise InputError(f"{output}: JPEG would change the labels; write .png or .nrrd")
    else:
        warp = result.warp if to_fixed else result.warp_to_moving
        write_image(warp(read_image(given, labels=arguments.labels), arguments.labels), output)
    print(f"Wrote {output}")
    if result.status != "ok":
        say(f"that result is {result.status}: {result.reason}")
    return TRUSTED if plausible and result.status == "ok" else DOUBTFUL


def _result(arguments: argparse.Namespace) -> Result:
    path = arguments.result
    if not path.is_file() or path.suffix == ".json":
        result = load(path)
        if arguments.reference or arguments.source:
            raise InputError(
                f"{path}: is a result, which knows its images; leave out --reference and --source"
            )
        return result
    if arguments.reference is None:
        raise InputError(f"{path}: a transform file needs --reference, the image to carry INPUT onto")
    if arguments.source is None and arguments.input.suffix.lower() in POINT_SUFFIXES:
        raise InputError(f"{arguments.input}: points need --source, the image that they lie on")
    sides = [
        Source.of(read_image(each)) for each in (arguments.reference, arguments.source or arguments.input)
    ]
    fixed, moving = sides if arguments.to == "fixed" else sides[::-1]
    found = as_map(path, fixed.geometry, moving.geometry, "DIR")
    verdict = Verdict("ok", 1.0, "The transform was given.")
    if path.name in result_folder.FOLDER.files_in(path.parent):
        own = load(path.parent)
        # Its errors are in the pixels of its own images.
        same = (own.fixed.geometry, own.moving.geometry) == (fixed.geometry, moving.geometry)
        verdict = own.verdict if same else replace(own.verdict, errors=None)
    return Result(fixed, moving, found, found.model, verdict, {})


def _bscan_lines(given: Path, registered: Source) -> Array:
    """The lines on the view that was registered, be it the localiser or the projection."""
    scan = read_image(given, registered.part if given.resolve() == registered.path else None)
    if scan.bscan_lines is None:
        raise InputError(f"{given}: states no B-scan lines; give the OCT scan that was registered")
    if scan.geometry.size != registered.geometry.size:
        raise InputError(f"{given}: is not the size of the registered image; check its #part and --to")
    return scan.bscan_lines
