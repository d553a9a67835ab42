"""Carry an image, a label map or points through a result.

INPUT lies on the moving image and is carried onto the fixed one, unless --to moving is given.
Each point gets error_px: the radius, in pixels of the image that it lands on, that holds its true match
19 times in 20, and outside_image: 1 if it lands beyond that image. A table keeps its other columns.
In place of DIR, give an ITK or elastix transform file (fixed to moving) and a --reference image.

Points that land outside are still carried. The exit status is 3 if nothing lands on the other image, or
if most points lie outside their own. A row without coordinates stays in a .csv file, and other formats
leave it out. Slicer's markups get the two new values in each point's description. A .seg.nrrd keeps its
layers and values, but loses the segments' names and colours.

In a table, the points' own columns are always written as x, y, z and label. Without a label, that is a copy
of name or id. A row with half a position is refused. A row of totals is left out, but one that is called
"max" or the like is taken for a point unless it holds a statistic of the others. A point for which the map
has no inverse gets empty cells, and other formats are then refused. elastix's files have no place for the
two new values.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from itk_retina._util.log import say
from itk_retina._util.types import SIDES, Array, PathLike
from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.carry_points import carry_points
from itk_retina.cli.options import add_overwrite
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.interop.foreign import as_map
from itk_retina.interop.points import POINT_SUFFIXES
from itk_retina.io import result_folder
from itk_retina.io.folder import placing
from itk_retina.io.followers import carrying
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
    add_overwrite(parser)
    foreign = parser.add_argument_group("with a transform file")
    foreign.add_argument("--reference", metavar="IMAGE", help="the image to carry INPUT onto")
    foreign.add_argument("--source", metavar="IMAGE", help="the image that INPUT lies on, if INPUT is points")


def run(arguments: argparse.Namespace) -> int:
    result, stored = _result(arguments)
    given, output = arguments.input, arguments.output
    if output.name in result_folder.FOLDER.files_in(output.parent):
        raise InputError(f"{output}: belongs to the result in that folder; choose another name")
    inputs = [given, result.fixed.path, result.moving.path, arguments.result]
    home = arguments.result if arguments.result.is_dir() else arguments.result.parent
    with (
        carrying(output, stored, home, inputs, overwrite=arguments.overwrite)
        if stored
        else placing(output, inputs, overwrite=arguments.overwrite)
    ) as temporary:
        plausible = _carry(result, arguments, temporary)
    print(f"Wrote {output}")
    if result.status != "ok":
        say(f"that result is {result.status}: {result.reason}")
    return TRUSTED if plausible and result.status == "ok" else DOUBTFUL


def _carry(result: Result, arguments: argparse.Namespace, output: Path) -> bool:
    """Write INPUT on the other image. False if it seems to have lain on that one."""
    given, to_fixed = arguments.input, arguments.to == "fixed"
    source, target = (result.moving, result.fixed) if to_fixed else (result.fixed, result.moving)
    if arguments.bscans:
        if target.is_file(scan := Request.parse(given).path) and not source.is_file(scan):
            raise InputError(f"{given}: is the {arguments.to} image itself; choose the other with --to")
        carry = result.moving_to_fixed if to_fixed else result.fixed_to_moving
        write_bscan_lines(output, carry(_bscan_lines(given, source)), target)
    elif given.suffix.lower() in POINT_SUFFIXES:
        return carry_points(result, given, output, arguments.to)
    elif arguments.labels and output.suffix.lower() in LOSSY_SUFFIXES:
        raise InputError(f"{output}: JPEG would change the labels; write .png or .nrrd")
    else:
        warp = result.warp if to_fixed else result.warp_to_moving
        image = source.read_alike(Request.parse(given), "labels" if arguments.labels else "view")
        write_image(carried := warp(image, arguments.labels), output)
        return bool(carried.pixels.any() or not image.pixels.any())
    return True


def _result(arguments: argparse.Namespace) -> tuple[Result, Result | None]:
    """What to carry it by, and the saved result that this comes from, if any."""
    path = arguments.result
    if not path.is_file() or path.suffix == ".json":
        result = load(path)
        if arguments.reference or arguments.source:
            raise InputError(
                f"{path}: is a result, which knows its images; leave out --reference and --source"
            )
        return result, result
    if arguments.reference is None:
        raise InputError(f"{path}: a transform file needs --reference, the image to carry INPUT onto")
    if arguments.source is None and arguments.input.suffix.lower() in POINT_SUFFIXES:
        raise InputError(f"{arguments.input}: points need --source, the image that they lie on")
    own = load(path.parent) if path.name in result_folder.FOLDER.files_in(path.parent) else None
    names = arguments.reference, arguments.source or arguments.input
    fixed, moving = (
        _side(name, getattr(own, side, None))
        for side, name in zip(SIDES, names if arguments.to == "fixed" else names[::-1], strict=True)
    )
    found = as_map(path, fixed.geometry, moving.geometry, "DIR")
    verdict = own.verdict if own else Verdict("ok", 1.0, "The transform was given.")
    if own and (own.fixed.geometry, own.moving.geometry) != (fixed.geometry, moving.geometry):
        verdict = replace(verdict, errors=None)  # they are in the pixels of its own images
    return Result(fixed, moving, found, found.model, verdict, {}), own


def _side(given: PathLike, registered: Source | None) -> Source:
    """The first release's transform.h5 takes each picture as one unit a pixel, whatever its resolution."""
    if registered is None or not registered.first_release:
        return Source.of(read_image(given))
    image = registered.read_alike(Request.parse(given))
    if image.geometry.picture and registered.geometry.is_plain:
        image = replace(image, geometry=Geometry.of_pixels(image.geometry.size))
    return replace(Source.of(image), first_release=True)


def _bscan_lines(given: Path, registered: Source) -> Array:
    """The lines on the view that was registered, be it the localiser or the projection."""
    scan = registered.read_alike(Request.parse(given, registered.part if registered.is_file(given) else None))
    if scan.bscan_lines is None:
        raise InputError(f"{given}: states no B-scan lines; give the OCT scan that was registered")
    if scan.geometry.size != registered.geometry.size:
        raise InputError(f"{given}: is not the size of the registered image; check its #part and --to")
    return scan.bscan_lines
