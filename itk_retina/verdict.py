"""Whether to trust an alignment, and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from itk_retina.error_field import ErrorField

Status = Literal["ok", "uncertain", "failed"]
STATUSES: tuple[Status, ...] = ("ok", "uncertain", "failed")


@dataclass(frozen=True)
class Window:
    """One square of the overlap, tested on its own.

    Attributes:
        x, y, width: its centre and width, in fixed pixels.
        correlation: of the two images in it, from -1 to 1.
        agrees: whether it supports the map; None where the images hold too little to tell.
    """

    x: float
    y: float
    width: float
    correlation: float
    agrees: bool | None


@dataclass(frozen=True)
class Verdict:
    """Whether to trust an alignment.

    Of a retinal pair's figures, `significance` is the evidence in nats that it is one eye, and must pass 34.
    `worst_region` is the evidence against the map in the worst block of windows, and must stay under 16.
    `slack` is the fraction of the score that survives a slide of the map, and must stay under 0.7.

    Attributes:
        status: "ok", "uncertain" or "failed".
        confidence: from 0 to 1. It ranks results, and is no probability.
        reason: why, in a sentence or two.
        figures, windows: the numbers and the local tests behind it.
        errors: how far off the map may be at each point; None if nothing supports it anywhere.
    """

    status: Status
    confidence: float
    reason: str
    figures: dict[str, float] = field(default_factory=dict)
    windows: tuple[Window, ...] = field(default=(), repr=False)
    errors: ErrorField | None = field(default=None, repr=False, compare=False)


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=STATUSES.index, default="ok")


def weakest(verdicts: Iterable[Verdict]) -> Verdict:
    """The least confident of those with the worst status."""
    return max(verdicts, key=lambda each: (STATUSES.index(each.status), -each.confidence))
