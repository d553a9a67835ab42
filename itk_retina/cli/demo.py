"""Register an SLO image simulated from a bundled photograph, and make a montage of seven fields of it."""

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
from itk_retina.eye.align import align
from itk_retina.images.image import Image
from itk_retina.io.folder import Writer, placing
from itk_retina.io.images.read import read_image
from itk_retina.io.images.write import write_image
from itk_retina.simulate import CREDIT, FIELDS, PHOTOGRAPH, photograph, simulate_fields, simulate_slo

FIELD_PX = 384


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
    _provide(fixed, colour, partial(shutil.copyfile, PHOTOGRAPH), overwrite=arguments.overwrite)
    _provide(moving, slo.pixels, overwrite=arguments.overwrite)
    montage = _montage(colour, arguments.output, overwrite=arguments.overwrite)
    result = register(fixed, moving)
    points, truth = slo.landmarks()
    error = float(np.linalg.norm(result.fixed_to_moving(points) - truth, axis=1).mean())
    if not arguments.json:
        print(f"{CREDIT}\nThe SLO image is simulated from it, so the true map is known.\n")
    status = finish(
        result, arguments.output, arguments, simulated=True, true_error_px=error, montage=str(montage)
    )
    if not arguments.json:
        print(f"True error: {error:.2f} SLO pixels on average. Open {arguments.output / 'report.html'}")
        print(f"\nSeven fields were also cut from the photograph, aligned and joined. Open {montage}")
    return status


def _montage(colour: Array, output: Path, *, overwrite: bool) -> Path:
    paths = [output / "fields" / f"field_{index}.png" for index in range(len(FIELDS))]
    for path, field in zip(paths, simulate_fields(colour, size=FIELD_PX), strict=True):
        _provide(path, field.pixels, overwrite=overwrite)
    align(paths).save(output / "eye", overwrite=overwrite)
    return output / "eye" / "montage.png"


def _provide(path: Path, pixels: Array, write: Writer | None = None, *, overwrite: bool) -> None:
    if not _holds(path, pixels):
        with placing(path, overwrite=overwrite) as temporary:
            (write or partial(write_image, Image.from_array(pixels)))(temporary)


def _holds(path: Path, pixels: Array) -> bool:
    with suppress(InputError):
        return np.array_equal(read_image(path).pixels, pixels)
    return False
