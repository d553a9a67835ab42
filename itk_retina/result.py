"""The outcome of a registration: its verdict, and its map for points and images."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from itk_retina._util.threads import side_by_side, small_arrays
from itk_retina._util.types import SIDES, Array, Mask, PathLike, Points, SideName
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.anatomy.correction import corrected
from itk_retina.anatomy.landmarks import Landmarks, landmarks_of
from itk_retina.anatomy.scale import EyeScale, ScaleSummary, scale_of
from itk_retina.anatomy.scale.choose import with_axial_length
from itk_retina.anatomy.scale.of_result import pixel_um, summary_of
from itk_retina.error_field import ErrorSummary
from itk_retina.errors import InputError
from itk_retina.images.image import ArrayImage, Image, ImageLike, ToolkitImage
from itk_retina.interop.export import Target, export
from itk_retina.interop.itk.export import to_itk
from itk_retina.io import given_fovea, result_folder, result_json
from itk_retina.io.source import Source
from itk_retina.methods.settings import chained_settings, inverted_settings
from itk_retina.pairing.field import field_of
from itk_retina.pairing.grid import AlignedPair, PairGrid, check_flat, checked_side, grid_of
from itk_retina.pairing.request import Crop, PairRequest, Size
from itk_retina.report import notebook, plots
from itk_retina.report.document import compile_templates
from itk_retina.report.page import report_html, write_report
from itk_retina.report.slices import scenes_of
from itk_retina.transforms import LINEAR_MODELS, MODELS, Transform
from itk_retina.transforms.error_propagation import chained_errors, inverted_errors, summarised
from itk_retina.transforms.physical import to_physical, to_sitk
from itk_retina.verdict import Status, Verdict, weakest
from itk_retina.warping import carried_image

if TYPE_CHECKING:
    import itk
    import SimpleITK as sitk
    from matplotlib.axes import Axes

REPORT = "report.html"
# The kinds of image that come back from a warp as what they are.
Placed = TypeVar("Placed", bound=Image | ToolkitImage)


@dataclass(frozen=True, eq=False)
class Result:
    """Two images, the map between them, and whether to trust it. `register` and `load` give one.

    Attributes:
        fixed, moving: the images.
        map: the transform from fixed pixels to moving ones.
        model: the transform model that was reached, or "chain" for nonlinear results joined by `then`.
        verdict: the `status`, `confidence` and `reason`, with the numbers behind them.
        settings: what it was run with, as plain values that `register` takes back as its `settings`.
        seconds: how long it took.

    Examples:
        >>> import itk_retina
        >>> result = itk_retina.register("fundus.jpg", "slo.png")
        >>> result.fixed_to_moving([[220.0, 650.0]]).shape
        (1, 2)
        >>> result.warp().shape  # the moving image on the fixed grid
        (1411, 1411)
    """

    fixed: Source = field(repr=False)
    moving: Source = field(repr=False)
    map: Transform = field(repr=False)
    model: str
    verdict: Verdict
    settings: dict[str, Any] = field(repr=False)
    seconds: float = field(default=0.0, repr=False)

    @property
    def status(self) -> Status:
        """One of "ok", "uncertain" and "failed"."""
        return self.verdict.status

    @property
    def confidence(self) -> float:
        """From 0 to 1."""
        return self.verdict.confidence

    @property
    def reason(self) -> str:
        """Why the status is what it is, and what to do about a doubtful one."""
        return self.verdict.reason

    @property
    def transform(self) -> "sitk.Transform":
        """A new SimpleITK transform in physical space, from fixed to moving as in ITK, over both images."""
        return to_sitk(to_physical(self.map, self.fixed.geometry, self.moving.geometry))

    @property
    def itk_transform(self) -> "itk.Transform":
        """The same as `transform`, as a new transform of the `itk` package, which it loads.

        Before ITK refines a `CompositeTransform`, call its `SetOnlyMostRecentTransformToOptimizeOn()`, so
        that only the B-spline moves. `SetMovingInitialTransform` suits a linear result only, since ITK takes
        no gradient through a B-spline there.
        """
        return to_itk(to_physical(self.map, self.fixed.geometry, self.moving.geometry))

    def fixed_to_moving(self, points: ArrayLike) -> Points:
        """Map (N, 2) pixels as x, y, or (N, 3) in a volume; (0, 0) is the centre of the top-left pixel."""
        return _mapped(self.map, points)

    def moving_to_fixed(self, points: ArrayLike) -> Points:
        """The inverse of `fixed_to_moving`."""
        return _mapped(self.map.inverse, points)

    def error_px(self, points: ArrayLike) -> Array:
        """For each fixed pixel, the radius in moving pixels that holds its true match 19 times in 20.

        It is infinite where nothing supports the map, and everywhere in a failed result or in one that 0.1.0
        saved. For moving pixels, ask `inverse()`.

        Examples:
            >>> import itk_retina
            >>> itk_retina.register("fundus.jpg", "slo.png").error_px([[-500.0, 650.0]]).tolist()
            [inf]
        """
        found, errors = _as_points(points, self.map.ndim), self.verdict.errors
        rows = found.reshape(-1, self.map.ndim)
        return (errors(rows) if errors else np.full(len(rows), np.inf)).reshape(found.shape[:-1])

    def error_um(self, points: ArrayLike) -> Array | None:
        """`error_px` in micrometres along the retina. None if there is no scale, or two conflict."""
        radii = self.error_px(points)
        known = np.isfinite(radii)
        if (sizes := pixel_um(self, _as_points(points, self.map.ndim)[known])) is None:
            return None
        radii[known] *= sizes
        return radii

    @property
    def scale(self) -> EyeScale | None:
        """The one true scale of its 2D images, from their files or as given; not the map's magnification."""
        return scale_of(AlignedImages.of_result(self))

    @property
    def scale_summary(self) -> ScaleSummary:
        """Where `scale` came from, as result.json gives it."""
        return summary_of(self)

    @cached_property
    def anatomy(self) -> Landmarks:
        """The fovea, the disc's centre and the side, from both images or as corrected."""
        return landmarks_of(AlignedImages.of_result(self))

    def with_fovea(
        self,
        fovea: ArrayLike | None = None,
        *,
        on: SideName | None = None,
        side: str | None = None,
        upright: SideName | None = None,
    ) -> "Result":
        """With a corrected fovea (a pixel `on` an image), side or way up, which `save` keeps."""
        fixed, moving = corrected(AlignedImages.of_result(self), fovea, on, side, upright)
        return replace(self, fixed=fixed, moving=moving)

    @cached_property
    def error_summary(self) -> ErrorSummary:
        """The typical and the worst of `error_px`, also in micrometres if either image has a scale."""
        grids = self.fixed.geometry, self.moving.geometry
        return summarised(self.verdict.errors, self.map, *grids, partial(pixel_um, self))

    @overload
    def warp(self, image: Placed, labels: bool = False) -> Placed: ...
    @overload
    def warp(self, image: PathLike | ArrayImage | None = None, labels: bool = False) -> Array: ...
    def warp(self, image: ImageLike | None = None, labels: bool = False) -> object:
        """Resample the moving image, or another that lies on it, onto the fixed grid.

        Channels and pixel type stay. With `labels`, and for any image of two values, no new value appears
        but zero outside. A SimpleITK, ITK or ANTsPy image comes back as one, and any other as an array.

        An array or a picture must have the moving image's size. An image with a geometry may have any grid in
        the moving image's physical space. One that lies on the fixed image is refused as the wrong direction.

        Onto a coarser grid, an image is averaged. Labels take the nearest pixel and so keep their area: a
        thin line becomes dashes, and a small region that would fall between the samples gets one pixel.
        """
        image = self.moving.image.pixels if image is None else image
        return carried_image(image, self.moving, self.fixed, self.map, labels)

    @overload
    def warp_to_moving(self, image: Placed, labels: bool = False) -> Placed: ...
    @overload
    def warp_to_moving(self, image: PathLike | ArrayImage | None = None, labels: bool = False) -> Array: ...
    def warp_to_moving(self, image: ImageLike | None = None, labels: bool = False) -> object:
        """As `warp`, from the fixed image onto the moving grid."""
        image = self.fixed.image.pixels if image is None else image
        return carried_image(image, self.fixed, self.moving, self.map.inverse, labels)

    def pair(self, crop: Crop = "overlap", size: Size = None) -> AlignedPair:
        """Both images on one grid of square pixels, anti-aliased, and a mask of where both show retina.

        Args:
            crop: "overlap" for the box around what both show, "fixed" or "moving" for that image's frame, or
                "union" for the fixed frame with all of the moving image's field.
            size: the side of a square, or (width, height). The crop is scaled to fit and centred, and never
                stretched. By default it has the fixed image's pixels, or for that crop the moving one's.

        Raises:
            InputError: for a failed result, for volumes, and for the overlap of images that have none.

        Examples:
            >>> import itk_retina
            >>> fixed, moving, valid = itk_retina.register("fundus.jpg", "slo.png").pair(size=256)
            >>> fixed.shape, moving.shape, valid.shape
            ((256, 256, 3), (256, 256), (256, 256))
        """
        return self.pair_grid(crop, size).pair()

    def pair_grid(self, crop: Crop = "overlap", size: Size = None) -> PairGrid:
        """The grid of `pair`, which carries label maps onto it, has its transforms, and saves it."""
        return grid_of(self, PairRequest.of(crop, size))

    def imaged_field(self, side: SideName) -> Mask:
        """Where the "fixed" or the "moving" image shows retina, on its own grid: no surround, rim or text."""
        return self._fields[SIDES.index(checked_side(side))].copy()

    @cached_property
    def _fields(self) -> list[Mask]:
        check_flat(self)
        (scene,) = scenes_of(self)
        return side_by_side(field_of, (scene.fixed, scene.moving))

    def inverse(self) -> "Result":
        """The same alignment and verdict, with the fixed and the moving image exchanged.

        Examples:
            >>> import itk_retina
            >>> back = itk_retina.register("fundus.jpg", "slo.png").inverse()
            >>> back.warp().shape  # the photograph on the SLO image's grid
            (512, 512, 3)
        """
        verdict, settings = _carried(self.verdict, self.map), inverted_settings(self.settings)
        verdict = replace(verdict, errors=inverted_errors(self.verdict.errors, self.map))
        return Result(self.moving, self.fixed, self.map.inverse, self.model, verdict, settings, self.seconds)

    def then(self, other: "Result") -> "Result":
        """From this result's fixed image to the moving image of `other`, with the worse of the two verdicts.

        Its errors combine those of both, and are infinite wherever either is. It keeps a given axial length,
        but not the middle image's scale. Nothing is refitted. Its `settings` are those that the two have in
        common, with the `scale` across both.

        Raises:
            InputError: unless this result's moving image is the fixed image of `other`.

        Examples:
            >>> import itk_retina
            >>> first = itk_retina.register("fundus.jpg", "slo.png")
            >>> second = itk_retina.register("slo.png", first.moving.image.pixels[40:440, 60:460])
            >>> first.then(second).moving.geometry.size
            (400, 400)
        """
        if not isinstance(other, Result):
            raise InputError(f"then: expected a result, got {type(other).__name__}; `load` opens a saved one")
        if not self.moving.is_same_image(other.fixed):
            raise InputError(
                "then: this result's moving image is not the other's fixed image; check the order, turn one "
                "round with inverse(), or register those two images and put that result in between"
            )
        verdict = weakest([self.verdict, _carried(other.verdict, self.map.inverse)])
        errors = chained_errors(
            self.verdict.errors, self.map, self.moving.geometry, other.verdict.errors, other.map
        )
        verdict = replace(verdict, errors=errors)
        models = {self.model, other.model}
        model = max(models, key=MODELS.index) if models <= {*LINEAR_MODELS} else "chain"
        settings, seconds = chained_settings(self.settings, other.settings), self.seconds + other.seconds
        sources = self.fixed, self.moving, other.fixed, other.moving
        fixed, moving = (with_axial_length(each, sources) for each in (self.fixed, other.moving))
        return Result(fixed, moving, self.map.then(other.map), model, verdict, settings, seconds)

    def save(self, folder: PathLike, *, report: bool = True, overwrite: bool = False) -> list[Path]:
        """Write result.json, transform.h5, the registered image and report.html, and return their paths.

        An earlier result of the same images is replaced, and what was made by its map, such as `disc/`, goes.

        Raises:
            InputError: without `overwrite`, if `folder` holds a result of other images, or a file in the way
                is the user's own or has been changed.
        """
        return save(self, Path(folder), report=report, overwrite=overwrite)

    def export(
        self,
        folder: PathLike,
        *,
        to: Target,
        points: PathLike | ArrayLike | None = None,
        on: SideName = "moving",
        overwrite: bool = False,
    ) -> list[Path]:
        """Write files for "elastix" or "slicer", and return their paths.

        `points`, a file or an array of pixels, lie `on` one image and are written for both. An unchanged
        export of the same images in `folder` is replaced, and anything else only with `overwrite`.
        """
        return export(self, Path(folder), to, points, on, overwrite=overwrite)

    def review(self) -> notebook.Embedded:
        """The whole of report.html, to be shown as a notebook cell's output."""
        return notebook.Embedded(report_html(self))

    def checkerboard(self, tiles: int = 8) -> Array:
        """The overlap as an 8-bit RGB picture whose squares show the two images in turn."""
        return plots.checkerboard(self, tiles).pixels

    def plot_checkerboard(self, tiles: int = 8, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the checkerboard in fixed pixels, and return the Matplotlib axes: `ax`, or new ones."""
        return plots.plot_checkerboard(self, tiles, ax)

    def plot_joint_histogram(self, bins: int = 64, *, ax: "Axes | None" = None) -> "Axes":
        """Draw how often each pair of intensities meets in the overlap, and return the Matplotlib axes."""
        return plots.plot_joint_histogram(self, bins, ax)

    def _repr_html_(self) -> str:
        return notebook.summary_html(self)


@small_arrays()
def save(result: Result, folder: Path, *, report: bool, **options: Any) -> list[Path]:
    """`Result.save`, with all the `options` of `result_folder.save`."""
    result = _with_kept(result, folder)
    more = (
        {REPORT: partial(write_report, result, in_batch=result_folder.is_in_cohort(folder))} if report else {}
    )
    write = partial(result_folder.save, result, folder, more, **options)
    # Jinja holds the interpreter while it loads, which the warp needs least.
    works: list[Callable[[], Any]] = [write, compile_templates] if report else [write]
    paths = side_by_side(lambda work: work(), works)[0]
    return paths + given_fovea.keep([result.fixed, result.moving], folder)


def load(folder: PathLike) -> Result:
    """Open a result, and nothing else, from its folder or its result.json."""
    return _with_kept(Result(*result_json.read(Path(folder))), Path(folder))


def _with_kept(result: Result, folder: Path) -> Result:
    fixed, moving = given_fovea.with_kept([result.fixed, result.moving], folder)
    is_same = (fixed, moving) == (result.fixed, result.moving)
    return result if is_same else replace(result, fixed=fixed, moving=moving)


def _as_points(given: ArrayLike, n: int) -> Points:
    try:
        points = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"points: expected an array of numbers of shape (N, {n})") from error
    if not points.size:
        return np.empty((0, n))
    if points.shape[-1:] != (n,):
        raise InputError(f"points: expected the shape (N, {n}), got {points.shape}")
    return points


def _mapped(transform: Transform, given: ArrayLike) -> Points:
    points = _as_points(given, transform.ndim)
    if not points.size:
        return points
    rows = points.reshape(-1, transform.ndim)
    finite = np.isfinite(rows).all(axis=1)
    mapped = np.full(rows.shape, np.nan)
    mapped[finite] = transform(rows[finite])
    return mapped.reshape(points.shape)


def _carried(verdict: Verdict, transform: Transform) -> Verdict:
    """The verdict with its windows on the image that the transform leads to."""
    centres = _mapped(transform, [(window.x, window.y) for window in verdict.windows]).tolist()
    windows = (
        replace(window, x=x, y=y, width=window.width * transform.scale)
        for window, (x, y) in zip(verdict.windows, centres, strict=True)
        if math.isfinite(x)
    )
    return replace(verdict, windows=tuple(windows))
