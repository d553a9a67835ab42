"""The options of every command that works through many pairs."""

import argparse
from typing import Any

from itk_retina._util.workers import TIME_LIMIT_SECONDS


def add_workers(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where to run")
    group.add_argument("-j", "--workers", metavar="N", type=int, help="processes (default: one a core)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    group.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="show a bar (default: on a terminal)"
    )
    group.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=float,
        help=f"stop a pair that takes longer (default: {TIME_LIMIT_SECONDS}; inf for no limit)",
    )


def workers_from(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, as keywords of `run_jobs`."""
    names = ("workers", "scheduler", "progress", "time_limit")
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}
