"""Tables for a terminal."""

from collections.abc import Sequence


def aligned_text(rows: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in rows
    )
