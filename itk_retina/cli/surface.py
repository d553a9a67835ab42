"""Study measures by their surfaces over translation and rotation, about the true alignment.

  itk-retina surface fundus.jpg slo.png --metric fnmi rmi mi:bins=16
  itk-retina surface pairs.csv --metric fnmi fmi

The table is that of `evaluate`. Where no truth is given, a trusted registration stands for it.
Writes surfaces.csv and pictures. Exit status: 3 if some pairs of a table have no surface.
"""

import argparse
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.batch import print_errors
from itk_retina.cli.options import add_overwrite
from itk_retina.cli.worker_options import add_workers, workers_from
from itk_retina.errors import InputError
from itk_retina.studies.surface.study import TABLE, Sampling, study_surface, study_surfaces


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("fixed", metavar="FIXED|PAIRS.csv", help="an image, or a table of pairs")
    add("moving", metavar="MOVING", nargs="?", help="the other image")
    add("-o", "--output", metavar="DIR", type=Path, default="surfaces", help="(default: surfaces)")
    add("--metric", "--metrics", nargs="+", action="extend", help="the measures to study (default: fnmi)")
    add = parser.add_argument_group("for one pair").add_argument
    add("--landmarks", metavar="FILE", help="the truth, as rows of fixed_x, fixed_y, moving_x, moving_y")
    add("--true-transform", metavar="PATH", help="the truth, as a result or an ITK or elastix file")
    add("--fixed-mask", metavar="FILE", help="non-zero where FIXED counts")
    add("--moving-mask", metavar="FILE", help="non-zero where MOVING counts")
    add = parser.add_argument_group("where to sample (default: the thesis's coarse level)").add_argument
    add("--size", metavar="PX", type=int, help=f"the template's width (default: {Sampling.size})")
    add("--rotations", metavar="N", type=int, help=f"an odd number (default: {Sampling.rotations})")
    add("--step-deg", metavar="DEGREES", type=float, help=f"between them (default: {Sampling.step_deg})")
    add(
        "--reach",
        metavar="WIDTHS",
        type=float,
        help=f"to move each way at most (default: {Sampling.reach:g})",
    )
    add("--no-field", dest="field", action="store_false", help="the images are not retinal: use them whole")
    add_overwrite(parser)
    add_workers(parser)


def run(arguments: argparse.Namespace) -> int:
    def given(*names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(arguments, name)) is not None}

    folder, metrics = arguments.output, arguments.metric or "fnmi"
    sampling = given(*(field.name for field in fields(Sampling)))
    known = given("landmarks", "true_transform", "fixed_mask", "moving_mask")
    where = workers_from(arguments)
    if misplaced := where if arguments.moving else known:
        use = "a table of pairs" if arguments.moving else "one pair; a table has it as a column"
        raise InputError(f"--{min(misplaced).replace('_', '-')} is for {use}")
    if arguments.moving:
        study = study_surface(arguments.fixed, arguments.moving, metrics, **known, **sampling)
        print(study)
        print(f"Wrote {' and '.join(map(str, study.save(folder, overwrite=arguments.overwrite)))}")
        return TRUSTED
    cohort = study_surfaces(
        arguments.fixed, folder, metrics=metrics, overwrite=arguments.overwrite, **where, **sampling
    )
    print_errors([SimpleNamespace(id=name, reason=reason) for name, reason in cohort.errors.items()])
    print(cohort)
    if cohort.errors:
        print(f"Left out, with no surface: {', '.join(cohort.errors)}")
    print(f"Wrote {folder / TABLE} and its pictures")
    return DOUBTFUL if cohort.errors else TRUSTED
