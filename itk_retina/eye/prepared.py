"""An image of an eye, ready to be registered with any other."""

from dataclasses import dataclass
from typing import Self

from itk_retina._util.types import Mask
from itk_retina.api import pyramid_of
from itk_retina.eye.given import Given
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Placement
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import resize_mask
from itk_retina.io.source import Source
from itk_retina.transforms import Transform
from itk_retina.verdict import Verdict


@dataclass(frozen=True, eq=False)
class Prepared:
    """The other attributes are those of its `Placement`."""

    pyramid: Pyramid
    source: Source
    outline: Outline
    excluded: Outline

    @classmethod
    def of(cls, given: Given, most_bytes: int, shown: Mask | None = None) -> Self:
        """A file's pixels are held up to `most_bytes`. `shown` stands for the field of view."""
        image, (mask, exclude) = given.source.read(), given.masks()
        size = image.geometry.size
        mask = resize_mask(shown, size) if mask is None and shown is not None else mask
        pyramid = pyramid_of(image, mask, given.called, retinal=True)
        if image.pixels.nbytes > most_bytes or given.source.reel:
            given.release()
            pyramid = pyramid.without_colours()
        outline = Outline.of(pyramid.mask, size)
        if exclude is None or not exclude.any():
            return cls(pyramid, given.source, outline, Outline(size))
        pyramid = pyramid.with_mask(resize_mask(pyramid.mask, size) & ~exclude)
        return cls(pyramid, given.source, outline, Outline.of(exclude, size))

    @classmethod
    def again(cls, placement: Placement) -> Self:
        """An image of an earlier eye, with the mask that it had there."""
        mask = placement.outline.mask() & ~placement.excluded.mask()
        pyramid = pyramid_of(placement.source.read(), mask, "earlier", retinal=True).without_colours()
        return cls(pyramid, placement.source, placement.outline, placement.excluded)

    def placed(self, to_canvas: Transform, verdict: Verdict) -> Placement:
        return Placement(self.source, to_canvas, verdict, self.outline, self.excluded)
