"""Which way up the eye is: the one anatomical frame in which the quadrants of both images are named."""

import itertools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from itk_retina._util.types import SIDES, Array, SideName
from itk_retina.anatomy.disc.scale import Spacings, pixel_sides

if TYPE_CHECKING:
    from itk_retina.result import Result

# An image as its pixels are stored, or as its direction matrix lays them in physical space.
Upright = Literal["fixed", "moving", "fixed-physical", "moving-physical"]
UPRIGHTS: tuple[Upright, ...] = get_args(Upright)
# A tilted head and cyclotorsion rotate two upright images against each other by up to this many degrees.
MAX_TILT = 15.0


@dataclass(frozen=True, eq=False)
class Frame:
    """The columns of `axes` are the upright eye's rightwards and downwards, on the image `on`."""

    name: Upright
    on: SideName
    axes: Array = field(repr=False)

    @classmethod
    def of(cls, result: "Result", name: Upright) -> "Frame":
        on: SideName = "fixed" if name.startswith("fixed") else "moving"
        direction = np.reshape(getattr(result, on).geometry.direction, (2, 2))
        return cls(name, on, np.eye(2) if name == on else np.linalg.inv(direction))


def frames_of(result: "Result", spacings: Spacings) -> list[Frame]:
    """Each way in which one of the images may be upright, the likeliest first.

    An image that alone has a scale comes first, since only its angles are known to be true.
    """
    frames = [Frame.of(result, name) for name in reversed(UPRIGHTS)]
    distinct = [each for each in frames if each.name in SIDES or not np.allclose(each.axes, np.eye(2))]
    first = "moving" if spacings["moving"] and not spacings["fixed"] else "fixed"
    return sorted(distinct, key=lambda each: each.on != first)


def upright_frame(result: "Result", spacings: Spacings) -> tuple[Frame, str | None]:
    """The frame that both images bear out; or else the likeliest, and why it is in doubt."""
    frames = frames_of(result, spacings)
    sides = [pixel_sides(getattr(result, side).geometry, spacings[side]) for side in SIDES]
    to_moving = {"fixed": np.diag(sides[1]) @ result.map.affine[:2, :2] / sides[0], "moving": np.eye(2)}

    def degrees(pair: tuple[Frame, Frame]) -> float:
        """The rotation between two frames, which is infinite if one mirrors the other."""
        (a, b), (c, d) = np.linalg.solve(*(to_moving[each.on] @ each.axes for each in pair))
        return abs(float(np.degrees(np.arctan2(c - b, a + d)))) if a * d > b * c else np.inf

    pairs = [pair for pair in itertools.combinations(frames, 2) if pair[0].on != pair[1].on]
    agreed = [pair[0] for pair in sorted(pairs, key=degrees) if degrees(pair) <= MAX_TILT]
    if agreed and all(degrees((agreed[0], other)) <= MAX_TILT for other in agreed):
        return agreed[0], None
    if agreed:
        return frames[0], "The files' direction matrices rotate or mirror both images"
    if np.isinf(angle := degrees(pairs[0])):
        return frames[0], "One image mirrors the other"
    return frames[0], f"One image is rotated by {angle:.0f} degrees against the other"
