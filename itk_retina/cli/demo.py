"""Register a bundled fundus photograph to an SLO image simulated from it, and print the true error."""

import argparse
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from itk_retina._util.types import Array
from itk_retina.api import register
from itk_retina.cli.options import add_overwrite
from itk_retina.cli.register import finish
from itk_retina.errors import InputError
from itk_retina.images.image import Image
from itk_retina.io.folder import placing
from itk_retina.io.images.read import read_image
from itk_retina.io.images.write import write_image
from itk_retina.simulate import CREDIT, PHOTOGRAPH, photograph, simulate_slo


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=Path,
        default=Path("itk-retina-demo"),
        help="default: %(default)s",
    )
    add_overwrite(parser)
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")


def run(arguments: argparse.Namespace) -> int:
    colour = photograph()
    slo = simulate_slo(colour)
    fixed, moving = arguments.output / "fundus.jpg", arguments.output / "slo.png"
    writers = partial(shutil.copyfile, PHOTOGRAPH), partial(write_image, Image.from_array(slo.pixels))
    for path, pixels, write in zip((fixed, moving), (colour, slo.pixels), writers, strict=True):
        if not _holds(path, pixels):
            with placing(path, overwrite=arguments.overwrite) as temporary:
                write(temporary)
    result = register(fixed, moving)
    points, truth = slo.landmarks()
    error = float(np.linalg.norm(result.fixed_to_moving(points) - truth, axis=1).mean())
    if not arguments.json:
        print(f"{CREDIT}\nThe SLO image is simulated from it, so the true map is known.\n")
    status = finish(result, arguments.output, arguments, simulated=True, true_error_px=error)
    if not arguments.json:
        print(f"True error: {error:.2f} SLO pixels on average. Open {arguments.output / 'report.html'}")
    return status


def _holds(path: Path, pixels: Array) -> bool:
    with suppress(InputError):
        return np.array_equal(read_image(path).pixels, pixels)
    return False
