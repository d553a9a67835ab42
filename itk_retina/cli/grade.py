"""Learn your grades from the review pages, and give them to new results.

  itk-retina grade train grades.csv RESULTS -o grader.json --pairs pairs.csv
  itk-retina grade apply grader.json RESULTS -o graded.csv

RESULTS is the folder of `batch` or of `evaluate`. Results with no truth go by their verdict's figures.
Exit status: 3 if some results lack the figures to be graded by.
"""

import argparse
from collections import Counter
from pathlib import Path

from itk_retina.cli import DOUBTFUL, TRUSTED, add_verbose
from itk_retina.cli.options import add_overwrite
from itk_retina.io.folder import refuse_inputs
from itk_retina.studies.grading.grader import load_grader, train_grader


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    train = actions.add_parser("train", help="train decision trees, and show their confusion matrices")
    train.add_argument("grades", metavar="GRADES.csv", nargs="+", help="tables of id and grade")
    train.add_argument("--inputs", metavar="FIGURE", nargs="+", default=(), help="train one tree, on these")
    apply = actions.add_parser("apply", help="grade results")
    apply.add_argument("grader", metavar="GRADER.json", help="what `grade train` wrote")
    for action, output in ((train, "grader.json"), (apply, "graded.csv")):
        add_verbose(action)
        add_overwrite(action)
        add = action.add_argument
        add("results", metavar="RESULTS", help="the folder of `batch` or `evaluate`, or its errors.csv")
        add("-o", "--output", metavar="FILE", type=Path, default=output, help=f"(default: {output})")
        add("--pairs", metavar="PAIRS.csv", help="the truth, for the errors of a batch's results")
        add("--method", help="take only this method of an evaluation")


def run(arguments: argparse.Namespace) -> int:
    which = {"pairs": arguments.pairs, "method": arguments.method}
    training = arguments.action == "train"
    refuse_inputs(
        arguments.output, [*(arguments.grades if training else [arguments.grader]), arguments.pairs]
    )
    if training:
        grader = train_grader(arguments.grades, arguments.results, inputs=arguments.inputs, **which)
        grader.save(arguments.output, overwrite=arguments.overwrite)
        print(f"{grader}\nWrote {arguments.output}")
        return TRUSTED
    graded = load_grader(arguments.grader).apply(
        arguments.results, arguments.output, overwrite=arguments.overwrite, **which
    )
    for method in dict.fromkeys(each.method for each in graded):
        own = sorted((each for each in graded if each.method == method), key=lambda each: -(each.grade or 0))
        counts = Counter(each.name for each in own)
        print(f"{method or 'results'}: {', '.join(f'{count} {name}' for name, count in counts.items())}")
    print(f"Wrote {arguments.output}")
    return TRUSTED if all(each.grade for each in graded) else DOUBTFUL
