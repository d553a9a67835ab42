"""`align`: from any number of images of one eye, as users give them, to an `Eye`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from itk_retina._util.threads import side_by_side, small_arrays
from itk_retina.api import prepared
from itk_retina.errors import InputError
from itk_retina.eye.eye import Eye
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Placement
from itk_retina.eye.placing import place
from itk_retina.images.image import ImageLike
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import resize_mask
from itk_retina.io.images.mask import as_mask
from itk_retina.io.source import Source
from itk_retina.stages.marks import retina_of

# The pixels of files are kept up to this many bytes in all. The rest are read again when they are needed.
HELD_BYTES = 2**28

Masks = Sequence[ImageLike | None] | None


def align(
    images: Sequence[ImageLike],
    *,
    reference: int | None = None,
    masks: Masks = None,
    exclude: Masks = None,
    progress: bool | None = None,
) -> Eye:
    """Align two or more images of one eye, in any order and any mix of modality, size and field.

    Args:
        images: paths, NumPy arrays, or SimpleITK or ITK images.
        reference: the index of the image whose grid and way up the results have. By default it is the first
            that belongs to the eye.
        masks: for each image, None or an image that is non-zero where pixels count, as for `register`.
        exclude: likewise, non-zero where pixels are left out of the fit, as a lesion that changes should be.
        progress: whether to show a bar; by default, only on a terminal.

    Raises:
        InputError: for bad input only. An image that matches no other has the status "failed".
    """
    images = list(images)
    if len(images) < 2:
        raise InputError(f"images: expected two or more, got {len(images)}")
    if reference is not None and not (
        isinstance(reference, int | np.integer) and 0 <= reference < len(images)
    ):
        raise InputError(f"reference: expected the index of an image, from 0 to {len(images) - 1}")
    return _aligned(None, images, reference, masks, exclude, progress)


def extended(
    eye: Eye, images: Sequence[ImageLike], *, masks: Masks, exclude: Masks, progress: bool | None
) -> Eye:
    """`Eye.add`."""
    return _aligned(eye, list(images), eye.reference, masks, exclude, progress)


@dataclass(frozen=True, eq=False)
class _Prepared:
    source: Source
    pyramid: Pyramid
    outline: Outline
    excluded: Outline


@small_arrays()
def _aligned(
    earlier: Eye | None,
    images: list[ImageLike],
    reference: int | None,
    masks: Masks,
    exclude: Masks,
    progress: bool | None,
) -> Eye:
    began, before = time.perf_counter(), earlier.placements if earlier else ()
    given = zip(
        images, _each(masks, "masks", len(images)), _each(exclude, "exclude", len(images)), strict=True
    )
    share = HELD_BYTES // len(images)
    ready = side_by_side(_again, before)
    ready += side_by_side(lambda item: _prepared(item[0], *item[1], share), [*enumerate(given, len(before))])
    pinned = {index: before[index] for index in earlier.placed} if earlier else {}
    with tqdm(unit="pair", disable=None if progress is None else not progress, delay=2, leave=False) as bar:
        pyramids, outlines = (
            {i: getattr(each, key) for i, each in enumerate(ready)} for key in ("pyramid", "outline")
        )
        found = place(pyramids, outlines, reference, pinned, bar.update)
    placements = tuple(
        pinned.get(index)
        or Placement(each.source, found.maps[index], found.verdicts[index], each.outline, each.excluded)
        for index, each in enumerate(ready)
    )
    links = (*(earlier.links if earlier else ()), *found.links)
    return Eye(placements, found.reference, links, time.perf_counter() - began)


def _each(given: Masks, called: str, count: int) -> Sequence[ImageLike | None]:
    if given is not None and (not isinstance(given, list | tuple) or len(given) != count):
        raise InputError(f"{called}: expected a list with a mask or None for each of the {count} images")
    return [None] * count if given is None else given


def _prepared(
    index: int, image: ImageLike, mask: ImageLike | None, exclude: ImageLike | None, share: int
) -> _Prepared:
    pyramid = prepared(image, mask, f"images[{index}]", retinal=True)
    source, size = Source.of(pyramid.image, retinal=True), pyramid.geometry.size
    if len(size) != 2:
        raise InputError(
            f"{source.given or f'images[{index}]'}: is a volume; give a slice or a projection of it"
        )
    if pyramid.image.pixels.nbytes > share:
        source, pyramid = source.released(), pyramid.without_colours()
    outline = Outline.of(pyramid.mask, size)
    if exclude is None:
        return _Prepared(source, pyramid, outline, Outline(size))
    left_out = as_mask(exclude, pyramid.geometry, f"images[{index}]")
    pyramid = pyramid.with_mask(resize_mask(pyramid.mask, size) & ~left_out)
    return _Prepared(source, pyramid, outline, Outline.of(left_out, size))


def _again(placement: Placement) -> _Prepared:
    """An image of an earlier eye, with the mask that it had there."""
    mask = placement.outline.mask() & ~placement.excluded.mask()
    pyramid = retina_of(Pyramid(placement.source.read(), mask), masked=True).without_colours()
    return _Prepared(placement.source, pyramid, placement.outline, placement.excluded)
