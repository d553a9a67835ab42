"""Align MOVING to FIXED, and say whether to trust the result.

Writes result.json, transform.h5, the registered image and report.html, also when the result is doubtful.
"""

import argparse
import json
import textwrap
from pathlib import Path
from typing import Any

from itk_retina.api import register
from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.options import add_settings, settings_from
from itk_retina.io.result_folder import summary
from itk_retina.methods.settings import PAIR_KEYS
from itk_retina.result import Result


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fixed", metavar="FIXED", help="the image whose grid the result has")
    parser.add_argument("moving", metavar="MOVING", help="the image to align to it")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the result's folder")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    add_settings(parser)
    known = parser.add_argument_group("what you know of this pair")
    known.add_argument("--fixed-mask", metavar="FILE", help="non-zero where FIXED counts")
    known.add_argument("--moving-mask", metavar="FILE", help="non-zero where MOVING counts")
    known.add_argument(
        "--landmarks", metavar="FILE", help="a few rows of fixed_x, fixed_y, moving_x, moving_y"
    )
    known.add_argument(
        "--start", metavar="PATH", help="an earlier result, or an ITK or elastix transform file"
    )


def run(arguments: argparse.Namespace) -> int:
    known = {name: getattr(arguments, name) for name in PAIR_KEYS}
    result = register(arguments.fixed, arguments.moving, **known, **settings_from(arguments))
    return finish(result, arguments.output, as_json=arguments.json)


def finish(result: Result, folder: Path, *, as_json: bool, **more: Any) -> int:
    """Save a result, print its summary with `more` in the JSON, and give the exit status."""
    files = result.save(folder)
    if as_json:
        print(json.dumps(summary(result) | more | {"files": [str(path) for path in files]}, indent=1))
    else:
        print(f"{result.status.upper()} (confidence {result.confidence:.2f})")
        print(textwrap.fill(result.reason, 100))
        print(f"Map: {result.model}, scale {result.map.scale:.3g}, found in {result.seconds:.2f} s")
        # Not every console has the micro sign.
        print(f"Error (95%): {result.error_summary}".replace("\N{MICRO SIGN}", "u"))
        print(f"Wrote {', '.join(path.name for path in files)} to {folder}")
    return TRUSTED if result.status == "ok" else DOUBTFUL
