"""A covariance measure at every whole-pixel translation of a small image over a larger one (thesis 5.6.1)."""

from collections.abc import Iterable

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.features.stack import checked_mask, checked_pixels, usable
from itk_retina.metrics.catalogue import MetricLike, as_metric
from itk_retina.metrics.covariance.measures import CovarianceMeasure
from itk_retina.metrics.covariance.translations import SlidingSums


def translation_surfaces(
    metric: MetricLike,
    large: Array,
    smalls: Iterable[Array],
    mask: Mask | None = None,
    large_mask: Mask | None = None,
) -> Array:
    """The value of FNMI, RMI, FMI or NIMI wherever a small 2D image lies wholly within the large one.

    `smalls` are images of one shape, such as the rotations of one, and share `mask`. Entry [i, y, x] compares
    smalls[i] with the window of `large` whose first pixel is (x, y); it is NaN if the mask then covers a
    pixel outside `large_mask`. The features of `large` are taken once from the whole of it, so near a
    window's border they see the pixels beyond, where a call on the cropped window would mirror.
    """
    metric = as_metric(metric)
    if not isinstance(metric, CovarianceMeasure):
        raise InputError(f"metric '{metric}' has no fast surface: use fnmi, rmi, fmi or nimi")
    large = checked_pixels(large, "large", spatial=True)
    images = [checked_pixels(small, "each of smalls", spatial=True) for small in smalls]
    shapes = {image.shape for image in images}
    if (
        large.ndim != 2
        or len(shapes) != 1
        or images[0].ndim != 2
        or np.greater(images[0].shape, large.shape).any()
    ):
        raise InputError(
            f"smalls: expected 2D images of one shape that fits in {large.shape}, got {sorted(shapes)}"
        )
    (shape,) = shapes
    mask = usable(checked_mask(mask, shape), *images)
    large_mask = usable(checked_mask(large_mask, large.shape), large)
    covered = np.ones(shape, bool) if mask is None else mask
    valid = metric.valid_windows(covered)
    names, radius = metric.layout()
    if np.count_nonzero(valid) <= 2 * (len(names) + 1) * (2 * radius + 1) ** 2:
        raise InputError(f"smalls: too few pixels for metric '{metric}'; give larger images or a larger mask")
    if large_mask is not None and not large_mask.any():
        raise InputError("large_mask: no pixel is inside it; true marks the pixels to compare")
    places = places_within(covered, np.ones(large.shape, bool) if large_mask is None else large_mask)
    sums = SlidingSums(np.array(metric.stack(large, large_mask).channels, np.float64), valid, radius, places)
    return np.array([sums.surface(metric.stack(image, mask).channels) for image in images])


def places_within(mask: Mask, large_mask: Mask) -> Mask:
    """Where the first pixel of `mask` may lie for all of it to be inside `large_mask`."""
    return cv2.matchTemplate((~large_mask).astype(np.float32), mask.astype(np.float32), cv2.TM_CCORR) < 0.5
