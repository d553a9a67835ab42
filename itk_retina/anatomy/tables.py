"""Measurements as a table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from itk_retina.io.tables import write_table


def write_rows(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Under the names that the first row has."""
    cells = [[round(cell, 6) if isinstance(cell, float) else cell for cell in row.values()] for row in rows]
    write_table(path, [*rows[0]], cells)
