"""`align`: from any number of images of one eye, as users give them, to an `Eye`."""

import time
from collections.abc import Callable, Mapping

import numpy as np

from itk_retina._util.log import say
from itk_retina._util.progress import passing_bar
from itk_retina._util.threads import side_by_side, small_arrays
from itk_retina._util.types import PathLike
from itk_retina.anatomy.scale.given import NumberLike, ScaleRequest, SpacingLike
from itk_retina.errors import InputError
from itk_retina.eye.eye import Eye
from itk_retina.eye.given import MAX_FRAMES, Given, Images, Masks, expanded
from itk_retina.eye.parts import Placement
from itk_retina.eye.placing import Placed, place, place_around
from itk_retina.eye.prepared import Prepared
from itk_retina.eye.scaling import check_named, scaled
from itk_retina.eye.series.finding import prepared_frame, series_among
from itk_retina.eye.series.frames import frames_of, is_tracked
from itk_retina.tracking.series import Series

# The pixels of files are kept up to this many bytes in all. The rest are read again when they are needed.
HELD_BYTES = 2**28
# Of images that are no frames of a series. All are in memory at once, and any two may be compared.
MAX_IMAGES = 300


def align(
    images: Images,
    *,
    reference: int | None = None,
    masks: Masks = None,
    exclude: Masks = None,
    track: bool = True,
    progress: bool | None = None,
    spacing_mm: SpacingLike | None = None,
    field_angle: NumberLike | None = None,
    axial_length_mm: NumberLike | None = None,
    spacing_of: int | PathLike | None = None,
) -> Eye:
    """Align two or more images of one eye, in any order and any mix of modality, size and field.

    An image is "ok" if a chain of "ok" links joins it to the reference. It is "uncertain" if every chain has
    an uncertain link, or if its links contradict each other. Each image needs one overlap that `register`
    could find.

    It uses the default method, and takes no volumes. An eye holds up to 20,000 images, of which 300 may be
    stills. Frames are read again when they are needed, so their file must not change.

    Args:
        images: a list or any iterable of paths, NumPy arrays, or SimpleITK or ITK images. A video, a
            multi-page TIFF, a DICOM film, a folder or an array of frames stands for all of its images, alone
            or in the list.
        reference: the index of the image whose grid and way up the results have, counting every frame. By
            default it is the first that belongs to the eye and, in a series, is sharp and steady.
        masks: images that are non-zero where pixels count, as for `register`: one for all, or a list with a
            mask or None for each entry of `images`, or for each frame.
        exclude: likewise, non-zero where pixels are left out of the fit, as a lesion that changes should be.
        track: whether many images of one size may be frames, of which the blurred and dark ones are left out.
        progress: whether to show a bar; by default, only on a terminal.
        spacing_mm, field_angle: for true sizes where no file states them: a pixel's size, as one number or as
            x, y, or else the degrees across the field. The eye keeps it, and the alignment does not change.
        axial_length_mm: the eye's, which corrects every scale for its magnification.
        spacing_of: the image (index or name) that the size is of; by default `reference`, or the first.

    Raises:
        InputError: for bad input only. An image that matches no other has the status "failed".

    Examples:
        >>> import itk_retina
        >>> eye = itk_retina.align(["fundus.jpg", "slo.png"])
        >>> eye.statuses
        ['ok', 'ok']
        >>> eye.between(1, 0).warp().shape  # the photograph on the SLO image's grid
        (512, 512, 3)
    """
    size = ScaleRequest.of(spacing_mm, field_angle, axial_length_mm)
    check_named(size, spacing_of)
    began, given = time.perf_counter(), expanded(images, masks, exclude)
    if len(given) < 2:
        if given and given[0].source:  # what cannot be read has a better message
            raise InputError(f"{given[0].called}: is one image; give two or more, or a video or a stack")
        raise InputError("images: expected two or more, got none")
    is_index = isinstance(reference, int | np.integer) and not isinstance(reference, bool)
    if reference is not None and not (is_index and 0 <= reference < len(given)):
        raise InputError(
            f"reference: expected the index of an image, from 0 to {len(given) - 1}, got {reference!r}"
        )
    eye = _aligned(None, given, None if reference is None else int(reference), progress, began, track=track)
    return scaled(eye, size, spacing_of, int(reference or 0))


def extended(
    eye: Eye,
    images: Images,
    *,
    masks: Masks,
    exclude: Masks,
    track: bool,
    progress: bool | None,
    only_new: bool = False,
) -> Eye:
    """`Eye.add`. With `only_new`, an image that the eye has already is passed over."""
    began, given = time.perf_counter(), expanded(images, masks, exclude, MAX_FRAMES - len(eye))
    if not given:
        raise InputError("images: expected one or more to add, got none")
    if only_new:
        known, count = {each.source.identity for each in eye.placements}, len(given)
        given = [each for each in given if each.identity() not in known]
        if len(given) < count:
            say(f"passed over {count - len(given)} of the images, which the eye has already")
    return _aligned(eye, given, eye.reference, progress, began, track=track) if given else eye


@small_arrays()
def _aligned(
    earlier: Eye | None,
    images: list[Given],
    reference: int | None,
    progress: bool | None,
    began: float,
    *,
    track: bool,
) -> Eye:
    placements = dict(enumerate(earlier.placements if earlier else ()))
    given = dict(enumerate(images, len(placements)))

    with passing_bar(progress, unit="frame", total=len(given)) as bar:
        series = series_among(given, reference, bar.update) if track else []
    ready = _prepared(placements, given, series)
    # A reference that has matched nothing yet may give way.
    pinned = (
        {index: placements[index] for index in earlier.placed if index in ready}
        if earlier and earlier.placed[1:]
        else {}
    )
    with passing_bar(progress, unit="pair") as bar:
        if series and not pinned:
            found = _placed_with_series(ready, reference, series, bar.update)
        else:
            found = place(ready, reference, pinned, bar.update)
    for index in found.maps:
        placements[index] = ready[index].placed(found.maps[index], found.verdicts[index])
    links = [*(earlier.links if earlier else ()), *found.links]
    for one in series:
        frames, own_links = frames_of(one, given, placements[one.reference])
        placements, links = placements | frames, links + own_links
    if reference is None or placements[reference].verdict.status == "failed":
        reference = found.reference
    return Eye(
        tuple(placements[i] for i in sorted(placements)), reference, tuple(links), time.perf_counter() - began
    )


def _prepared(
    earlier: Mapping[int, Placement], given: Mapping[int, Given], series: list[Series]
) -> dict[int, Prepared]:
    """The images that are to be placed by links. Of a series, that is only its reference."""
    keys, frames = (
        {each.reference: each for each in series},
        {index for each in series for index in each.tracks},
    )
    wanted = [index for index, each in earlier.items() if not is_tracked(each)]
    wanted += [index for index in given if index not in frames]
    if len(wanted) > MAX_IMAGES:
        raise InputError(
            f"images: {len(wanted):,} are no frames of a series, which is past the limit of {MAX_IMAGES}; "
            "give fewer, or `sort` them first if they are of several eyes"
        )

    def prepared(index: int) -> Prepared:
        if index in keys:
            return prepared_frame(keys[index], given[index], index)
        return (
            Prepared.of(given[index], HELD_BYTES // len(wanted))
            if index in given
            else Prepared.again(earlier[index])
        )

    return dict(zip(wanted, side_by_side(prepared, wanted), strict=True))


def _placed_with_series(
    ready: Mapping[int, Prepared], reference: int | None, series: list[Series], tried: Callable[[], object]
) -> Placed:
    """`place` counts a series as one image, so the longest is pinned lest it lose to a few strangers."""
    key = max(
        series, key=lambda each: (reference in (each.reference, *each.followed), len(each.followed))
    ).reference
    first = min(ready) if reference is None else reference
    if first in ready and first != key:
        found = place(ready, reference, {}, tried)
        if found.verdicts[key].status != "failed" or (found.reference == reference and found.links):
            return found
    return place_around(ready, key, tried)
