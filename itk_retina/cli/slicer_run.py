"""What the 3D Slicer module runs, with the arguments that its XML describes."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from itk_retina._util.atomic import write_text
from itk_retina._util.types import Points
from itk_retina.api import register
from itk_retina.cli import TRUSTED, exit_status
from itk_retina.errors import InputError
from itk_retina.images.image import Image
from itk_retina.interop.points import read_points
from itk_retina.interop.slicer.export import write_transform_in_3d
from itk_retina.interop.slicer.space import as_volume
from itk_retina.io.images.read import read_image
from itk_retina.io.images.write import write_image

_PATHS = (
    *("outputTransform", "outputVolume", "returnparameterfile"),
    *("fixedMask", "movingMask", "fixedLandmarks", "movingLandmarks", "initialTransform"),
)


def main(argv: Sequence[str] | None = None) -> int:
    """A doubtful result exits with 0 too, since Slicer discards the outputs of any other status."""
    parser = argparse.ArgumentParser(prog="ITKRetina", description=__doc__)
    parser.add_argument("fixedVolume")
    parser.add_argument("movingVolume")
    for name in _PATHS:
        parser.add_argument(f"--{name}")
    for name, default in (("method", "auto"), ("transformModel", "automatic"), ("metric", "")):
        parser.add_argument(f"--{name}", default=default)
    parser.add_argument("--scale", type=float, default=0.0)
    parser.add_argument("--rotation", type=float, default=-1.0)
    return exit_status(lambda: _run(parser.parse_args(argv)))


def _run(arguments: argparse.Namespace) -> int:
    print("<filter-start><filter-name>ITKRetina</filter-name></filter-start>")
    _progress(0.05, "Reading")
    fixed, moving = read_image(arguments.fixedVolume), read_image(arguments.movingVolume)
    _progress(0.25, "Registering")
    result = register(
        fixed,
        moving,
        method=arguments.method,
        metric=arguments.metric.strip() or None,
        transform=None if arguments.transformModel == "automatic" else arguments.transformModel,
        scale=arguments.scale or None,
        rotation=None if arguments.rotation < 0 else arguments.rotation,
        fixed_mask=arguments.fixedMask or None,
        moving_mask=arguments.movingMask or None,
        landmarks=_landmarks(arguments, fixed, moving),
        start=arguments.initialTransform or None,
    )
    _progress(0.75, "Writing")
    if arguments.outputTransform:
        write_transform_in_3d(result, Path(arguments.outputTransform))
    if arguments.outputVolume:
        write_image(as_volume(result.warp(moving)), arguments.outputVolume)
    reason = " ".join(result.reason.split())
    if arguments.returnparameterfile:
        returned = f"status = {result.status}\nconfidence = {result.confidence:.3f}\nreason = {reason}\n"
        write_text(returned, arguments.returnparameterfile)
    print(f"{result.status}: {reason}", file=sys.stdout if result.status == "ok" else sys.stderr)
    _progress(1, f"The result is {result.status}")
    print("<filter-end><filter-name>ITKRetina</filter-name></filter-end>")
    return TRUSTED


def _landmarks(arguments: argparse.Namespace, fixed: Image, moving: Image) -> tuple[Points, Points] | None:
    if not arguments.fixedLandmarks and not arguments.movingLandmarks:
        return None
    if not arguments.fixedLandmarks or not arguments.movingLandmarks:
        raise InputError("landmarks: choose a point list for both images, or for neither")
    return (
        read_points(arguments.fixedLandmarks, fixed.geometry).points,
        read_points(arguments.movingLandmarks, moving.geometry).points,
    )


def _progress(fraction: float, doing: str) -> None:
    print(
        f"<filter-comment>{doing}</filter-comment>\n<filter-progress>{fraction}</filter-progress>", flush=True
    )


if __name__ == "__main__":
    sys.exit(main())
