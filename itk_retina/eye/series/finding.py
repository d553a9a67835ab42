"""Which of the images given are frames of a series, and what the tracker makes of them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from itertools import pairwise

import numpy as np

from itk_retina._util.types import Mask
from itk_retina.eye.given import FEW, Given
from itk_retina.eye.linking import Linker
from itk_retina.eye.parts import Link
from itk_retina.eye.prepared import Prepared
from itk_retina.images.image import Image
from itk_retina.stages.locate.retinal import BEYOND_DOUBT
from itk_retina.tracking.frame import Camera
from itk_retina.tracking.series import Series

# So many frames of one file or array are tried as a series. Images on their own need more than `FEW`.
MIN_FRAMES = 5
# Under this many images on their own may be stills. Those that the tracker leaves get every search.
STILLS = 50
# In a series, most frames lie within this fraction of a side from the one before. Fields lie further apart.
STEP = 0.35
# Images on their own that leave the reference behind in steps of this fraction are tiles, whose loops count.
TILE_STEP = 0.1
# Of the frames that the tracker leaves, so many and this fraction of all may be registered in vain.
MISSES, MISSED_FRACTION = 6, 0.005
# So many of those get a search over scale and rotation too, after the glance that all get.
SEARCHES = 2
# A match that ends in doubt costs as much as so many plain misses.
DOUBTFUL = 3


def series_among(
    given: Mapping[int, Given], reference: int | None, tick: Callable[[], object]
) -> list[Series]:
    """No two hold the same image. `tick` is called for each frame."""

    def read(index: int) -> tuple[Image, Mask | None]:
        each = given[index]
        image, (mask, exclude) = each.source.read(), each.masks()
        if len(given) >= STILLS or each.clip:
            each.release()
        return image, mask if exclude is None else ~exclude if mask is None else mask & ~exclude

    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, each in given.items():
        groups[each.clip].append(index)
    found = []
    for clip, waiting in groups.items():
        is_long, least = len(waiting) >= STILLS, MIN_FRAMES if clip else FEW + 1
        while len(waiting) >= least:
            # A long clip is a series whatever it shows, or every pair of its frames would be searched.
            wanted, surely = (
                reference if reference in waiting else None,
                bool(clip) and len(waiting) >= STILLS,
            )
            series = Series.of(read, waiting, wanted, tick, surely=surely)
            if series is None or not (surely or _is_steady(series, is_clip=bool(clip))):
                break
            # These are left to `place`, which tries them with every image.
            series.forget(
                [index for index in series.unfollowed if index == reference or not (clip or is_long)]
            )
            _register_the_rest(series, given)
            if len(rest := series.unfollowed) > FEW and series.is_one(rest):  # another series
                series.forget(rest)
            found.append(series)
            waiting, least = [i for i in waiting if i != series.reference and i not in series.tracks], FEW + 1
    return found


def prepared_frame(series: Series, given: Given, index: int) -> Prepared:
    """Without what the series shows to be the camera's."""
    shown, marks = series.shown(index), series.camera.marks
    return Prepared.of(given, 0, shown if marks is None else shown & ~marks)


def _is_steady(series: Series, *, is_clip: bool) -> bool:
    """Whether many of the images are followed, and lie near each other as frames do."""
    size = np.array(series.camera.size)
    places = [series.to_reference(index)(size[None] / 2) / size for index in series.followed]
    steps = [np.linalg.norm(later - earlier) for earlier, later in pairwise(places)]
    is_enough = len(places) > min(series.missed, FEW)
    is_chain = any(series.keys.get(key, series.reference) != series.reference for key in series.keys.values())
    return is_enough and bool(np.median(steps or 0) < (TILE_STEP if is_chain and not is_clip else STEP))


def _register_the_rest(series: Series, given: Mapping[int, Given]) -> None:
    """Try the frames that look sound with the reference, as any two images of an eye are."""
    if not series.unfollowed:
        return
    key, misses, searches = series.reference, MISSES + int(MISSED_FRACTION * len(series.tracks)), SEARCHES
    fixed, tried = prepared_frame(series, given[key], key).pyramid, set[int]()
    while misses > 0 and (index := _likeliest(series, tried)) is not None:
        tried.add(index)
        linker = Linker({index: prepared_frame(series, given[index], index).pyramid, key: fixed})
        tie = linker.from_glance(index, key)
        if tie is None and searches and series.tracks[index].fault == "unmatched":
            tie = linker.searched(index, key, slice(0, 1))
            searches -= tie is None
        if tie and _convinces(tie.link, series.camera):
            series.adopt(index, tie.link.map, tie.link.verdict)
        else:
            misses -= DOUBTFUL if tie else 1


def _convinces(link: Link, camera: Camera) -> bool:
    """A key answers for many frames. Any two match on a fixed pattern, at rest or slid along it."""
    figures = link.verdict.figures
    is_free = camera.pattern is None or (
        camera.moves(link.map) and 2 * figures["windows_agreeing"] > figures["windows"]
    )
    return link.verdict.status == "ok" and figures["significance"] > BEYOND_DOUBT and is_free


def _likeliest(series: Series, tried: set[int]) -> int | None:
    """The first that is not next to one that was tried, since faults come in runs."""
    waiting = (index for index in series.unfollowed if index not in tried)
    return min(waiting, key=lambda index: bool({index - 1, index + 1} & tried), default=None)
