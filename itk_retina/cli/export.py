"""Write a result as files for stock transformix or for 3D Slicer.

elastix: TransformParameters.N.txt, both images and points. Give transformix the file with the highest N.
slicer:  both images, the registered one, the transform in 3D and points. Drop scene.mrml into Slicer.
"""

import argparse
from pathlib import Path

from itk_retina._util.log import say
from itk_retina._util.types import SIDES
from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.options import add_overwrite
from itk_retina.interop.export import TARGETS
from itk_retina.result import load


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", metavar="DIR", type=Path, help="the folder that `register` wrote")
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
    result = load(arguments.result)
    files = result.export(
        arguments.output,
        to=arguments.to,
        points=arguments.points,
        on=arguments.on,
        overwrite=arguments.overwrite,
    )
    print(f"Wrote {', '.join(path.name for path in files)} to {arguments.output}")
    if result.status == "ok":
        return TRUSTED
    say(f"that result is {result.status}: {result.reason}")
    return DOUBTFUL
