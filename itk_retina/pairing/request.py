"""Which pair is asked for: its crop and its size."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from itk_retina.errors import InputError
from itk_retina.io.images.request import MAX_PIXELS

Crop = Literal["overlap", "fixed", "moving", "union"]
CROPS: tuple[Crop, ...] = get_args(Crop)
# The side of a square, a width and a height, or None for an image's own resolution.
Size = int | Sequence[int] | None


@dataclass(frozen=True)
class PairRequest:
    crop: Crop
    size: tuple[int, int] | None

    @classmethod
    def of(cls, crop: Crop, size: Size) -> Self:
        if not isinstance(crop, str) or crop not in CROPS:
            raise InputError(f"crop: expected one of {', '.join(CROPS)}, got {crop!r}")
        return cls(crop, None if size is None else checked_size(size))

    @classmethod
    def if_any(cls, crop: Crop | None, size: Size) -> Self | None:
        """From options, of which either asks for a pair."""
        return None if crop is None and size is None else cls.of("overlap" if crop is None else crop, size)


def checked_size(given: Any) -> tuple[int, int]:
    """As a width and a height."""
    given = given.tolist() if isinstance(given, np.ndarray) else given
    sides = given if isinstance(given, tuple | list) else (given, given)
    whole = all(isinstance(each, numbers.Integral) and not isinstance(each, bool) for each in sides)
    if len(sides) != 2 or not whole or min(sides) < 1:
        raise InputError(
            f"size: expected a whole number of pixels above 0, or a width and a height, got {given!r}"
        )
    width, height = map(int, sides)
    if width * height > MAX_PIXELS:
        raise InputError(
            f"size: {width} x {height} is past the limit of {MAX_PIXELS // 10**6} megapixels; ask for less"
        )
    return width, height
