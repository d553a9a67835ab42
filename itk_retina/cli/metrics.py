"""List the similarity measures that --metric takes, or describe one.

Write a measure as NAME or NAME:OPTION=VALUE,OPTION=VALUE, with + between the items of a list:

  mi:bins=scott      fnmi:features=Lw:2+Lvvv:2,radius=1      weighted:metrics=[mi:bins=32]+ncc,weights=1+0.5
"""

import argparse
import dataclasses
import inspect
import re
import shutil
import textwrap

from itk_retina._util.options import checked_choice
from itk_retina._util.specs import default_options
from itk_retina.cli import TRUSTED
from itk_retina.features import PRESETS
from itk_retina.metrics import METRICS
from itk_retina.metrics.bins import RULES
from itk_retina.metrics.histogram import DENSITIES
from itk_retina.metrics.structural import COMPANIONS

CHOICES = {
    "features": f"L, up to four of w and v, and a sigma, as in Lw:2+Lvvv:2; or {', '.join(PRESETS)}",
    "bins": f"a number, or {', '.join(RULES)}",
    "density": ", ".join(DENSITIES),
    "companion": ", ".join(COMPANIONS),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="the measure to describe")


def run(arguments: argparse.Namespace) -> int:
    names = [checked_choice(arguments.name.partition(":")[0], "NAME", METRICS)] if arguments.name else METRICS
    shown: set[str] = set()
    for name in names:
        options = default_options(METRICS[name])
        shown.update(options)
        # A family's options are described once, in the class that its members share.
        family = [each for each in METRICS[name].__mro__ if each is METRICS[name] or _adds_options(each)]
        summary, *details = (part for each in family for part in _paragraphs(each))
        _print(name, summary)
        if options:
            _print("", "  ".join(f"{option}={default}" for option, default in options.items()))
        if arguments.name:
            for paragraph in details:
                _print("", paragraph)
    print()
    for option, choices in CHOICES.items():
        if option in shown:
            _print(f"{option}=", choices)
    if not arguments.name:
        print("\nUse one as in --metric mi:bins=32,density=spline. For more, run itk-retina metrics NAME.")
    return TRUSTED


def _adds_options(parent: type) -> bool:
    return dataclasses.is_dataclass(parent) and bool(dataclasses.fields(parent))


def _print(label: str, text: str) -> None:
    indent = max(map(len, METRICS)) + 2
    width = max(shutil.get_terminal_size().columns, 60)
    print(textwrap.fill(text, width, initial_indent=label.ljust(indent), subsequent_indent=" " * indent))


def _paragraphs(measure: type) -> list[str]:
    """Of its docstring, without the sections that are for Python's users."""
    return re.split(r"\n\n(?:Args|Examples):", inspect.cleandoc(measure.__doc__ or ""))[0].split("\n\n")
