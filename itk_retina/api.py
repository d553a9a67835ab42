"""`register` and `load`, and the result that they give."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from itk_retina._util.threads import side_by_side, small_arrays
from itk_retina._util.types import Mask, PathLike, Points
from itk_retina.errors import InputError
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.interop.foreign import as_smooth_map
from itk_retina.io import result_folder
from itk_retina.io.images.read import as_image
from itk_retina.io.points import read_landmarks
from itk_retina.io.source import Source
from itk_retina.methods import METHODS, Method
from itk_retina.methods.settings import Settings
from itk_retina.methods.settings_file import over_file
from itk_retina.result import Result, load
from itk_retina.stages.locate.landmarks import through_landmarks
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import START_TOLERANCE_PX
from itk_retina.transforms import Transform

MIN_SIDE_PX = 16


@small_arrays()
def register(
    fixed: Any,
    moving: Any,
    *,
    method: str | Method | None = None,
    metric: Any = None,
    transform: str | None = None,
    scale: float | None = None,
    rotation: float | str | None = None,
    settings: PathLike | None = None,
    fixed_mask: Any = None,
    moving_mask: Any = None,
    landmarks: Any = None,
    start: Any = None,
    **options: Any,
) -> Result:
    """Align two images of one eye, and say whether to trust the alignment.

    Args:
        fixed, moving: paths, NumPy arrays, or SimpleITK or ITK images.
        method: "auto" (the default), "thesis", "intensity", "portal" or "elastix". Further keywords are its
            options.
        metric: a metric, its name as in "mi:bins=scott", or a function of two arrays and a mask.
        transform: "rigid", "similarity", "affine", "quadratic", "tps" or "bspline". By default the method
            goes as far as the images support.
        scale: moving pixels per fixed pixel, if known.
        rotation: degrees to search each way, or "full"; by default 15.
        settings: a JSON file with any of the five above, for those that are not given here.
        fixed_mask, moving_mask: images that are non-zero where pixels count, in place of the imaged field.
        landmarks: a few matching pixels to start from: a file, a pair of arrays (fixed, moving), or rows of
            fixed_x, fixed_y, moving_x, moving_y.
        start: an earlier result or its folder, or an ITK, SimpleITK or elastix transform or its file.

    Raises:
        InputError: for bad input only. Images that do not match give a result whose status says so.
    """
    began = time.perf_counter()
    asked = {"method": method, "metric": metric, "transform": transform, "scale": scale, "rotation": rotation}
    how = Settings.of(**over_file(settings, asked | options))
    if landmarks is not None and start is not None:
        raise InputError("give landmarks or a start, not both")
    sides = [(fixed, fixed_mask, "fixed"), (moving, moving_mask, "moving")]
    first, second = side_by_side(lambda side: prepared(*side, retinal=how.method.retinal), sides)
    chosen = _method_for(how.method, first.image, second.image)
    points = None if landmarks is None else as_landmarks(landmarks, first.image, second.image)
    begin = None if start is None else as_pixel_map(start, first.image, second.image, "start")
    pair = Pair(first, second, how.scale, how.rotation, begin, points)
    found = chosen.run(through_landmarks(pair), how.metric, how.transform)
    given = {"fixed_mask": fixed_mask, "moving_mask": moving_mask, "landmarks": landmarks, "start": start}
    recorded = how.to_dict() | {
        name: os.fspath(value) if isinstance(value, str | os.PathLike) else "given in memory"
        for name, value in given.items()
        if value is not None
    }
    sources = [Source.of(each.image, retinal=each.retinal) for each in (first, second)]
    return Result(
        sources[0], sources[1], found.map, found.model, found.verdict, recorded, time.perf_counter() - began
    )


def prepared(given: Any, mask: Any, side: str, *, retinal: bool) -> Pyramid:
    image = as_image(given, side)
    if min(image.geometry.size[:2]) < MIN_SIDE_PX:
        raise InputError(
            f"{image.source or side}: is {_size(image)} pixels; at least {MIN_SIDE_PX} a side are needed"
        )
    return Pyramid(image, None if mask is None else _as_mask(mask, image, side), retinal=retinal)


def _size(image: Image) -> str:
    return " x ".join(map(str, image.geometry.size))


def _as_mask(given: Any, image: Image, side: str) -> Mask:
    found = as_image(given, f"{side}_mask")
    called = found.source or f"{side}_mask"
    if found.geometry.size != image.geometry.size:
        raise InputError(f"{called}: is {_size(found)} pixels, but the {side} image is {_size(image)}")
    values = found.pixels.reshape(*image.geometry.shape, -1)
    if found.channels in (2, 4):  # painted on a transparent layer, or opaque throughout
        values = values[..., :-1] if values[..., -1].all() else values[..., -1:]
    # A mask saved as JPEG has faint ripples outside.
    lossy = found.source is not None and found.source.suffix.lower() in (".jpg", ".jpeg")
    mask = np.asarray((np.abs(values) > (values.max() / 2 if lossy else 0)).any(axis=-1))
    if not mask.any():
        raise InputError(f"{called}: is zero everywhere; it must be non-zero where pixels count")
    return mask


def _method_for(method: Method, fixed: Image, moving: Image) -> Method:
    ndim = fixed.geometry.ndim
    if moving.geometry.ndim != ndim:
        raise InputError(
            f"{fixed.source or 'fixed'} ({_size(fixed)}) and {moving.source or 'moving'} ({_size(moving)}): "
            "a 2D image cannot be registered to a volume; give a slice or a projection of the volume"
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
        outside = ((half < -1) | (half > image.geometry.size)).any(axis=1)
        if outside.any():
            raise InputError(
                f"{called}: point {outside.argmax() + 1} lies outside the {side} image ({_size(image)}); "
                "give pixels as x, y, the fixed image's first"
            )
    return points[0], points[1]


def as_pixel_map(given: Any, fixed: Image, moving: Image, called: str) -> Transform:
    if isinstance(given, str | os.PathLike) and (
        Path(given).is_dir() or Path(given).name == result_folder.RESULT
    ):
        given = load(given)
    if not isinstance(given, Result):
        return as_smooth_map(given, fixed.geometry, moving.geometry, called, START_TOLERANCE_PX)
    if (given.fixed.geometry.size, given.moving.geometry.size) != (fixed.geometry.size, moving.geometry.size):
        raise InputError(f"{called}: that result is of images of other sizes")
    return given.map
