"""The bundled elastix parameter maps: by name, and with bins from a rule."""

import os
from pathlib import Path

import numpy as np

from itk_retina._util.types import Array, PathLike
from itk_retina.errors import InputError
from itk_retina.images.image import ImageLike
from itk_retina.images.pyramid import Pyramid
from itk_retina.interop.elastix.transformix import (
    ParameterObject,
    Parameters,
    as_object,
    as_parameters,
    maps_in,
    read_parameters,
)
from itk_retina.io.images.read import as_image
from itk_retina.metrics.bins import bin_count, checked_bins

# A wheel holds the maps inside the package, and a checkout beside it.
_PLACES = [parent / "parameter_maps" for parent in Path(__file__).parents[2:4]]
FOLDER = next(filter(Path.is_dir, _PLACES), _PLACES[0])

FAMILIES = {"retina": "retinal images", "portal": "portal images and radiographs"}
# The maps that lead up to each transform model.
CHAINS = {
    "rigid": ("rigid",),
    "similarity": ("similarity",),
    "affine": ("similarity", "affine"),
    "bspline": ("similarity", "affine", "bspline"),
    "tps": ("similarity", "affine", "tps"),
}
NAMES = tuple(f"{family}_{model}" for family in FAMILIES for model in CHAINS)
# elastix spends up to four bins on the padding of its Parzen window.
PADDING_BINS = 4
# The maps allow for a volume of one slice. Other images are better served by these, and by elastix's defaults
# in place of the parameters for slices.
_WITHOUT_SLICES = {
    "FixedImagePyramid": "FixedSmoothingImagePyramid",
    "MovingImagePyramid": "MovingSmoothingImagePyramid",
    "Interpolator": "LinearInterpolator",
    "HowToCombineTransforms": "Compose",
    "MaximumNumberOfIterations": 250,
}
_FOR_SLICES = ("CenterOfRotation", "ImagePyramidSchedule")


def parameter_map_path(name: PathLike) -> Path:
    """The file of the bundled map `name`, as in "portal_rigid"; "rigid" is retinal. A path stays itself."""
    word = name.strip().lower().replace("-", "_") if isinstance(name, str) else None
    for known in (word, f"retina_{word}"):
        if known in NAMES:
            return FOLDER / f"{known}.txt"
    if not isinstance(name, str | os.PathLike) or not Path(name).is_file():
        raise InputError(f"parameter map {str(name)!r}: is neither a file nor one of {', '.join(NAMES)}")
    return Path(name)


def method_map(name: str) -> Parameters:
    """A map as `method="elastix"` runs it. A lone slice is 2D there, so no map need allow for it."""
    path = parameter_map_path(name)
    parameters = read_parameters(path)
    if path.parent != FOLDER:
        return parameters
    kept = {key: values for key, values in parameters.items() if key not in _FOR_SLICES}
    return kept | as_parameters(_WITHOUT_SLICES)


def parameter_object(*maps: PathLike) -> ParameterObject:
    """An `itk.ParameterObject` of bundled maps by name, or of files, in the order that they run.

    The names are "rigid", "similarity", "affine", "bspline" and "tps", with `portal_` in front for portal
    images. Each file says what to run before it, and which elastix it needs.

    itk-elastix 0.25 counts modified times apart from the rest of ITK, so after other ITK work it can run
    slowly, end elsewhere or fail. Call the object's `Modified()` until its `GetMTime()` passes that of every
    image and mask. The method "elastix" does this itself.
    """
    if not maps:
        raise InputError(f"name at least one parameter map: {', '.join(NAMES)}")
    return as_object([read_parameters(path) for path in list(map(parameter_map_path, maps))])


def set_histogram_bins(
    parameters: ParameterObject, fixed: ImageLike, moving: ImageLike, rule: str = "scott"
) -> None:
    """Set each image's bins at each resolution, in every map of `parameters`, by a `rule`.

    `fixed` and `moving` are images as for `register`. See `metrics.bin_count` for the rules.
    """
    checked_bins(rule, "the bin rule")
    pyramids = (
        Pyramid(as_image(fixed, "fixed"), retinal=False),
        Pyramid(as_image(moving, "moving"), retinal=False),
    )
    levels = [pyramid.level(1) for pyramid in pyramids]
    values = [level.pixels[level.mask] for level in levels]
    for index, each in enumerate(maps_in(parameters)):
        parameters.SetParameterMap(index, with_bins(each, values[0], values[1], (rule, rule)))


def with_bins(
    parameters: Parameters, fixed: Array, moving: Array, rules: tuple[int | str, int | str]
) -> Parameters:
    """The map with bins for these vectors of pixels.

    A rule depends on the sample's size, and elastix fills its histogram from `NumberOfSpatialSamples` pixels.
    """
    resolutions = int(parameters.get("NumberOfResolutions", ("3",))[0])
    whole = parameters.get("ImageSampler", ("",))[0] == "Full"
    listed = (
        [fixed.size]
        if whole
        else [int(count) for count in parameters.get("NumberOfSpatialSamples", ("5000",))]
    )
    counts = listed if len(listed) >= resolutions else listed[:1] * resolutions
    bins = {}
    for side, values, rule in zip(("Fixed", "Moving"), (fixed, moving), rules, strict=True):
        drawn = [
            np.random.default_rng(0).choice(values, min(count, fixed.size)) for count in counts[:resolutions]
        ]
        bins[f"NumberOf{side}HistogramBins"] = [
            max(bin_count(each, rule), 2) + PADDING_BINS for each in drawn
        ]
    return parameters | as_parameters(bins)
