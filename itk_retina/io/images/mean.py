"""`#mean`: the average of a file's frames, aligned and without the bad ones."""

from collections.abc import Callable

import numpy as np

from itk_retina._util.threads import small_arrays
from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.io.images.request import Request


def aligned_mean(request: Request, count: int, page: Callable[[int], Array]) -> Array | None:
    """None if the frames are too small or too plain to hold anything that could move."""
    from itk_retina.tracking.frame import MIN_SIDE_PX
    from itk_retina.tracking.series import Series

    if min(page(0).shape[:2]) < MIN_SIDE_PX or all(_is_plain(page(index)) for index in range(count)):
        return None
    with small_arrays():
        series = Series.of(lambda index: (Image.from_array(page(index)), None), range(count))
        if series is None or len(series.followed) <= series.missed / 2:
            raise request.error(
                "its frames do not match each other, so they have no aligned mean; choose one by its number, "
                'or write "unaligned" for "mean" to average them as they lie'
            )
        return series.mean()


def _is_plain(pixels: Array) -> bool:
    return bool(np.all(pixels == pixels[0, 0]))
