"""Write a result as files for stock transformix or for 3D Slicer, or a whole eye for Slicer.

elastix: TransformParameters.N.txt, both images and points. Give transformix the file with the highest N.
slicer:  both images, the registered one, the transform in 3D and points. Drop scene.mrml into Slicer.
         Of an eye: one scene with each placed image under its transform.

Files for elastix:
  TransformParameters.0.txt   the affine part
  TransformParameters.1.txt   a B-spline after it, if the map is curved; it names the first by a relative path
  fixed.mha, moving.mha       the images, with the geometry that the transform assumes
  *_points.txt                your --points on both images, or a few matching ones

Files for Slicer:
  fixed.nrrd, moving.nrrd     the images; a 2D one is a volume of one slice
  registered.nrrd             the moving image on the fixed grid, which needs no transform
  transform.h5                to apply to moving and moving_points, if you load the files one by one
  *_points.mrk.json           the points, as for elastix
  image_NNN.nrrd              of an eye: each placed image, with transform_NNN.h5 unless it is the reference

export.json has the status and the list of files.
"""

import argparse
from pathlib import Path

from itk_retina._util.log import say
from itk_retina._util.types import SIDES
from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.options import add_overwrite
from itk_retina.errors import InputError
from itk_retina.eye.load import load
from itk_retina.interop.export import TARGETS
from itk_retina.result import Result


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "result", metavar="DIR", type=Path, help="the folder that `register` or `align` wrote"
    )
    parser.add_argument("--to", type=str.lower, choices=TARGETS, required=True, help="the tool to write for")
    parser.add_argument(
        "-o", "--output", metavar="DIR2", type=Path, required=True, help="the export's folder"
    )
    add_overwrite(parser)
    parser.add_argument("--points", metavar="FILE", type=Path, help="points to write for both images")
    parser.add_argument(
        "--on", choices=SIDES, default="moving", help="the image that the points lie on (default: moving)"
    )


def run(arguments: argparse.Namespace) -> int:
    found, options = load(arguments.result), {"to": arguments.to, "overwrite": arguments.overwrite}
    if isinstance(found, Result):
        files = found.export(arguments.output, points=arguments.points, on=arguments.on, **options)
        names, doubt = (
            ", ".join(path.name for path in files),
            f"that result is {found.status}: {found.reason}",
        )
    elif arguments.points:
        raise InputError(f"{arguments.result}: is a whole eye, and --points lie on one image of a pair")
    else:
        found.export(arguments.output, **options)
        names = f"scene.mrml with {len(found.placed)} of {len(found)} images"
        doubt = f"that eye is {found.status}: see its images.csv"
    print(f"Wrote {names} to {arguments.output}")
    if found.status == "ok":
        return TRUSTED
    say(doubt)
    return DOUBTFUL
