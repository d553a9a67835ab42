"""What an eye is made of: a placement for each image, and the links between them."""

from dataclasses import dataclass, field

from itk_retina.eye.outline import Outline
from itk_retina.io.source import Source
from itk_retina.transforms import Transform
from itk_retina.verdict import Verdict


@dataclass(frozen=True, eq=False)
class Link:
    """Two images of an eye, registered to each other.

    Attributes:
        fixed, moving: their indices.
        map: from the fixed image's pixels to the moving one's, as this pair alone has it.
        verdict: on that map.
        guided: whether the other links said where to look, and no search.
        false: whether a loop through it would not close. A false link counts for nothing.
    """

    fixed: int
    moving: int
    map: Transform = field(repr=False)
    verdict: Verdict = field(repr=False)
    guided: bool = False
    false: bool = False

    @property
    def ends(self) -> frozenset[int]:
        return frozenset((self.fixed, self.moving))

    def other(self, end: int) -> int:
        return self.fixed + self.moving - end


@dataclass(frozen=True, eq=False)
class Placement:
    """One image of an eye, and where it lies.

    Attributes:
        source: the image.
        to_canvas: from its pixels to the canvas that all share, which has the reference's scale and way up.
        verdict: on that map, which means nothing if the status is "failed".
        outline: its field of view, or the mask that was given for it.
        excluded: the part of that which was left out of the fit.
    """

    source: Source
    to_canvas: Transform = field(repr=False)
    verdict: Verdict
    outline: Outline = field(repr=False)
    excluded: Outline = field(repr=False)
