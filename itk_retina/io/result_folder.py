"""A result's folder: result.json, and the files beside it."""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, astuple, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from itk_retina._util.atomic import reserve
from itk_retina._util.types import SIDES
from itk_retina.error_field import ErrorField, rounded_up
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Eye
from itk_retina.io.folder import OutputFolder, Writer
from itk_retina.io.images.request import MAX_VOXELS
from itk_retina.io.images.write import default_suffix, write_image
from itk_retina.io.source import Source, checksum_of
from itk_retina.transforms import Transform
from itk_retina.transforms.lattice import spread
from itk_retina.verdict import Status, Verdict, Window

if TYPE_CHECKING:
    import SimpleITK as sitk

    from itk_retina.result import Result

RESULT = "result.json"
FOLDER = OutputFolder("result", RESULT)
FORMAT_VERSION = 2
# No map that a search can find, even a failed one, sends a corner this far.
_FARTHEST_PX = 1e15

_PathText = Annotated[str, Meta(pattern=r"^[^\x00]*$")]


class _StoredSource(msgspec.Struct):
    path: _PathText
    relative_path: _PathText | None
    part: str | None
    checksum: str | None
    eye: Eye | None
    retinal: bool
    geometry: Geometry


class _StoredErrors(msgspec.Struct):
    """`size` runs x, y[, z], and x runs fastest through the radii. JSON has no infinity, so that is null."""

    low: list[float]
    high: list[float]
    size: list[Annotated[int, Meta(ge=2)]]
    radii: list[float | None]


class _StoredResult(msgspec.Struct):
    status: Status
    confidence: Annotated[float, Meta(ge=0, le=1)]
    reason: str
    figures: dict[str, float]
    model: str
    settings: dict[str, Any]
    seconds: float
    fixed: _StoredSource
    moving: _StoredSource
    map: dict[str, Any]
    windows: list[tuple[float, float, float, float, bool | None]]
    errors: _StoredErrors | None = None


def save(result: "Result", folder: Path, more: Mapping[str, Writer]) -> list[Path]:
    """Write result.json, transform.h5, the registered image and `more` files by name."""
    earlier = {(folder / name).resolve() for name in FOLDER.files_in(folder)}
    registered = result.warp(result.moving.image)
    writers: dict[str, Writer] = {
        "transform.h5": partial(write_transform, result.transform),
        "registered" + default_suffix(registered): partial(write_image, registered),
        **more,
    }
    sources, copies = dict(zip(SIDES, (result.fixed, result.moving), strict=True)), {}
    for side, source in sources.items():
        # An image with no file of its own, or one that this result is about to replace, is kept here.
        if source.path is None or source.path in earlier:
            copies[side] = side + default_suffix(source.image)
            writers[copies[side]] = partial(write_image, source.image)

    def describe(ready: Path) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            **summary(result),
            **{
                side: msgspec.to_builtins(
                    _stored(source, folder, ready / copies[side] if side in copies else None)
                )
                for side, source in sources.items()
            },
            "map": result.map.to_dict(),
            "windows": [astuple(window) for window in result.verdict.windows],
            "errors": msgspec.to_builtins(_stored_errors(result.verdict.errors)),
        }

    return FOLDER.write(folder, writers, describe)


def read(path: Path) -> tuple[Source, Source, Transform, str, Verdict, dict[str, Any], float]:
    """The fields of a `Result`, from its folder or its result.json."""
    path = path / RESULT if path.is_dir() else path
    try:
        plain = json.loads(path.read_bytes())
        if plain["format"] != FOLDER.format:
            raise ValueError("it is another program's")
        if plain["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: was written by a newer itk-retina; upgrade to open it")
        stored = msgspec.convert(
            _from_version_1(plain) if plain["format_version"] == 1 else plain, _StoredResult
        )
        fixed, moving = (_source(side, path.parent) for side in (stored.fixed, stored.moving))
        with np.errstate(all="raise", under="ignore"):
            transform = Transform.from_dict(stored.map)
            _check_fit(transform, fixed.geometry, moving.geometry)
            errors = _errors(stored.errors, transform.ndim)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the folder that `register` wrote") from error
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: is damaged or not a result of itk-retina ({cause})") from error
    windows = tuple(Window(*window) for window in stored.windows)
    verdict = Verdict(stored.status, stored.confidence, stored.reason, stored.figures, windows, errors)
    return fixed, moving, transform, stored.model, verdict, stored.settings, stored.seconds


def summary(result: "Result") -> dict[str, Any]:
    """The verdict, the settings and the errors' summary, as result.json and `--json` give them."""
    verdict = asdict(replace(result.verdict, windows=(), errors=None))
    del verdict["windows"], verdict["errors"]
    made = {"model": result.model, "settings": result.settings, "seconds": round(result.seconds, 3)}
    return verdict | made | asdict(result.error_summary)


def write_transform(transform: "sitk.Transform", path: Path) -> None:
    """Write a SimpleITK transform, and raise an `OSError` if that fails."""
    import SimpleITK as sitk

    reserve(path, 8 * transform.GetNumberOfParameters())
    try:
        sitk.WriteTransform(transform, str(path))
    except RuntimeError as error:
        raise OSError("the disk is full, or the suffix is not .h5 or .tfm") from error


def _from_version_1(plain: dict[str, Any]) -> dict[str, Any]:
    """It had one kind of transform, and only the method's text tells how the images were taken."""
    method = str(dict(plain["settings"]).get("method", ""))
    general = re.match(
        r"(intensity|portal)\b|elastix:.*(family=(portal|general)|\bportal_)|.*field=false|$", method
    )
    retinal = not general or "family=retina" in method
    sides = {
        side: plain[side] | {"retinal": retinal and len(plain[side]["geometry"]["size"]) == 2}
        for side in SIDES
    }
    return plain | sides | {"map": {"kind": "map"} | plain["map"]}


def _stored(source: Source, folder: Path, copy: Path | None) -> _StoredSource:
    place = folder.resolve()
    path = place / copy.name if copy else source.path
    assert path is not None
    return _StoredSource(
        str(path),
        Path(os.path.relpath(path, place)).as_posix() if path.anchor == place.anchor else None,
        None if copy else source.part,
        checksum_of(copy or path) if copy or source.checksum is None else source.checksum,
        source.eye,
        source.retinal,
        source.geometry,
    )


def _source(stored: _StoredSource, folder: Path) -> Source:
    # The folder may have moved together with its images, or alone.
    beside = folder / (stored.relative_path or stored.path)
    path = beside.resolve() if os.path.lexists(beside) else Path(stored.path)
    return Source(stored.geometry, stored.eye, path, stored.part, stored.checksum, stored.retinal)


def _stored_errors(errors: ErrorField | None) -> _StoredErrors | None:
    if errors is None:
        return None
    radii = [radius if radius < math.inf else None for radius in rounded_up(errors.radii).ravel().tolist()]
    return _StoredErrors(errors.low.tolist(), errors.high.tolist(), [*errors.radii.shape[::-1]], radii)


def _errors(stored: _StoredErrors | None, ndim: int) -> ErrorField | None:
    if stored is None:
        return None
    if len(stored.size) == ndim and math.prod(stored.size) == len(stored.radii):
        radii = np.array([math.inf if radius is None else radius for radius in stored.radii])
        errors = ErrorField(np.array(stored.low), np.array(stored.high), radii.reshape(stored.size[::-1]))
        if errors.is_consistent():
            return errors
    raise ValueError("the numbers of its errors do not fit together")


def _check_fit(transform: Transform, fixed: Geometry, moving: Geometry) -> None:
    if not (fixed.is_consistent() and moving.is_consistent()):
        raise ValueError("a grid's size, spacing, origin and direction do not fit together")
    if not fixed.ndim == moving.ndim == transform.ndim:
        raise ValueError("its map and its images differ in dimension")
    if max(math.prod(fixed.size), math.prod(moving.size)) > MAX_VOXELS:
        raise ValueError("an image is larger than any that can be read")
    corners = transform(spread(fixed.size, 2)), transform.inverse(spread(moving.size, 2))
    if (np.abs(corners) > _FARTHEST_PX).any():
        raise ValueError("its map throws the images far apart")
