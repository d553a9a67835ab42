"""One image, a result or an eye, as what all three are to anatomy: images with maps between them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

from itk_retina._util.types import Points
from itk_retina.io.source import Source
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.lattice import outline, whole_box
from itk_retina.verdict import Status

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye
    from itk_retina.eye.parts import Placement
    from itk_retina.result import Result


@dataclass(frozen=True, eq=False)
class AlignedImages:
    """Of a result, the fixed image is 0 and the moving one 1. A failed image has no place on the others.

    Attributes:
        sources, statuses: of each image.
        reference: the index of an eye's reference, or of a result's fixed image.
        between: gives the result for two of them.
        placements: an eye's, and else none.
        fixed_to_moving: a result's map.
    """

    sources: tuple[Source, ...]
    statuses: tuple[Status, ...]
    reference: int
    between: Callable[[int, int], "Result"] | None = None
    placements: tuple["Placement", ...] = ()
    fixed_to_moving: Transform | None = None

    @classmethod
    def of_image(cls, source: Source) -> Self:
        return cls((source,), ("ok",), 0)

    @classmethod
    def of_result(cls, result: "Result") -> Self:
        sources, between = (result.fixed, result.moving), partial(_between, result)
        return cls(sources, ("ok", result.status), 0, between, fixed_to_moving=result.map)

    @classmethod
    def of_eye(cls, eye: "Eye") -> Self:
        sources = tuple(each.source for each in eye.placements)
        return cls(sources, tuple(eye.statuses), eye.reference, eye.between, eye.placements)

    @property
    def placed(self) -> list[int]:
        """The images that did not fail, the reference first."""
        placed = (index for index, status in enumerate(self.statuses) if status != "failed")
        return sorted(placed, key=lambda index: index != self.reference)

    def map(self, start: int, end: int) -> Transform:
        """From one image's pixels to another's."""
        return self.between(start, end).map if self.between and start != end else Map.identity()

    def quick_map(self, start: int, end: int, *, far: bool = False) -> Transform:
        """As `map`, without the cost of a verdict. With `far` it also holds far beyond the `end` image."""
        if start == end or not self.placements:
            own: Transform = Map.identity()
            if self.fixed_to_moving and start != end:
                own = self.fixed_to_moving.inverse if start else self.fixed_to_moving
            return Map(own.affine) if far else own
        last = self.placements[end].to_canvas
        return self.placements[start].to_canvas.then((Map(last.affine) if far else last).inverse)

    def hull(self, image: int) -> Points:
        """A convex polygon around what it shows: an eye knows the field of view, and else it is the frame."""
        if self.placements:
            return self.placements[image].outline.hull
        return outline(whole_box(self.sources[image].geometry.size), 16)

    def status(self, start: int, end: int) -> Status:
        """Of that map."""
        return self.between(start, end).status if self.between and start != end else "ok"

    def name(self, image: int) -> str:
        """For messages."""
        name = self.sources[image].name
        return f"image {image}" + (f" ({name})" if name else "")


def _between(result: "Result", fixed: int, _: int) -> "Result":
    """Not a closure: a result keeps its anatomy, and must still pickle."""
    return result.inverse() if fixed else result
