"""`canonical_variates`: a pair as images on which a toolkit's stock metrics optimise its information."""

import inspect
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from itk_retina._util.options import checked_count, checked_flag
from itk_retina._util.threads import small_arrays
from itk_retina._util.types import MASK_KEYS, SIDES, Array, Mask
from itk_retina.api import (
    as_own_image,
    as_pixel_map,
    in_one_unit,
    names_a_result,
    pyramid_of,
    register,
    usable,
)
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image, ImageLike
from itk_retina.images.pyramid import Pyramid
from itk_retina.interop.foreign import TransformLike
from itk_retina.interop.slicer.space import physical_in_3d
from itk_retina.io.images.mask import as_mask
from itk_retina.io.images.read import like
from itk_retina.io.source import Source
from itk_retina.methods import Method, MethodName, as_method
from itk_retina.methods.settings_file import over_settings
from itk_retina.metrics.catalogue import MetricLike, as_metric
from itk_retina.metrics.covariance.gaussian import information_weights
from itk_retina.metrics.covariance.measures import CovarianceMeasure
from itk_retina.result import Result, load
from itk_retina.stages.marks import without_marks
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.variates import own_variates
from itk_retina.transforms.physical import to_physical, to_sitk
from itk_retina.verdict import Verdict, weakest

if TYPE_CHECKING:
    import SimpleITK as sitk

# Later variates are mostly noise, and each costs a toolkit as much as the first.
COUNT = 3
# No pair weighs more than one of this correlation, about 100: the weight of identical images has no bound.
MAX_WEIGHED_CORRELATION = 0.995
_UNJUDGED = Verdict(
    "uncertain",
    0.0,
    "The result was made from other pixels than these images have, so its verdict does not hold for them. "
    "Check that they lie on the same grids as its own, or leave the alignment out.",
)


@dataclass(frozen=True, eq=False)
class CanonicalVariates:
    """Pairs of images that look alike, best correlated first. `canonical_variates` gives them.

    Attributes:
        fixed, moving: each image's variates, as float32 images of one channel on its own grid.
        fixed_mask, moving_mask: 8-bit images that are 1 where pixels count. Elsewhere the variates are 0.
        correlations: of each pair, where the images overlap.
        weights: of each pair in a sum of mean squares, up to 100. The information rises by half of what that
            sum falls.
        affine: the affine transform nearest to the alignment, from fixed to moving physical space. It has
            the variates' dimension, so it is 3D between two volumes of one slice.
        result: the registration that aligned the images, unless another tool's transform did. One that was
            made from other images is never "ok".
    """

    fixed: tuple[Any, ...] = field(repr=False)
    moving: tuple[Any, ...] = field(repr=False)
    fixed_mask: Any = field(repr=False)
    moving_mask: Any = field(repr=False)
    correlations: tuple[float, ...]
    weights: tuple[float, ...]
    affine: "sitk.Transform" = field(repr=False)
    result: Result | None


@small_arrays()
def canonical_variates(
    fixed: ImageLike,
    moving: ImageLike,
    *,
    count: int = COUNT,
    alignment: Result | TransformLike | None = None,
    method: MethodName | str | Method | None = None,
    metric: MetricLike | None = None,
    fixed_mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    as_2d: bool = False,
    **options: Any,
) -> CanonicalVariates:
    """Turn two modalities into images that mean squares, correlation and demons can register.

    Each variate is a mix of one image's features. It lies on that image's grid, so a transform that is found
    between the variates holds for the images. The mixes are learnt where the pair is aligned.

    Mixes that are learnt more than a pixel or two off are poor. For images that are aligned as they lie, give
    the identity as `alignment`.

    The features are FNMI's with four cosines of the intensity, which can reorder tissues, or a retina's
    vessel features if those agree better. Vessel features hold only fine detail, so start the toolkit at
    `affine`. Neighbours at one distance enter as their mean, since a free mix of them could hide a shift. The
    two variates of a pair are clipped to one range, since ANTs rescales each image by its own.

    Args:
        fixed, moving: as for `register`. The variates of each are of its kind; a path gives SimpleITK images.
        count: the most pairs to give.
        alignment: a result, or a transform as for `start`, that aligns the images to a pixel or two. It is
            taken as it is. By default `register` finds one.
        method: as for `register`. Say "intensity" for 2D images that show no retina.
        metric: "fnmi", "fmi" or "rmi" with any options, to mix that measure's variables alone.
        fixed_mask, moving_mask: as for `register`.
        as_2d: give 2D variates of two volumes of one slice, which SyN cannot move in 3D.
        options: further keywords of `register`, such as a rough `start` or `landmarks`.

    Raises:
        InputError: for bad input, such as a result of the swapped pair, and if `register` fails.

    Examples:
        >>> import itk_retina
        >>> variates = itk_retina.canonical_variates("slo.png", "fundus.jpg")
        >>> variates.fixed[0].GetSize(), variates.moving[0].GetSize()
        ((512, 512), (1411, 1411))
    """
    count, measure = checked_count(count, "count", 1), _measure(metric)
    as_2d = checked_flag(as_2d, "as_2d")
    _check_names(method, options)

    images, masks = [fixed, moving], [fixed_mask, moving_mask]
    is_given = alignment is not None
    if alignment is None:
        alignment = register(
            fixed, moving, method=method, fixed_mask=fixed_mask, moving_mask=moving_mask, **options
        )
        if alignment.status == "failed":
            raise InputError(
                f"the images could not be aligned to learn their variates. {alignment.reason} For anatomy "
                'other than a retina, say method "intensity". If you have a transform, give it as alignment'
            )
        images = [alignment.fixed.image, alignment.moving.image]
        # A file of settings may name masks.
        masks = [alignment.settings.get(k) if m is None else m for k, m in zip(MASK_KEYS, masks, strict=True)]
    elif unused := [key for key, value in options.items() if value is not None]:
        raise InputError(f"{unused[0]}: has no effect, since the alignment is taken as it is; leave one out")
    elif names_a_result(alignment):
        alignment = load(alignment)
    result = alignment if isinstance(alignment, Result) else None
    retinal = result.fixed.retinal if result and not method else as_method(method or "auto", {}).retinal
    read = [
        usable(as_own_image(image, side), side, retinal=retinal)
        for image, side in zip(images, SIDES, strict=True)
    ]
    if result and is_given:
        result = _as_judged(result, read)
    grids = read[0].geometry, read[1].geometry
    if as_2d and grids[0].ndim > 2:
        raise InputError("as_2d: is for volumes of one slice, and these have more; leave it out")
    current = as_pixel_map(alignment, *grids, "alignment")
    first, second = in_one_unit(
        [_prepared(*each, retinal=retinal) for each in zip(read, masks, SIDES, strict=True)]
    )
    # In other anatomy that is aligned as it lies, the borders of tissues would pass for marks.
    pair = without_marks(Pair(first, second)) if retinal else Pair(first, second)
    if (overlap := Overlap.finely(pair, current)) is None:
        raise InputError("alignment: leaves the images with no overlap; it must map fixed to moving")
    correlations, own, other = own_variates(overlap, measure, count)
    if not as_2d and all(grid.in_itk.volume for grid in grids):
        affine = physical_in_3d(overlap.nearest_affine, *grids)
    else:
        affine, grids = to_physical(overlap.nearest_affine, *grids), (_flat(grids[0]), _flat(grids[1]))
    return CanonicalVariates(
        tuple(_like(fixed, each, grids[0]) for each in own.variates),
        tuple(_like(moving, each, grids[1]) for each in other.variates),
        _like(fixed, own.mask.astype(np.uint8), grids[0]),
        _like(moving, other.mask.astype(np.uint8), grids[1]),
        tuple(correlations.tolist()),
        tuple(information_weights(np.minimum(correlations, MAX_WEIGHED_CORRELATION)).tolist()),
        to_sitk(affine),
        result,
    )


def _check_names(method: MethodName | str | Method | None, options: Mapping[str, Any]) -> None:
    """Any keyword that is neither ours nor one of `register` must be an option of the method."""
    known = [
        name
        for function in (canonical_variates, register)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    ]
    method = over_settings(options.get("settings"), {"method": method}).get("method", "auto")
    as_method(method, {key: value for key, value in options.items() if key not in known}, known)


def _as_judged(result: Result, images: Sequence[Image]) -> Result:
    """The result with the verdict that holds for these images, which may be other channels of its own."""
    given, judged = [Source.of(image) for image in images], (result.fixed, result.moving)
    same = list(map(_is_same, given, judged))
    if all(same):
        return result
    if not any(same) and any(map(_is_same, given, judged[::-1])):
        raise InputError(
            "alignment: is a result with the fixed and the moving image swapped; exchange the two images, "
            "or give result.inverse()"
        )
    return replace(result, verdict=weakest([_UNJUDGED, result.verdict]))


def _is_same(given: Source, judged: Source) -> bool:
    with suppress(InputError):  # a loaded result's file may have gone
        return given.is_same_image(judged)
    return False


def _prepared(image: Image, mask: ImageLike | None, side: str, *, retinal: bool) -> Pyramid:
    inside = None if mask is None else as_mask(mask, image.geometry, side)
    return pyramid_of(
        image if inside is None else _blank_outside(image, inside), inside, side, retinal=retinal
    )


def _blank_outside(image: Image, inside: Mask) -> Image:
    """Shrinking, the choice of a colour and the searches for marks would all see past the mask."""
    pixels = image.pixels.copy()
    values = pixels[inside].reshape(-1, image.channels)
    values = values[np.isfinite(values).all(axis=1)]
    pixels[~inside] = np.median(values, axis=0) if len(values) else 0
    return replace(image, pixels=pixels)


def _flat(grid: Geometry) -> Geometry:
    """The one slice of a volume as a 2D image. No transform would join that volume to a picture."""
    return replace(grid, volume=None, itk_grid=grid.itk_grid and replace(grid.itk_grid, volume=None))


def _measure(metric: MetricLike | None) -> CovarianceMeasure | None:
    measure = None if metric is None else as_metric(metric)
    if measure is None or isinstance(measure, CovarianceMeasure):
        return measure
    raise InputError(
        f"metric '{measure}' has no canonical variates: choose fnmi, fmi or rmi, or leave it out"
    )


def _like(given: ImageLike, pixels: Array, grid: Geometry) -> Any:
    """The pixels on their grid, as the kind of image that was given. A file's geometry needs an image too."""
    image = Image(pixels, grid)
    return image.to_sitk() if isinstance(given, str | os.PathLike) else like(given, image)
