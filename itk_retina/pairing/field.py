"""Where an image shows retina, pixel by pixel."""

from dataclasses import replace

import numpy as np

from itk_retina._util.types import Mask
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import erode, resize_mask
from itk_retina.report.imaged_field import FIELD_PX
from itk_retina.report.lettering import lines_of_text
from itk_retina.report.pictures import Picture
from itk_retina.report.scene import WHOLE_PX, Side
from itk_retina.stages.marks import retina_of

# The edge of a field or a banner is blurred over this many of the pixels on which it is sought.
RIM_PX = 2


def field_of(side: Side) -> Mask:
    """What a page would show of the image, and a registration would use.

    The first has no banner or text, and the second no rim, no bay of the surround, and no transparent or
    non-finite pixel. Both are sought as in a retinal image, which it may be under any method.
    """
    geometry, small = side.geometry, Picture.of(side.image).part(side.box, WHOLE_PX)
    text = [apply_matrix(small.to_image, box) for box in lines_of_text(small.pixels)]
    shown = Picture(np.ones(geometry.shape, np.uint8), side.box).only(replace(side, retinal=True).edge, text)
    field = erode(shown.pixels.view(np.bool_), round(RIM_PX * max(max(geometry.size) / FIELD_PX, 1)))
    used = retina_of(Pyramid(side.image), masked=False)
    if 2 * used.contains(side.matched).sum() < len(side.matched):  # the user's mask has chosen another panel
        used = Pyramid(side.image)
    return field & resize_mask(used.mask, geometry.size)
