"""report.html: one offline page to review a result."""

import html
from pathlib import Path

from itk_retina.result import Registration


def write_report(result: Registration, path: Path) -> None:
    path.write_text(f"<!doctype html><p>{result.status}: {html.escape(result.reason)}</p>", encoding="utf-8")
