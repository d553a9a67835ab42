"""`oct_scan`: from any image of a result or an eye to an OCT scan's A-scans, and their values back."""

import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from itk_retina._util.types import Array, Mask, PathLike, Points
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.anatomy.naming import image_called
from itk_retina.errors import InputError
from itk_retina.eye.given_shapes import pixels_on, region_on
from itk_retina.eye.load import as_aligned
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.image import ImageLike
from itk_retina.images.scan_pattern import ScanPattern
from itk_retina.io.arrays import as_measured, read_npy
from itk_retina.io.images.bscans import BScans
from itk_retina.io.images.heidelberg.thickness import BOTTOM, TOP
from itk_retina.io.images.read import read_request
from itk_retina.io.images.request import Request
from itk_retina.io.scans import bscans_of, lines_of
from itk_retina.verdict import Status

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye
    from itk_retina.result import Result

Which = int | PathLike | None

# Lies under the mask of a point outside the scan, so that indexing with it fails.
_NO_INDEX = np.iinfo(np.int32).max
# The scan's outline has a corner this often, in its own pixels, so that it can curve with a map.
_OUTLINE_STEP = 8


@dataclass(frozen=True, eq=False)
class AScans:
    """For each point, the nearest A-scan. Pixels are those of the points' own image.

    Attributes:
        bscan, ascan: indices from 0, as masked arrays: a point outside the scan has none.
        distance_px: from the point to that A-scan, which is large between sparse lines; NaN outside.
        error_px: the radius that holds the A-scan's true place 19 times in 20; NaN outside.
        status: that of the alignment between the two images.
    """

    bscan: np.ma.MaskedArray
    ascan: np.ma.MaskedArray
    distance_px: Array
    error_px: Array
    status: Status

    @property
    def inside(self) -> Mask:
        """Which points belong to the scan."""
        return ~np.ma.getmaskarray(self.bscan)


@dataclass(frozen=True, eq=False)
class ScanRegion:
    """The A-scans within a region.

    Attributes:
        mask: true for those, as (B-scans, A-scans).
        covered: the fraction of the region that belongs to the scan.
        status: that of the alignment between the two images.
    """

    mask: Mask = field(repr=False)
    covered: float
    status: Status

    @property
    def runs(self) -> list[tuple[int, int, int]]:
        """Each stretch of a B-scan: its index, and those of the first and the last A-scan."""
        bscans, edges = np.nonzero(np.diff(self.mask, axis=1, prepend=False, append=False))
        return [*zip(bscans[::2].tolist(), edges[::2].tolist(), (edges[1::2] - 1).tolist(), strict=True)]


class OctScan:
    """An OCT scan among aligned images; `oct_scan` gives one. B-scans and A-scans count from 0, as stored.

    Each `on` is an image's index or name, or "fixed" or "moving". Of two images, it is by default the other.

    Both follow the file's order, in which a Heidelberg raster usually starts at the bottom. eyepy's layers
    have that order too, but its `projection` arrays are upside down.

    A raster covers the area between its lines and a little beyond, except a gap that is over 2.5 times as
    wide as those around it. A radial scan covers the disc that its lines span. A circle or a single line
    covers 2.5% of its length to either side. Of B-scans that repeat one another, the first stands for all.

    Attributes:
        image: the index of the scan's localiser or projection.
        shape: the counts of B-scans and of A-scans.
    """

    def __init__(self, images: AlignedImages, image: int, lines: Array) -> None:
        self._images = replace(images, between=images.between and cache(images.between))
        self._pattern = ScanPattern(lines, images.sources[image].geometry.spacing)
        self.image, self.shape, self._lines = image, lines.shape[:2], self._pattern.lines
        if self._pattern.is_empty:
            raise InputError(f"{images.name(image)}: states no place for its B-scans; export the scan again")

    def __repr__(self) -> str:
        return f"OctScan({self._images.name(self.image)}, {self.shape[0]} B-scans of {self.shape[1]} A-scans)"

    def index_of(self, on: Which = None) -> int:
        """The image that an `on` means. One that has no place on the scan is refused."""
        images = self._images
        others = [each for each in range(len(images.sources)) if each != self.image] or [self.image]
        if on is None and others[1:]:
            raise InputError("on: say which image is meant, with --on (in Python, on=)")
        image = others[0] if on is None else image_called(images, on, "on")
        if images.status(self.image, image) == "failed":
            raise InputError(
                f"{images.name(image)}: has no place on the scan, since their alignment failed; "
                "see the report, and align them again"
            )
        return image

    def status(self, on: Which = None) -> Status:
        """That of the alignment with an image: "ok" or "uncertain"."""
        return self._images.status(self.image, self.index_of(on))

    def lines(self, on: Which = None) -> Array:
        """Each A-scan's pixel on an image, as (B-scans, A-scans, 2). An unknown one is NaN."""
        lines, known = self._lines.copy(), np.isfinite(self._lines).all(axis=2)
        lines[known] = self._images.map(self.image, self.index_of(on))(lines[known])
        return lines

    def locate(self, points: PathLike | ArrayLike, on: Which = None) -> AScans:
        """The A-scan at each of (N, 2) pixels as x, y, at one such pixel, or at the points of a file."""
        images, image = self._images, self.index_of(on)
        is_one = isinstance(points, list | tuple | np.ndarray) and np.array(points, object).shape == (2,)
        pixels = pixels_on([points] if is_one else points, images, image, least=1)
        # Far from the scan a curved map is only a guess, so it is not asked there.
        (near,) = np.nonzero((pixels == pixels.clip(*self._box(image))).all(axis=1))
        own = images.map(image, self.image)(pixels[near])
        is_inside = shapely.intersects_xy(self._pattern.area, own)
        inside, found = near[is_inside], self._pattern.nearest(own[is_inside])
        indices, (distance, error) = np.full((2, len(pixels)), _NO_INDEX), np.full((2, len(pixels)), np.nan)
        indices[:, inside], error[inside], places = found, 0, self._lines[found]
        distance[inside] = np.linalg.norm(images.map(self.image, image)(places) - pixels[inside], axis=1)
        if images.between and image != self.image:
            error[inside] = images.between(self.image, image).error_px(places)
        bscan, ascan = (np.ma.masked_equal(each, _NO_INDEX) for each in indices)
        return AScans(bscan, ascan, distance, error, self.status(image))

    def within(self, region: Any, on: Which = None) -> ScanRegion:
        """The A-scans in a polygon, a mask, GeoJSON or ImageJ's selections, as `measure_area` takes them."""
        image = self.index_of(on)
        shape = region_on(region, self._images, image)
        if shape.is_empty:
            raise InputError("region: is empty; mark at least one pixel")
        covered = shape.intersection(self._footprint(image)).area / shape.area
        return ScanRegion(
            shapely.intersects_xy(shape, *np.moveaxis(self.lines(image), 2, 0)),
            round(covered, 6),
            self.status(image),
        )

    def carry(self, values: PathLike | ArrayLike, on: Which = None, *, labels: bool = False) -> Array:
        """An array of B-scans by A-scans, or a file of one, on the grid of an image.

        Values are interpolated between a raster's B-scans; other scans give only their lines. The result is
        NaN where nothing was scanned, and where the nearest A-scan's value is NaN or masked. `labels`, and
        booleans, keep their type and take the nearest value, with 0 where there is none.
        """
        image, found = self.index_of(on), self.values(values, labels=labels)
        labels, size = labels or found.dtype == bool, self._images.sources[image].geometry.size
        carried = np.full(size[::-1], 0 if labels else np.nan, found.dtype)
        low, high = self._box(image).clip(0, size).astype(int)
        if (high > low).all():
            to_scan = self._images.map(image, self.image).between(scaling_matrix((1, 1), low), np.eye(3))
            places = to_scan.on_grid(part := tuple((high - low).tolist()))
            carried[low[1] : high[1], low[0] : high[0]] = self._pattern.on_grid(
                found, part, lambda at: places[:, at[:, 1], at[:, 0]].T, labels=labels, pixel=to_scan.scale
            )
        return carried

    def values(self, given: PathLike | ArrayLike, *, labels: bool = False) -> Array:
        """What `carry` makes of an array or a file: floats with NaN for what is missing, or labels."""
        called = str(given) if isinstance(given, str | os.PathLike) else "values"
        given = _read(Request.parse(given)) if isinstance(given, str | os.PathLike) else given
        try:
            array: Any = np.ma.asarray(given)
        except ValueError:  # rows of different lengths
            array = np.ma.asarray(given, object)
        if array.dtype.kind not in "buif":
            raise InputError(
                f"{called}: expected rows of numbers of one length, with NaN for what is missing"
            )
        if array.shape == self.shape[1:] and self.shape[0] == 1:
            array = array[None]
        if array.shape != self.shape:
            advice = "transpose it" if array.shape == self.shape[::-1] else "give one number for each A-scan"
            raise InputError(
                f"{called}: has the shape {array.shape}, but the scan has {self.shape[0]} B-scans of "
                f"{self.shape[1]} A-scans; {advice}"
            )
        if array.dtype.kind == "b" or (labels and array.dtype.kind != "f"):
            return np.asarray(array.filled(0))
        return as_measured(array)

    @property
    def layers(self) -> Mapping[str, Array]:
        """By name, the row of each boundary that a Heidelberg file holds, as (B-scans, A-scans) with NaN."""
        return self._bscans.layers

    def thickness_um(self, top: str = TOP, bottom: str = BOTTOM) -> Array:
        """Between two of the `layers`, as (B-scans, A-scans); NaN where either was not found."""
        return self._bscans.thickness_um(top, bottom)

    def bscan(self, index: int) -> Array:
        """One picture, as (depth, A-scans). A Heidelberg file's is 8-bit, as the device shows it."""
        if not isinstance(index, numbers.Integral) or not 0 <= index < self.shape[0]:
            raise InputError(f"index is {index!r:.20}: expected a B-scan from 0 to {self.shape[0] - 1}")
        (picture,) = self._bscans.pictures([index])
        if picture is None:
            raise self._bscans.request.error("was exported without that B-scan; export it with its images")
        return picture

    @cached_property
    def _bscans(self) -> BScans:
        return bscans_of(self._images.sources[self.image])

    def _footprint(self, image: int) -> shapely.Geometry:
        """What belongs to the scan, in the pixels of an image."""
        outline = self._pattern.area.segmentize(_OUTLINE_STEP)
        return shapely.make_valid(shapely.transform(outline, self._images.map(self.image, image).or_affine))

    def _box(self, image: int) -> Points:
        """Around the footprint, with room for rounding."""
        return np.reshape(self._footprint(image).bounds, (2, 2)) + np.array([[-2], [3]])


def oct_scan(images: "Result | Eye | ImageLike", scan: Which = None) -> OctScan:
    """The OCT scan among the images of a result or an eye, or a scan's file alone.

    Args:
        images: a result or an eye, the folder of either, or a Heidelberg or DICOM scan.
        scan: its index or name, or "fixed" or "moving", if several images are scans.

    Raises:
        InputError: if no image has B-scan lines, or several have and none is chosen.
    """
    return scan_among(as_aligned(images), scan)


def scan_among(aligned: AlignedImages, scan: Which) -> OctScan:
    among = range(len(aligned.sources)) if scan is None else [image_called(aligned, scan, "scan")]
    found = {each: lines for each in among if (lines := lines_of(aligned.sources[each])) is not None}
    if not found:
        for each in among:
            aligned.sources[each].read()  # says so if the scan's file has gone
        raise InputError(
            f"{'no image has' if among[1:] else aligned.name(among[0]) + ' has no'} B-scan lines; use a "
            "Heidelberg .vol or .e2e, a DICOM OCT file, or the folder of one with its localiser"
        )
    if len(found) > 1:
        listed = ", ".join(map(aligned.name, [*found][:4])) + ", ..." * (len(found) > 4)
        raise InputError(f"several images are OCT scans: {listed}; choose with --scan (in Python, scan=)")
    return OctScan(aligned, *found.popitem())


def _read(request: Request) -> Array:
    array = read_npy(request)
    return read_request(request, "labels").pixels if array is None else array
