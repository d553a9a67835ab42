"""A study's findings as surfaces.csv, and as the summary that is printed."""

from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.text import aligned_text
from itk_retina.io.tables import write_table
from itk_retina.studies.surface.figures import Figures
from itk_retina.studies.surface.plot import SEARCHES

if TYPE_CHECKING:
    from itk_retina.studies.surface.study import Finding

COLUMNS = ("id", "metric", "search", "truth", *(each.name for each in fields(Figures)))
_HEADINGS = (
    *("metric", "peak off px", "peak off deg", "distinctiveness"),
    *("local maxima", "capture px", "risk", "converge"),
)
_FORMATS = (".1f", ".1f", ".3f", ".0f", ".1f", ".0%", ".0%")


def by_metric(findings: Sequence["Finding"], search: str) -> dict[str, list[Figures]]:
    grouped: dict[str, list[Figures]] = {}
    for finding in findings:
        grouped.setdefault(finding.metric, []).append(getattr(finding, search))
    return grouped


def write_findings(findings: Sequence["Finding"], path: Path) -> None:
    rows = (
        [each.id, each.metric, title, each.truth, *(round(x, 4) for x in astuple(getattr(each, search)))]
        for each in findings
        for search, title in SEARCHES.items()
    )
    write_table(path, COLUMNS, rows)


def summary_of(findings: Sequence["Finding"]) -> str:
    count, parts = len({finding.id for finding in findings}), []
    for search, title in SEARCHES.items():
        rows = [
            [metric, *map(format, np.mean([astuple(each) for each in figures], axis=0), _FORMATS)]
            for metric, figures in by_metric(findings, search).items()
        ]
        heading = f"Over {title}" + (f", as the mean of {count} pairs:" if count > 1 else ":")
        parts.append(f"{heading}\n{aligned_text([_HEADINGS, *rows])}")
    if any(finding.truth == "registered" for finding in findings):
        parts.append("Where no truth was given, the registration's own result stands for it.")
    return "\n\n".join(parts)
