"""The montage of an eye, in memory."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.progress import passing_bar
from itk_retina._util.threads import small_arrays
from itk_retina._util.types import Array
from itk_retina.eye.montage.painting import paint
from itk_retina.eye.montage.plan import plan_of
from itk_retina.io.images.request import MAX_PIXELS

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye


@dataclass(frozen=True, eq=False)
class Montage:
    """The union of an eye's fields as one picture.

    Attributes:
        pixels: grey or RGB, and zero where there is no retina.
        sources: for each pixel, the index of the image that it came from, or -1.
        from_canvas: the matrix from the eye's canvas to these pixels.
    """

    pixels: Array
    sources: Array
    from_canvas: Array


def montage_of(
    eye: "Eye",
    *,
    size: int | None = None,
    scale: float | None = None,
    images: Iterable[int] | None = None,
    progress: bool | None = None,
) -> Montage:
    """Join the fields of an eye, with their lighting evened and seams through plain retina.

    An image goes in if 1.5% of it is new or finer. One of another modality needs a quarter, unless it is
    listed in `images`, and keeps its own tones behind a hard edge. The reference's modality leads unless
    another covers half as much again. Margins, banners and text stay out, whatever the mask.

    The pixels have the leading image's type if that is uint8, uint16 or int16, and are otherwise float32. The
    limit is 250 megapixels, or 8.5 gigapixels for `write_montage`.

    Args:
        size: the most pixels that the longer side may have.
        scale: how many pixels span one of the reference's. By default, as many as in the finest image.
        images: the indices of those that may go in. The first leads, as by default the reference does.
        progress: whether to show a bar; by default, only on a terminal.

    Raises:
        InputError: if an image that was asked for failed to align, or the montage would be too large.
    """
    with working(progress) as tick:
        plan = plan_of(eye, images, tick)
        grid = plan.grid(size, scale, MAX_PIXELS)
        pixels = np.zeros((*grid.size[::-1], plan.channels), plan.dtype)
        sources = np.zeros(grid.size[::-1], plan.index_type)
        paint(plan, grid, pixels, sources, tick)
    sources -= 1
    return Montage(pixels if plan.channels > 1 else pixels[..., 0], sources, grid.from_canvas)


@contextmanager
def working(progress: bool | None) -> Iterator[Callable[[], object]]:
    """Gives the function to call for each step."""
    with small_arrays(), passing_bar(progress, desc="montage", unit=" steps") as bar:
        yield bar.update
