"""Transforms made elsewhere, by ITK, SimpleITK, Slicer, ANTs or elastix, as maps between two images' pixels.

The tool that knows the transform tabulates it over the fixed image, so every kind that it knows works.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from itk_retina._util.types import Array, PathLike
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry, apply_matrix, scaling_matrix
from itk_retina.images.image import Image, ToolkitImage
from itk_retina.interop.elastix import transformix
from itk_retina.interop.elastix.transformix import ParameterObject
from itk_retina.interop.slicer.space import frame_in_3d
from itk_retina.io.images.medical import MEDICAL_SUFFIXES, suffix_of
from itk_retina.io.images.read import as_image, toolkit_of
from itk_retina.io.tables import read_text
from itk_retina.transforms import BSpline, Map
from itk_retina.transforms.fit import fit_bspline, fit_linear
from itk_retina.transforms.lattice import lattice, whole_box

# A transform is tabulated at every fixed pixel, or at this many points of a larger image.
TABLE_POINTS = 1_000_000
# Fewer serve for a transform that is to be smoothed anyway.
SMOOTH_TABLE_POINTS = 40_000
# A transform that is this near to an affine one all over the fixed image is taken for it.
LINEAR_PX = 2e-3
# The table goes on for this many points past the image's edge, where the spline through it fades.
MARGIN = 6
# A 3D transform may tilt one slice against the other by this fraction of its width.
MAX_TILT = 0.01
_SUPERBLOCK_BYTES = 64


class ToolkitTransform(Protocol):
    """A SimpleITK or an ITK transform."""

    def TransformPoint(self, point: Any, /) -> Any: ...


# Another tool's transform from fixed to moving physical space, a displacement field, or the path of one of
# those or of a result.
TransformLike = PathLike | ToolkitTransform | ParameterObject | ToolkitImage | Image


@dataclass(frozen=True)
class _Tabulator:
    """`displacements` gives the physical displacement of each pixel of a grid of `ndim` dimensions."""

    called: str
    ndim: int
    displacements: Callable[[Geometry], Array]


def as_map(given: Any, fixed: Geometry, moving: Geometry, called: str, points: int = TABLE_POINTS) -> Map:
    """The map of a transform from fixed to moving physical space, or of its file.

    It may be ITK's or SimpleITK's, an elastix `ParameterObject`, or a displacement field. A 3D
    transform serves 2D images that lie in 3D as Slicer places them. `called` names it in messages.
    """
    source = _tabulator(given, called)
    n, fixed, moving = fixed.ndim, fixed.in_itk, moving.in_itk
    if moving.ndim != n:
        raise InputError(f"{source.called}: cannot map between a 2D image and a volume; give two of a kind")
    if source.ndim not in (n, 3):
        raise InputError(f"{source.called}: is a {source.ndim}D transform, but the images are {n}D")
    size = np.array(fixed.size)
    counts = np.clip(np.round(size * (points / size.prod()) ** (1 / n)), 2, size).astype(int)
    steps = (size - 1) / (counts - 1)
    before, after = (
        frame_in_3d(side) if source.ndim > n else side.pixels_to_physical for side in (fixed, moving)
    )
    flat = [1] * (source.ndim - n)
    grid = Geometry.of_frame(before @ scaling_matrix([*steps, *flat]), [*counts.tolist(), *flat])
    positions = grid.to_physical(lattice([np.arange(count) for count in grid.size]))
    positions += source.displacements(grid).reshape(positions.shape)
    mapped = apply_matrix(np.linalg.inv(after), positions)
    if not np.isfinite(mapped).all():
        raise InputError(f"{source.called}: holds numbers that are not finite; make the transform again")
    if flat and np.ptp(mapped[:, 2]) > MAX_TILT * np.ptp(positions, axis=0).max():
        raise InputError(f"{source.called}: tilts the fixed image out of the moving image's plane")
    return _through(mapped[:, :n], counts, steps, source.called)


def as_smooth_map(given: Any, fixed: Geometry, moving: Geometry, called: str, tolerance_px: float) -> Map:
    """As `as_map`, but with as few control points as stay within a tolerance, in moving pixels."""
    tabulated = as_map(given, fixed, moving, called, SMOOTH_TABLE_POINTS)
    return tabulated if tabulated.is_linear else fit_bspline(tabulated, whole_box(fixed.size), tolerance_px)


def _through(mapped: Array, counts: Array, steps: Array, called: str) -> Map:
    """The affine map, or else the cubic spline, that passes through a table."""
    pixels = lattice([np.arange(count) * step for count, step in zip(counts, steps, strict=True)])
    matrix = fit_linear("affine", pixels, mapped)
    if np.linalg.cond(matrix[:-1, :-1]) > 1e6:
        raise InputError(f"{called}: collapses the fixed image to a line or a point; check the transform")
    rest = mapped - apply_matrix(matrix, pixels)
    if np.abs(rest).max() < LINEAR_PX:
        return Map(matrix)
    from scipy.ndimage import spline_filter

    fields = rest.T.reshape(-1, *counts[::-1])
    grids = [spline_filter(np.pad(field, MARGIN, "reflect", reflect_type="odd")) for field in fields]
    coefficients = np.reshape(grids, (len(grids), -1)).T
    return Map(matrix, (BSpline(scaling_matrix(1 / steps, MARGIN), coefficients, counts + 2.0 * MARGIN),))


def _tabulator(given: Any, called: str) -> _Tabulator:
    if isinstance(given, str | os.PathLike):
        called, given = str(given), _read(Path(given))
    elif toolkit_of(given) == "itk" and hasattr(given, "GetParameterMap"):
        given = transformix.maps_in(given)
    elif isinstance(given, Image) or hasattr(given, "GetSpacing"):
        given = _field_transform(as_image(given, called), called)
    if isinstance(given, list) and given and all(isinstance(step, dict) for step in given):
        ndim = len(given[-1].get("Size", ()))
        if not ndim:
            raise InputError(
                f"{called}: holds settings, not a result; give elastix's TransformParameters.N.txt"
            )
        return _Tabulator(called, ndim, partial(transformix.displacements, given, called=called))
    if hasattr(given, "TransformPoint") and toolkit_of(given) == "SimpleITK":
        return _Tabulator(called, given.GetDimension(), partial(_by_sitk, given))
    if hasattr(given, "TransformPoint") and toolkit_of(given) == "itk":
        return _Tabulator(called, given.GetInputSpaceDimension(), partial(_by_itk, given))
    if isinstance(given, list) and len(given) == 1:  # as `itk.transformread` gives it
        return _tabulator(given[0], called)
    raise InputError(
        f"{called}: expected an earlier result, an ITK, SimpleITK or elastix transform, a displacement "
        f"field, or the path of one; got {type(given).__name__}"
    )


def _read(path: Path) -> Any:
    import SimpleITK as sitk

    if os.path.exists(path) and not path.is_file():  # noqa: PTH110 (Path's raises on a long name)
        raise InputError(f"{path}: is not an ordinary file; give the transform's file")
    if path.suffix.lower() in (".txt", ".toml"):
        text = read_text(path, errors="replace")
        if "Transform" in text and "#Insight" not in text:
            return transformix.read_chain(path)
    try:
        with path.open("rb") as file:
            head = file.read(_SUPERBLOCK_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error
    try:
        if suffix_of(path) in MEDICAL_SUFFIXES:
            return _field_transform(Image.from_sitk(sitk.ReadImage(str(path)), str(path)), str(path))
        if head.startswith(b"\x89HDF") and _stated_hdf5_length(head) > path.stat().st_size:
            raise RuntimeError("cut off")
        return sitk.ReadTransform(str(path))
    except RuntimeError as error:
        raise InputError(
            f"{path}: is damaged or not a transform; give ITK's .h5, .tfm or .mat, a displacement field, or "
            "elastix's TransformParameters.N.txt"
        ) from error


def _field_transform(field: Image, called: str) -> Any:
    import SimpleITK as sitk

    if field.channels not in (field.geometry.ndim, (field.geometry.volume or field.geometry).ndim):
        raise InputError(
            f"{called}: is an image and not a transform; a displacement field has a component for each axis"
        )
    vectors = replace(field, pixels=field.pixels.astype(np.float64))
    return sitk.DisplacementFieldTransform(vectors.to_sitk(as_given=field.channels == 3))


def _stated_hdf5_length(head: bytes) -> float:
    """From the superblock. Given a shorter file, the HDF5 library would print its whole call stack."""
    if len(head) < _SUPERBLOCK_BYTES:
        return math.inf
    at = {0: 40, 1: 44}.get(head[8], 28)  # by its version
    return int.from_bytes(head[at : at + 8], "little")


def _by_sitk(transform: Any, grid: Geometry) -> Array:
    import SimpleITK as sitk

    return sitk.GetArrayFromImage(
        sitk.TransformToDisplacementField(
            transform, sitk.sitkVectorFloat64, grid.size, grid.origin, grid.spacing, grid.direction
        )
    )


def _by_itk(transform: Any, grid: Geometry) -> Array:
    import itk

    field = itk.TransformToDisplacementFieldFilter[
        itk.Image[itk.Vector[itk.F, grid.ndim], grid.ndim], itk.D
    ].New()
    field.SetTransform(transform)
    field.SetReferenceImage(Image(np.zeros(grid.shape, np.uint8), grid).to_itk())
    field.UseReferenceImageOn()
    field.Update()
    return itk.array_from_image(field.GetOutput())
