"""Choose FNMI's features for your kind of pairs, into a file for `register --settings`.

  itk-retina select-features pairs.csv -o settings.json
  itk-retina select-features pairs.csv --floating --candidates Lw:1 Lw:2 Lw:4 Lww:2 Lvv:2

The table is that of `evaluate`, with a truth in every row. Each step registers every pair once for each
candidate. Without --method, that is the thesis's rigid registration.
"""

import argparse
from functools import partial
from pathlib import Path

from itk_retina.cli import TRUSTED
from itk_retina.cli.options import add_overwrite, add_settings, settings_from
from itk_retina.cli.worker_options import add_workers, workers_from
from itk_retina.studies.selection import CANDIDATES, CRITERIA, select_features


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pairs", metavar="PAIRS.csv", help="a table of pairs with their truth")
    add("-o", "--output", metavar="FILE", type=Path, default="settings.json", help="(default: settings.json)")
    add(
        "--candidates",
        metavar="FEATURE",
        nargs="+",
        default=CANDIDATES,
        help=f"(default: the thesis's {len(CANDIDATES)})",
    )
    add("--most", metavar="N", type=int, default=4, help="features to take at most (default: 4)")
    add("--floating", action="store_true", help="let the search drop a feature again")
    add(
        "--criterion",
        choices=CRITERIA,
        default="corner",
        help="the error whose mean counts (default: corner)",
    )
    add_overwrite(parser)
    add_workers(parser)
    add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    names = ("candidates", "most", "floating", "criterion", "overwrite")
    given = (
        {name: getattr(arguments, name) for name in names}
        | workers_from(arguments)
        | settings_from(arguments)
    )
    print(select_features(arguments.pairs, arguments.output, on_step=partial(print, flush=True), **given))
    print(f"Wrote {arguments.output}")
    return TRUSTED
