"""A TIFF file's planes, as ImageJ, OME and their like arrange them by channel, depth and time."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.io.images.pictures import WHOLES, from_pages
from itk_retina.io.images.request import MAX_PLANES, Request


@dataclass(frozen=True, eq=False)
class Plane:
    """One 2D image of a file.

    Attributes:
        page: tifffile's page, which describes it.
        later: how many planes lie between that page's data and its own. Of a large stack, ImageJ describes
            only the first.
        depth, sample: its place in a page that is a volume, or that holds unrelated channels.
        series, place: which of the file's images it belongs to, and its index along each of that one's axes.
    """

    page: Any
    later: int = 0
    depth: int = 0
    sample: int | None = None
    series: int = 0
    place: dict[str, int] = field(default_factory=dict)

    def stored(self) -> Array:
        """Its values as the file has them, with any channels last."""
        page, file = self.page, self.page.parent
        if self.later:
            file.filehandle.seek(page.dataoffsets[0] + self.later * page.nbytes)
            pixels = file.filehandle.read_array(file.byteorder + page.dtype.char, page.size)
        else:
            pixels = page.asarray(maxworkers=1)
        planar = pixels.reshape(page.shaped)[:, self.depth]
        pixels = np.moveaxis(planar[..., 0], 0, -1) if len(planar) > 1 else planar[0]
        return pixels if self.sample is None and pixels.shape[-1] > 1 else pixels[..., self.sample or 0]


@dataclass(frozen=True)
class Stack:
    """The planes in the file's order."""

    planes: list[Plane]

    @classmethod
    def of(cls, file: Any, request: Request) -> Self:
        pages = _pages(file, request)
        planes = [Plane(page) for page in pages]
        if pages[1:] or pages[0].is_imagej or pages[0].is_shaped or pages[0].is_stk:
            with suppress(Exception):  # without a description that makes sense, they are plain pages
                planes = _arranged(file, pages)
        if sum(plane.page.imagedepth for plane in planes) > MAX_PLANES:
            raise request.error(f"is past the limit of {MAX_PLANES:,} images; save the one that you need")
        return cls([each for plane in planes for each in _split(plane)])

    @property
    def is_spatial(self) -> bool:
        """Whether a volume of it has depth as its third axis."""
        return "z" in self.planes[0].place

    def chosen(self, request: Request, pixels_of: Callable[[Plane], Array]) -> tuple[Image, Plane]:
        """The user's choice, and its first plane."""
        planes = self.planes
        if len(runs := self.runs()) > 1:
            choices = {str(index + 1): _named(plane.place, " ") for index, plane in enumerate(planes)}
            part = request.choose(choices | {f"{run}-{how}": "" for how in WHOLES for run in runs})
            run, _, part = part.rpartition("-")
            planes, request = runs.get(run, planes), replace(request, part=part)
        sizes = [(plane.page.imagewidth, plane.page.imagelength) for plane in planes]
        image = from_pages(request, sizes, lambda index: pixels_of(planes[index]))
        return image, planes[int(request.part) - 1 if request.part and request.part.isdigit() else 0]

    def runs(self) -> dict[str, list[Plane]]:
        """By their names, the sets of planes that differ only in depth, or else in time."""
        runs: dict[str, list[Plane]] = {}
        several = len({plane.series for plane in self.planes}) > 1
        for plane in self.planes:
            if not plane.place:
                continue
            along = next(axis for axis in ("z", "t", *plane.place) if axis in plane.place)
            rest = {axis: index for axis, index in plane.place.items() if axis != along}
            runs.setdefault(f"image{plane.series + 1}" * several + _named(rest), []).append(plane)
        return runs


def _named(place: dict[str, int], between: str = "") -> str:
    return between.join(f"{axis}{index + 1}" for axis, index in place.items())


def _pages(file: Any, request: Request) -> list[Any]:
    """The images to choose from: no thumbnails, pyramid levels or transparency masks."""
    import tifffile

    every = list(file.pages)
    file.filehandle.seek(file.pages.next_page_offset or 0)
    link = file.filehandle.read(file.tiff.offsetsize)
    if int.from_bytes(link, "little" if file.byteorder == "<" else "big") >= file.filehandle.size:
        raise request.damaged("TIFF")  # tifffile gives the pages before the cut without an error
    if pages := [page for page in every if not (page.is_reduced or page.is_mask)]:
        return pages
    # A camera puts its thumbnail first, and the picture beneath it.
    beneath: Any = tifffile.TiffPages(every[0]) if every[0].subifds else ()
    return [page for page in beneath if not page.is_reduced] or every[:1]


def _arranged(file: Any, pages: list[Any]) -> list[Plane]:
    planes = {page.offset: [Plane(page)] for page in pages}
    for number, series in enumerate(file.series):
        own = series.keyframe.axes
        axes = {
            axis.lower(): count
            for axis, count in zip(series.axes, series.shape, strict=True)
            if axis not in own
        }
        # Pages that only happen to be alike have no axes.
        if series.kind in ("generic", "uniform") or math.prod(axes.values()) > MAX_PLANES:
            continue
        if len(axes) < len(series.axes) - len(own):  # several that have no name
            axes = dict(zip("abdefg", series.shape[: -len(own)], strict=False))
        places = [dict(zip(axes, index, strict=True)) for index in np.ndindex(*axes.values())]
        if series.is_truncated:
            (first,) = planes[series.keyframe.offset]
            planes[first.page.offset] = [
                Plane(first.page, later, series=number, place=place) for later, place in enumerate(places)
            ]
            continue
        for page, place in zip(series, places, strict=True):
            if page is not None and page.offset in planes:
                planes[page.offset] = [Plane(planes[page.offset][0].page, series=number, place=place)]
    return [plane for found in planes.values() for plane in found]


def _split(plane: Plane) -> Iterator[Plane]:
    """A page's slices, and its channels if they are neither a colour's nor grey and alpha."""
    page = plane.page
    grey, count = page.photometric in (0, 1), page.samplesperpixel
    apart = grey and count not in (1, 3) and (count > 4 or (page.extrasamples and not any(page.extrasamples)))
    for depth in range(page.imagedepth):
        for sample in range(count) if apart else [None]:
            place = plane.place | ({"z": depth} if page.imagedepth > 1 else {})
            yield replace(
                plane, depth=depth, sample=sample, place=place | ({} if sample is None else {"s": sample})
            )
