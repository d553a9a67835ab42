"""Points typed into a command, as the report's commands have them, so that those need no downloaded file."""

import argparse
import re


def file_or_points(text: str) -> str | list[list[float]]:
    """Rows of numbers as in "10,20,31.5,42;50,60,71,82", or else a file's path."""
    if not re.fullmatch(r"[-+.,;\d\s]+", text) or "," not in text:
        return text
    try:
        return [[float(cell) for cell in row.split(",")] for row in text.strip("; ").split(";")]
    except ValueError as error:
        raise argparse.ArgumentTypeError(
            "expected a file, or numbers with commas between them and semicolons between points"
        ) from error
