"""Whether to trust an alignment, and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["ok", "uncertain", "failed"]
STATUSES: tuple[Status, ...] = ("ok", "uncertain", "failed")


@dataclass(frozen=True)
class Window:
    """One square of the overlap, tested on its own. Its centre and width are in fixed pixels.

    `agrees` is None where the images hold too little to tell. `correlation` runs from -1 to 1.
    """

    x: float
    y: float
    width: float
    correlation: float
    agrees: bool | None


@dataclass(frozen=True)
class Verdict:
    """`confidence` runs from 0 to 1, and `figures` holds the numbers behind the `reason`."""

    status: Status
    confidence: float
    reason: str
    figures: dict[str, float] = field(default_factory=dict)
    windows: tuple[Window, ...] = field(default=(), repr=False)


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=STATUSES.index, default="ok")
