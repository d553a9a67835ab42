"""Which way up the eye is: the one anatomical frame in which the quadrants of both images are named."""

import itertools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np

from itk_retina._util.types import SIDES, Array, Points, SideName
from itk_retina.anatomy.disc.find import find_in_photograph
from itk_retina.anatomy.disc.scale import Spacings, pixel_sides
from itk_retina.anatomy.disc.vessel_axis import vessel_axis
from itk_retina.errors import InputError
from itk_retina.transforms.fit import rotation_matrix

if TYPE_CHECKING:
    from itk_retina.result import Result

# An image as it is stored, as its direction matrix lays it in physical space, or once rotated clockwise.
Upright = Literal[
    "fixed", "moving", "fixed_physical", "moving_physical", "fixed_90", "fixed_180", "fixed_270"
]
UPRIGHTS: tuple[Upright, ...] = get_args(Upright)
# A tilted head and cyclotorsion rotate two upright images against each other by up to this many degrees.
MAX_TILT = 15.0
# An upright image has its large vessels within the first of these degrees of the vertical, and none has them
# beyond the second.
VESSELS_ALONG, VESSELS_ACROSS = 25.0, 50.0


@dataclass(frozen=True, eq=False)
class Frame:
    """The columns of `axes` are the upright eye's rightwards and downwards, on the image `on`."""

    name: Upright
    on: SideName
    axes: Array = field(repr=False)

    @classmethod
    def of(cls, result: "Result", name: Upright) -> Self:
        on: SideName = "fixed" if name.startswith("fixed") else "moving"
        how = name.partition("_")[2]
        if how == "physical":
            return cls(name, on, np.linalg.inv(np.reshape(getattr(result, on).geometry.direction, (2, 2))))
        return cls(name, on, rotation_matrix(-int(how or 0)))


@dataclass(frozen=True, eq=False)
class Orientation:
    """What a result's files and vessels say of the way up."""

    result: "Result"
    spacings: Spacings

    @property
    def choices(self) -> list[Frame]:
        """Every frame that a user may name, but for a physical one that is the stored one."""
        frames = [Frame.of(self.result, name) for name in UPRIGHTS]
        return [each for each in frames if each.name in SIDES or not np.allclose(each.axes, np.eye(2))]

    def found(self) -> tuple[Frame, str | None]:
        """The frame that both images bear out, or else the vessels; or the likeliest, and the doubt."""
        # Only an image with a scale has angles that are known to be true.
        first = "moving" if self.spacings["moving"] and not self.spacings["fixed"] else "fixed"
        stated = [each for each in reversed(self.choices) if not each.name[-1].isdigit()]
        stated.sort(key=lambda each: each.on != first)
        pairs = [pair for pair in itertools.combinations(stated, 2) if pair[0].on != pair[1].on]
        agreed = [pair[0] for pair in sorted(pairs, key=self._rotation) if self._rotation(pair) <= MAX_TILT]
        if self._are_one(agreed):
            return agreed[0], None
        if frame := self._by_vessels(agreed or stated):
            return frame, None
        if agreed:
            return agreed[0], "The files' direction matrices rotate or mirror both images"
        if np.isinf(degrees := self._rotation(pairs[0])):
            return stated[0], "One image mirrors the other"
        return stated[0], f"One image is rotated by {degrees:.0f} degrees against the other"

    def lies_across(self, frame: Frame, outline: Points, on: SideName) -> bool:
        """Whether the vessels run across the frame's vertical.

        Those round the outline are quick to test, but it may be no disc's, so the finder has the last word.
        """
        try:
            axis = vessel_axis(getattr(self.result, on).image, outline)
        except InputError:  # an outline can be measured after the images have gone
            return False
        if axis is not None and self._tilt(frame, axis, on) <= VESSELS_ALONG:
            return False
        found = self._found_axis()
        return found is not None and self._tilt(frame, *found) > VESSELS_ACROSS

    def _by_vessels(self, frames: list[Frame]) -> Frame | None:
        """Their axis has no sign, so it tells no half turn or mirror image from the upright one."""
        if (found := self._found_axis()) is None:
            return None
        possible = [each for each in frames if self._tilt(each, *found) <= VESSELS_ACROSS]
        sure = self._are_one(possible) and self._tilt(possible[0], *found) <= VESSELS_ALONG
        return possible[0] if sure else None

    def _found_axis(self) -> tuple[Points, SideName] | None:
        """That of the vessels round a disc that is surely one, and its image."""
        if self.result.status == "failed" or not self.result.fixed.retinal:
            return None
        try:
            images = {side: getattr(self.result, side).image for side in SIDES}
            disc, on = find_in_photograph(images)
        except InputError:  # they have gone, or are too small
            return None
        axis = vessel_axis(images[on], disc.outline) if disc.status == "ok" else None
        return None if axis is None else (axis, on)

    def _are_one(self, frames: list[Frame]) -> bool:
        return bool(frames) and all(self._rotation((frames[0], other)) <= MAX_TILT for other in frames)

    def _rotation(self, pair: tuple[Frame, Frame]) -> float:
        """The degrees between two frames; infinite if one mirrors the other."""
        (a, b), (c, d) = np.linalg.solve(*map(self._in_moving_pixels, pair))
        return abs(float(np.degrees(np.arctan2(c - b, a + d)))) if a * d > b * c else np.inf

    def _tilt(self, frame: Frame, step: Points, on: SideName) -> float:
        """The degrees between a frame's vertical and a step in an image's pixels."""
        across, along = np.abs(np.linalg.solve(self._in_moving_pixels(frame), self._to_moving(on) @ step))
        return float(np.degrees(np.arctan2(across, along)))

    def _in_moving_pixels(self, frame: Frame) -> Array:
        sides = pixel_sides(getattr(self.result, frame.on).geometry, self.spacings[frame.on])
        return self._to_moving(frame.on) / sides @ frame.axes

    def _to_moving(self, side: SideName) -> Array:
        return self.result.map.affine[:2, :2] if side == "fixed" else np.eye(2)
