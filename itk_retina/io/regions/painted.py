"""A region that is painted as a mask, a label map or a map of probabilities."""

import numpy as np
import shapely
from shapely import MultiPolygon

from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry, apply_matrix
from itk_retina.images.image import Image, ImageLike
from itk_retina.images.lying_on import lying_on
from itk_retina.io.images.mask import non_zero
from itk_retina.io.images.read import as_image
from itk_retina.io.regions.polygons import areas_of, of_mask

# A soft mask has more values than this, and this fraction of its edges' pixels differ from both neighbours.
FEW_VALUES, RAMPS = 2, 1 / 3
# With more than this fraction of its pixels far from both extremes, it is a picture of the eye.
MAX_GREY = 0.25
# A mask that marks more than this fraction of its frame's edge marks the background.
MAX_EDGE = 0.9
# A mask that changes along its rows more often than this is noise.
MAX_RUNS = 100_000


def read_painted(given: ImageLike, grid: Geometry, called: str, other: str) -> MultiPolygon:
    """In the pixels of `grid`. In messages, `called` names the mask and `other` its image."""
    advice = "give the mask of that image, at its size"
    image, matrix = lying_on(as_image(given, called, use="mask"), grid, called, other, advice)
    mask = _marked(image, called)
    if np.count_nonzero(mask[:, 1:] != mask[:, :-1]) > MAX_RUNS:
        raise InputError(f"{called}: is speckled all over, and no mask of a region; remove the noise")
    # One that is cropped to its region may well be marked all round.
    if (
        image.geometry.size == grid.size
        and np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]].mean() > MAX_EDGE
    ):
        raise InputError(f"{called}: its background is not zero; invert it, or paint the region on black")
    to_grid = np.linalg.inv(matrix)
    return areas_of(shapely.transform(of_mask(mask), lambda points: apply_matrix(to_grid, points)))


def _marked(image: Image, called: str) -> Mask:
    """A soft edge is cut at half its height, where it was drawn: all of it would widen the region."""
    channels = np.moveaxis(image.pixels.reshape(*image.geometry.shape, -1), -1, 0)
    floats = (np.nan_to_num(each.astype(np.float32), posinf=0, neginf=0) for each in channels[::-1])
    values = max(floats, key=np.ptp)  # of equals, alpha
    if image.segmentation or not _is_graded(values):
        return non_zero(image)
    height = float(values.max())
    if ((values > 0.1 * height) & (values < 0.9 * height)).mean() > MAX_GREY:
        raise InputError(f"{called}: is a picture, and no mask; give one that is zero outside the region")
    # Probabilities that stay low mark nothing.
    return values > (max(height, 1) / 2)


def _is_graded(values: Array) -> bool:
    """Whether its values between zero and the top pass through ramps. Those of labels lie in plateaus."""
    steps, inner = values[:, 1:] != values[:, :-1], values[:, 1:-1]
    at_step = (steps[:, 1:] | steps[:, :-1]) & (inner != 0) & (inner < values.max())
    on_ramp = (steps[:, 1:] & steps[:, :-1])[at_step]
    return len(np.unique(inner[at_step])) > FEW_VALUES and bool(on_ramp.mean() > RAMPS)
