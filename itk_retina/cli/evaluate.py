"""Measure methods against the truth, into errors.csv, scores.csv and evaluation.html.

  itk-retina evaluate pairs.csv
  itk-retina evaluate pairs.csv --baselines
  itk-retina evaluate pairs.csv --method thesis --metric fnmi rmi:radius=5 mi:bins=256

The table is that of `batch`, with the truth in a column landmarks (a file of fixed_x, fixed_y, moving_x,
moving_y) or true_transform (an ITK or elastix file, or a result's folder). tolerance_px is the error that
counts as solved, and a same_eye of "no" makes any "ok" false.

Exit status: 0 if every trial ran, whatever its verdict, 3 if some could not, and 2 if none could.
"""

import argparse
from pathlib import Path

from itk_retina.cli import BAD_INPUT, DOUBTFUL, TRUSTED
from itk_retina.cli.batch import print_errors
from itk_retina.cli.options import add_overwrite
from itk_retina.cli.worker_options import add_workers, workers_from
from itk_retina.evaluation.evaluate import BASELINES, PAGE, SCORES, TRIALS, evaluate
from itk_retina.methods import METHODS


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pairs", metavar="PAIRS.csv", help="a table of pairs")
    add("-o", "--output", metavar="DIR", type=Path, default="evaluation", help="(default: evaluation)")
    add("--tolerance", metavar="PX", type=float, help="for rows with none (default: 1%% of the moving image)")
    add("--different-eyes", action="store_true", help="every pair is of two eyes, so every ok is false")
    add = parser.add_argument_group("what to compare").add_argument
    names = ", ".join([*METHODS, *BASELINES])
    add("--method", "--methods", nargs="+", action="extend", help=f"any of {names} (default: auto)")
    add("--metric", "--metrics", nargs="+", action="extend", help="each is tried with each of our methods")
    add("--baselines", action="store_true", help="add all the baselines that can take part")
    add("--transform", metavar="MODEL", help="for all methods, as in `register`")
    add("--scale", help="moving pixels per fixed pixel, for rows with none")
    add("--rotation", metavar="DEGREES", help='for our methods to search each way, or "full"')
    add_overwrite(parser)
    add_workers(parser)


def run(arguments: argparse.Namespace) -> int:
    names = ("baselines", "different_eyes", "transform", "scale", "rotation", "overwrite")
    evaluation = evaluate(
        arguments.pairs,
        arguments.output,
        methods=arguments.method or "auto",
        metrics=arguments.metric,
        tolerance_px=arguments.tolerance,
        **{name: value for name in names if (value := getattr(arguments, name)) is not None},
        **workers_from(arguments),
    )
    errors = [trial for trial in evaluation.trials if trial.status == "error"]
    print_errors(errors)
    print(evaluation)
    if not any(trial.errors or not trial.same_eye for trial in evaluation.trials):
        print("No pair has a truth to measure against: add a column landmarks, true_transform or same_eye.")
    print(f"Wrote {TRIALS}, {SCORES} and {arguments.output / PAGE}")
    return TRUSTED if not errors else BAD_INPUT if len(errors) == len(evaluation.trials) else DOUBTFUL
