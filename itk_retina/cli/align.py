"""Align all images of one eye: visits, modalities, the fields of a montage, or the frames of a video.

  itk-retina align FILE... -o DIR
  itk-retina align NEW... -o DIR --add
  itk-retina align -o DIR --add --field-angle 45 --axial-length 25.1

A video, a multi-page TIFF, a DICOM film or a folder stands for all of its images. They count from 0.
Writes eye.json, images.csv, the montage and report.html; for a series, also its mean, stack and motion.

--add passes over the images that the eye has, and with no FILE only writes the folder again. Without --add,
the images are aligned anew, and all may move a little. Exit status: 0 if every image is ok, and else 3.
"""

import argparse
import json
import os
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from itk_retina.anatomy.scale.given import ScaleRequest
from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.options import add_overwrite
from itk_retina.cli.register import print_scale, relisting_cohort
from itk_retina.cli.scale_options import add_scale, scale_from
from itk_retina.errors import InputError
from itk_retina.eye.align import align, extended
from itk_retina.eye.eye import Eye
from itk_retina.eye.eye_json import FOLDER
from itk_retina.eye.folder import TABLE, save
from itk_retina.eye.given import expanded
from itk_retina.eye.load import load_eye
from itk_retina.eye.report.words import names_of, tally
from itk_retina.eye.scaling import check_named
from itk_retina.io.folder import Inputs, same_file

# The reasons of so many doubtful images are printed.
MAX_REASONS = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", metavar="FILE", nargs="*", help="in any order")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the eye's folder")
    parser.add_argument("--add", action="store_true", help="add to the eye in DIR, whose images do not move")
    add_overwrite(parser)
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    known = parser.add_argument_group("what you know (none is needed)")
    known.add_argument(
        "--reference",
        metavar="FILE|N",
        help="the image whose grid the results have (default: the first that fits)",
    )
    each = "one for all, or one for each FILE with - for none"
    known.add_argument("--masks", metavar="MASK", nargs="+", help=f"non-zero where pixels count; {each}")
    known.add_argument("--exclude", metavar="MASK", nargs="+", help=f"non-zero on what to leave out; {each}")
    known.add_argument(
        "--stills", action="store_true", help="they are no frames: leave out no blurred or dark one"
    )
    add_scale(parser)
    montage = parser.add_argument_group("the montage")
    montage.add_argument(
        "--montage",
        type=str.lower,
        choices=("png", "tif", "none"),
        help="tif is tiled (default: png, if that will do)",
    )
    montage.add_argument(
        "--montage-size", metavar="PX", type=int, help="the most that its longer side may have"
    )
    montage.add_argument(
        "--montage-of", metavar="N", type=int, nargs="+", help="only these images; the first leads"
    )


def run(arguments: argparse.Namespace) -> int:
    folder, known = arguments.output, {key: _masks(getattr(arguments, key)) for key in ("masks", "exclude")}
    known["track"], suffix = not arguments.stills, arguments.montage
    sizes = scale_from(arguments)
    if arguments.add:
        if arguments.reference is not None:
            raise InputError("--reference: an eye that is added to keeps its own")
        size = ScaleRequest.of(arguments.spacing_mm, arguments.field_angle, arguments.axial_length_mm)
        check_named(size, arguments.spacing_of, adding=bool(arguments.images))
        eye = load_eye(folder)
        suffix = suffix or ("tif" if "montage.tif" in FOLDER.files_in(folder) else None)
        eye = (
            extended(eye, arguments.images, progress=None, only_new=True, **known)
            if arguments.images
            else eye
        ).with_scale(**sizes)
    else:
        earlier = FOLDER.read(folder)  # whether it is of the same images shows only once they are read
        FOLDER.check(
            folder, [TABLE], Inputs(earlier.made_from if earlier else ()), overwrite=arguments.overwrite
        )
        eye = align(
            arguments.images, reference=_reference(arguments.reference, arguments.images), **known, **sizes
        )
    montage = {"suffix": suffix, "size": arguments.montage_size, "images": arguments.montage_of}
    with relisting_cohort(folder):
        files = save(
            eye,
            folder,
            report=True,
            montage=None if arguments.montage == "none" else montage,
            overwrite=arguments.overwrite,
        )
    if arguments.json:
        print(json.dumps(_summary(eye) | {"files": [str(path) for path in files]}, indent=1))
    else:
        _print(eye)
        print_scale(eye.scale_summary, *(each.source for each in eye.placements))
        names = ", ".join(path.name for path in files if not path.name.startswith("image_"))
        print(f"Wrote {names} to {folder}")
    return TRUSTED if eye.status == "ok" else DOUBTFUL


def _masks(typed: Sequence[str] | None) -> Any:
    paths = [None if each == "-" else each for each in typed or "-"]
    return paths[0] if len(paths) == 1 else paths


def _reference(typed: str | None, images: Sequence[str]) -> int | None:
    """Of a file with several images, the first."""
    if typed is None:
        return None
    for place, image in enumerate(images):
        if typed == image or (os.path.lexists(typed) and same_file(typed, image)):
            return len(expanded(images[:place], None, None))
    if not (typed.isascii() and typed.isdigit()):
        raise InputError(
            f"--reference: {typed} is none of the images; give one as typed, or its index from 0"
        )
    return int(typed)


def _summary(eye: Eye) -> dict[str, Any]:
    images = [
        {"name": each.source.name}
        | {key: getattr(each.verdict, key) for key in ("status", "confidence", "reason")}
        for each in eye.placements
    ]
    return {
        "status": eye.status,
        "reference": eye.reference,
        "seconds": round(eye.seconds, 3),
        "scale": asdict(eye.scale_summary),
        "images": images,
    }


def _print(eye: Eye) -> None:
    names, statuses, reasons = names_of(eye), eye.statuses, eye.reasons
    print(f"{eye.status.upper()}: {tally(eye)}, in {eye.seconds:.1f} s. Reference: {names[eye.reference]}")
    doubtful = [index for index, status in enumerate(statuses) if status != "ok"]
    for index in doubtful[:MAX_REASONS]:
        line = f"{index}, {names[index]}: {statuses[index]}. {reasons[index]}"
        print(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    "))
    if doubtful[MAX_REASONS:]:
        print(f"  {TABLE} has {len(doubtful) - MAX_REASONS} more.")
