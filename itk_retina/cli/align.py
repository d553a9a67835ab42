"""Align all images of one eye: visits, modalities, the fields of a montage, or the frames of a video."""

import argparse
from pathlib import Path

from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.options import add_overwrite
from itk_retina.eye.align import align


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", metavar="FILE", nargs="+", help="the images")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the eye's folder")
    add_overwrite(parser)


def run(arguments: argparse.Namespace) -> int:
    eye = align(arguments.images)
    eye.save(arguments.output, overwrite=arguments.overwrite)
    return TRUSTED if eye.status == "ok" else DOUBTFUL
