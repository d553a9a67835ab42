"""What one image alone shows to be no retina: other panels, an uneven surround, stripes."""

from itk_retina.images.pyramid import Pyramid
from itk_retina.stages.marks.aperture import within_aperture
from itk_retina.stages.marks.panels import fundus_panel
from itk_retina.stages.marks.stripes import without_stripes

# Panels side by side make a page at least this oblong.
OBLONG = 1.3


def retina_of(image: Pyramid, *, masked: bool) -> Pyramid:
    """A user's mask stands. Other anatomy keeps its straight edges, unless it is a page of panels."""
    if image.geometry.ndim != 2:
        return image
    image = without_stripes(image) if image.retinal else image
    size = image.geometry.size
    if masked or not (image.retinal or max(size) > OBLONG * min(size)):
        return image
    if (panel := fundus_panel(image)) is not image:
        image = without_stripes(panel)
    return within_aperture(image) if image.retinal else image
