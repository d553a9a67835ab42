"""Register many pairs or eyes into DIR/<id>/, with summary.csv and index.html. Run it again to resume.

  itk-retina batch pairs.csv -o DIR
  itk-retina batch eyes.csv -o DIR
  itk-retina batch --fixed 'photos/*.jpg' --moving 'slo/*_ir.png' -o DIR
  itk-retina batch --fixed baseline.jpg --moving 'visits/*.jpg' -o DIR

A table of pairs has the columns fixed, moving and, if you like, id, fixed_mask, moving_mask, scale, rotation,
transform, method, start and start_landmarks. A table of eyes, as `sort` writes it, has a row for each image
and the columns eye and path. Paths count from the table's own folder.

For true sizes, pairs may have the columns fixed_spacing_mm, moving_spacing_mm, fixed_field_angle,
moving_field_angle and axial_length_mm; eyes may have spacing_mm, field_angle and axial_length_mm.

A row's scale outranks the file's, and the file's outranks the option. A spacing's column may end in _um.

In a pattern, * and ? match within a name, and **/ any folders. Two files make a pair when the wildcards
stand for the same text; if one pattern has more, its first ones count. An id is the file's name after the
folders that the wildcards matched, as in patient1_OD_slo. The index shows ids, so give your own in a
table if those folders bear patients' names.

Exit status: 0 if every pair is ok; 3 if not; 2 for bad input, or if no pair could be registered.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from itk_retina._util.log import say
from itk_retina.batch.cohort import register_batch
from itk_retina.batch.index import tally
from itk_retina.batch.listing import INDEX, SUMMARY, noun_in
from itk_retina.cli import BAD_INPUT, DOUBTFUL, TRUSTED
from itk_retina.cli.options import add_overwrite, add_settings, settings_from
from itk_retina.cli.pair_options import add_pair, pair_from
from itk_retina.cli.scale_options import add_pair_scale, pair_scale_from
from itk_retina.cli.worker_options import add_workers, workers_from

# Enough to show a mistake that every row shares; the CSV file has them all.
_ERRORS_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pairs", metavar="TABLE.csv", nargs="?", help="a table of pairs, or of eyes")
    parser.add_argument("--fixed", metavar="FILES", nargs="+", help="a pattern, or one baseline")
    parser.add_argument(
        "--moving", metavar="FILES", nargs="+", help="a pattern, or the baseline's follow-ups"
    )
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the results' folder")
    parser.add_argument("--no-report", action="store_true", help="write no report.html for each pair or eye")
    add_overwrite(parser)
    add_workers(parser)
    add_settings(parser)
    add_pair(parser)
    add_pair_scale(parser, "each fixed image, or each image of an eye, that has no scale")


def print_errors(errors: Sequence[Any]) -> None:
    """The first few different ones, of items that have an id and a reason."""
    for line in [*dict.fromkeys(f"{error.id}: {error.reason}" for error in errors)][:_ERRORS_SHOWN]:
        say(line)


def run(arguments: argparse.Namespace) -> int:
    given = {name: getattr(arguments, name) for name in ("fixed", "moving", "overwrite")}
    given |= workers_from(arguments) | settings_from(arguments) | pair_scale_from(arguments)
    folder = arguments.output
    pair, size = pair_from(arguments)
    outcomes = register_batch(
        arguments.pairs, folder, report=not arguments.no_report, pair=pair, size=size, **given
    )
    errors = [outcome for outcome in outcomes if outcome.status == "error"]
    print_errors(errors)
    lacking = [replace(outcome, reason=reason) for outcome in outcomes for reason in outcome.left_out]
    print_errors(lacking)
    noun = noun_in(folder)
    resumed = sum(outcome.resumed for outcome in outcomes)
    print(tally(outcomes, noun) + (f" ({resumed} from an earlier run)" if resumed else ""))
    if lacking:
        words = "Left out {} of the images" if noun == "eye" else "No pair/ for {} of them"
        print(words.format(len(lacking)))
    if by_hand := sum(outcome.by_hand for outcome in outcomes):
        print(f"Kept {by_hand} that you corrected or changed by hand; --overwrite registers those again")
    if doubtful := sum(outcome.scale.status == "uncertain" for outcome in outcomes):
        print(f"The scale of {doubtful} of them is uncertain; see scale_status in {SUMMARY}")
    print(f"Wrote {folder / SUMMARY} and {folder / INDEX}")
    if len(errors) == len(outcomes):
        return BAD_INPUT
    trusted = all(outcome.status in ("ok", "single") for outcome in outcomes)
    return TRUSTED if trusted and not lacking else DOUBTFUL
