"""`register`: from two images and keywords, as users give them, to a result."""

import logging
import os
import time
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from itk_retina._util.threads import side_by_side, small_arrays
from itk_retina._util.types import PAIR_KEYS, SIDES, Mask, PathLike, Points
from itk_retina.anatomy.scale.given import NumberLike, ScaleRequest, SpacingLike
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image, ImageLike
from itk_retina.images.lying_on import size_of
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.scale import fits_an_eye
from itk_retina.interop.foreign import TransformLike, as_map, as_smooth_map
from itk_retina.io import result_folder
from itk_retina.io.images.mask import as_mask
from itk_retina.io.images.read import as_image
from itk_retina.io.points import read_landmarks
from itk_retina.io.source import Source
from itk_retina.methods import METHODS, Method, MethodName
from itk_retina.methods.settings import IN_MEMORY, Settings
from itk_retina.methods.settings_file import over_settings
from itk_retina.metrics.base import MetricLike
from itk_retina.result import Result, load
from itk_retina.stages.locate.landmarks import through_landmarks
from itk_retina.stages.marks import retina_of, without_marks
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import START_TOLERANCE_PX
from itk_retina.transforms import Transform
from itk_retina.transforms.map import Model

log = logging.getLogger(__name__)

MIN_SIDE_PX = 16
# Pixels that differ in size by more than this are in different units, one of them not stated.
MAX_PIXEL_RATIO = 100


@small_arrays()
def register(
    fixed: ImageLike,
    moving: ImageLike,
    *,
    method: MethodName | str | Method | None = None,
    metric: MetricLike | None = None,
    transform: Model | None = None,
    scale: float | None = None,
    rotation: float | Literal["full"] | None = None,
    settings: PathLike | Mapping[str, Any] | None = None,
    fixed_mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    landmarks: PathLike | ArrayLike | None = None,
    start: Result | TransformLike | None = None,
    fixed_spacing_mm: SpacingLike | None = None,
    moving_spacing_mm: SpacingLike | None = None,
    fixed_field_angle: NumberLike | None = None,
    moving_field_angle: NumberLike | None = None,
    axial_length_mm: NumberLike | None = None,
    **options: object,
) -> Result:
    """Align two images of one eye, and say whether to trust the alignment.

    A given `scale` holds the search within 6% of it. One landmark fixes the place, and two or more also fix
    the scale and rotation, roughly. A result's `settings` name its masks, landmarks and start: files are used
    again, but what was given in memory must be given again.

    A rigid or similarity map keeps shapes in physical space, which matters if pixels are not square.

    Args:
        fixed, moving: paths, NumPy arrays, or SimpleITK, ITK or ANTsPy images.
        method: "auto" by default. Further keywords are its options, as is text such as "thesis:starts=5".
        metric: a metric, its name as in "mi:bins=scott", or a function of two arrays and a mask.
        transform: the model to fit. By default the method goes as far as the images support.
        scale: moving pixels per fixed pixel, if known.
        rotation: degrees to search each way, or "full". By default 15 and, if the global search finds
            nothing there, the full circle.
        settings: an earlier result's `settings` or a JSON file, for the keywords that are not given here.
        fixed_mask, moving_mask: images that are non-zero where pixels count, in place of the field of view.
            A picture or an array has its image's size; any other lies where its geometry puts it.
        landmarks: a few matching pixels to start from: a file, a pair of arrays (fixed, moving), or rows of
            fixed_x, fixed_y, moving_x, moving_y.
        start: an earlier result or its folder, or an ITK, SimpleITK or elastix transform, a displacement
            field, or the file of one.
        fixed_spacing_mm, moving_spacing_mm: a pixel's size, as one number or as x, y, for true sizes where
            no file states them. The result keeps it; its map and its physical space do not change.
        fixed_field_angle, moving_field_angle: or else the degrees across that image's field, such as 45.
        axial_length_mm: the eye's, which corrects every scale for its magnification.

    Raises:
        InputError: for bad input only. Images that do not match give a result whose status says so.

    Examples:
        >>> import itk_retina
        >>> result = itk_retina.register("fundus.jpg", "slo.png", transform="quadratic")
        >>> result.status, result.model
        ('ok', 'quadratic')
        >>> itk_retina.register("slo.png", "fundus.jpg", settings=result.settings).model
        'quadratic'
    """
    began = time.perf_counter()
    given = {"method": method, "metric": metric, "transform": transform, "scale": scale, "rotation": rotation}
    of_pair = {"fixed_mask": fixed_mask, "moving_mask": moving_mask, "landmarks": landmarks, "start": start}
    asked = over_settings(settings, {**given, **of_pair, **options})
    known = {key: asked.pop(key) for key in PAIR_KEYS if key in asked}
    how = Settings.of(**asked)
    sizes = (
        ScaleRequest.of(fixed_spacing_mm, fixed_field_angle, axial_length_mm, "fixed "),
        ScaleRequest.of(moving_spacing_mm, moving_field_angle, axial_length_mm, "moving "),
    )
    pair = _pair(fixed, moving, known, how)
    chosen = _method_for(how.method, pair.fixed.image, pair.moving.image)
    first, second = (
        size.on(Source.of(each.image, retinal=each.retinal), f"the {side} image")
        for size, each, side in zip(sizes, (pair.fixed, pair.moving), SIDES, strict=True)
    )
    in_one = in_one_unit([pair.fixed, pair.moving])
    pair = replace(pair, fixed=in_one[0], moving=in_one[1])
    pair = _with_start(without_marks(pair), known.get("landmarks"), known.get("start"))
    found = chosen.run(pair, how.metric, how.transform)
    recorded = how.to_dict() | {
        key: os.fspath(value) if isinstance(value, str | os.PathLike) else IN_MEMORY
        for key, value in known.items()
    }
    result = Result(
        first, second, found.map, found.model, found.verdict, recorded, time.perf_counter() - began
    )
    log.info("%s: %s map, %s, in %.2f s", chosen.name, result.model, result.status, result.seconds)
    return result


def _pair(fixed: ImageLike, moving: ImageLike, known: Mapping[str, Any], how: Settings) -> Pair:
    if "landmarks" in known and "start" in known:
        raise InputError("give landmarks or a start, not both")
    sides = [(fixed, known.get("fixed_mask"), "fixed"), (moving, known.get("moving_mask"), "moving")]
    first, second = side_by_side(lambda side: prepared(*side, retinal=how.method.retinal), sides)
    return Pair(first, second, how.scale, how.rotation)


def in_one_unit(images: list[Pyramid]) -> list[Pyramid]:
    """Millimetres that only one file states would put the images a hundredfold out of scale."""
    pixels = [min(each.geometry.spacing) for each in images]
    if all(each.geometry.calibrated for each in images) and max(pixels) < MAX_PIXEL_RATIO * min(pixels):
        return images
    images = [copy(each) for each in images]
    for each in images:
        each.geometry = each.geometry.without_unit
        each.image = replace(each.image, geometry=each.geometry)
    return images


def _with_start(pair: Pair, landmarks: Any, start: Any) -> Pair:
    if landmarks is not None:
        images = pair.fixed.image, pair.moving.image
        return through_landmarks(replace(pair, landmarks=as_landmarks(landmarks, *images)))
    return (
        pair
        if start is None
        else replace(pair, start=as_pixel_map(start, pair.fixed.geometry, pair.moving.geometry, "start"))
    )


def prepared(given: ImageLike, mask: ImageLike | None, side: str, *, retinal: bool) -> Pyramid:
    image = usable(as_own_image(given, side), side, retinal=retinal)
    return pyramid_of(
        image, None if mask is None else as_mask(mask, image.geometry, side), side, retinal=retinal
    )


def as_own_image(given: ImageLike, called: str) -> Image:
    """The caller may change an image in memory, or have changed it since it was read."""
    image = as_image(given, called)
    if isinstance(given, np.ndarray | Image):
        return replace(image, pixels=image.pixels.copy(), source_state=None)
    return image


def usable(image: Image, side: str, *, retinal: bool) -> Image:
    """Refuse what cannot be registered, and drop a scale that cannot be true."""
    grid, called = image.geometry, image.source or side
    if min(grid.size[:2]) < MIN_SIDE_PX:
        raise InputError(f"{called}: is {size_of(grid)} pixels; at least {MIN_SIDE_PX} a side are needed")
    if image.segmentation and image.channels > 1:
        raise InputError(f"{called}: is a segmentation of several layers; give it as a mask, or one layer")
    if retinal and grid.ndim == 2 and grid.calibrated and not fits_an_eye(grid.size, grid.spacing):
        log.info("%s image: no retina has the size that its spacing states, so it has no scale", side)
        return replace(image, geometry=replace(grid, calibrated=False))
    return image


def pyramid_of(image: Image, mask: Mask | None, side: str, *, retinal: bool) -> Pyramid:
    pyramid = retina_of(Pyramid(image, mask, retinal=retinal), masked=mask is not None)
    if log.isEnabledFor(logging.INFO):  # a user's mask is as large as the image
        size = size_of(image.geometry)
        log.info("%s image: %s pixels, of which %.0f%% count", side, size, 100 * pyramid.mask.mean())
    return pyramid


def _method_for(method: Method, fixed: Image, moving: Image) -> Method:
    ndim = fixed.geometry.ndim
    if moving.geometry.ndim != ndim:
        raise InputError(
            f"{fixed.source or 'fixed'} ({size_of(fixed.geometry)}) and {moving.source or 'moving'} "
            f"({size_of(moving.geometry)}): a 2D image cannot be registered to a volume; give a slice or a "
            "projection of the volume"
        )
    if ndim == 3 and method.name == "auto":
        return METHODS["intensity"]()
    if ndim not in method.dimensions:
        raise InputError(f'method {method.name!r} does not take {ndim}D images; use method "intensity"')
    return method


def as_landmarks(given: Any, fixed: Image, moving: Image) -> tuple[Points, Points]:
    n, called = fixed.geometry.ndim, "landmarks"
    if isinstance(given, str | os.PathLike):
        called, given = str(given), read_landmarks(given)
    try:
        points = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.ndim == 2 and points.shape[1] == 2 * n:
        points = np.stack(np.hsplit(points, 2))
    if points.ndim != 3 or points.shape[::2] != (2, n) or not points.size or not np.isfinite(points).all():
        raise InputError(f"{called}: expected as many fixed as moving points, each of {n} finite coordinates")
    for half, image, side in zip(points, (fixed, moving), ("fixed", "moving"), strict=True):
        outside = ~image.geometry.contains(half, margin_px=0.5)
        if outside.any():
            raise InputError(
                f"{called}: point {outside.argmax() + 1} lies outside the {side} image "
                f"({size_of(image.geometry)}); give pixels as x, y, the fixed image's first"
            )
    return points[0], points[1]


def names_a_result(given: Any) -> TypeGuard[PathLike]:
    """Whether what stands for a transform is a result's folder, or the `result.json` in it."""
    return isinstance(given, str | os.PathLike) and (
        Path(given).is_dir() or Path(given).name == result_folder.RESULT
    )


def as_pixel_map(
    given: Result | TransformLike, fixed: Geometry, moving: Geometry, called: str, *, smooth: bool = True
) -> Transform:
    """The map of a result, its folder, or another tool's transform, which `smooth` makes coarser."""
    if names_a_result(given):
        called, given = str(given), load(given)
    if isinstance(given, Result):
        if (given.fixed.geometry.size, given.moving.geometry.size) != (fixed.size, moving.size):
            raise InputError(f"{called}: is a result of images of other sizes; give this pair's own")
        return given.map
    if smooth:
        return as_smooth_map(given, fixed, moving, called, START_TOLERANCE_PX)
    return as_map(given, fixed, moving, called)
