"""Points as elastix and transformix write them."""

import re
from pathlib import Path

from itk_retina._util.types import Points
from itk_retina.errors import InputError
from itk_retina.io.points import bare_numbers


def parse(text: str, path: Path) -> tuple[Points, bool] | None:
    """The points, and whether they are physical positions and not pixels; None for another kind of file."""
    if head := re.match(r"\s*(index|point)\s+(\d{1,9})[ \t]*\n", text, re.IGNORECASE):
        points = bare_numbers(text[head.end() :], path, first_line=head[0].count("\n") + 1)
        if points is None or len(points) != int(head[2]):
            raise InputError(
                f"{path}: announces {head[2]} points but holds {0 if points is None else len(points)}"
            )
        return points, head[1].lower() == "point"
    if "OutputPoint" in text and text.startswith("Point"):
        found = [re.search(r"OutputPoint = \[([^]]*)]|$", line)[1] or "" for line in text.strip().split("\n")]  # type: ignore[index]
        points = bare_numbers("\n".join(found), path) if all(found) else None
        if points is None:
            raise InputError(f"{path}: a line has no OutputPoint; is transformix's file cut off?")
        return points, True
    return None


def as_text(physical: Points) -> str:
    return f"point\n{len(physical)}\n" + "".join(" ".join(map(repr, row)) + "\n" for row in physical.tolist())
