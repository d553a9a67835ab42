"""A result's folder: result.json, and the files beside it."""

import itertools
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, astuple, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from itk_retina._util.atomic import reserve
from itk_retina._util.log import say
from itk_retina._util.types import SIDES
from itk_retina.error_field import ErrorField, rounded_up
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Eye
from itk_retina.io.folder import Inputs, OutputFolder, Writer
from itk_retina.io.followers import RESULT, followers, images_of, still_follows
from itk_retina.io.images.files import checksum_of, has_checksum
from itk_retina.io.images.request import MAX_VOXELS
from itk_retina.io.images.write import default_suffix, write_image
from itk_retina.io.place import Place
from itk_retina.io.source import Source
from itk_retina.transforms import Transform
from itk_retina.transforms.lattice import spread
from itk_retina.verdict import Status, Verdict, Window

if TYPE_CHECKING:
    import SimpleITK as sitk

    from itk_retina.result import Result

FOLDER = OutputFolder("result", RESULT)
FORMAT, FORMAT_VERSION = "itk-retina result", 2
# Stands beside the folders of a batch's results.
COHORT = "cohort.json"
# The settings that may name a file.
MASKS = ("fixed_mask", "moving_mask")
PAIR_FILES = (*MASKS, "landmarks", "start")
# No map that a search can find, even a failed one, sends a corner this far.
_FARTHEST_PX = 1e15


class _StoredSource(Place, kw_only=True):
    part: str | None
    checksum: str | None
    identity: str | None = None
    eye: Eye | None
    retinal: bool
    first_release: bool = False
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


class _Fields(NamedTuple):
    """Those of a `Result`."""

    fixed: Source
    moving: Source
    map: Transform
    model: str
    verdict: Verdict
    settings: dict[str, Any]
    seconds: float


def save(
    result: "Result",
    folder: Path,
    more: Mapping[str, Writer],
    *,
    overwrite: bool = False,
    as_typed: Callable[[str], str] = str,
    keys: Mapping[str, Any] = {},
) -> list[Path]:
    """Write result.json with further `keys`, transform.h5, the registered image and `more` files by name.

    `as_typed` gives what the user typed for a path that was made absolute on the way to `register`.
    """
    replaced = [folder / name for name in FOLDER.files_in(folder)]
    registered = result.warp(result.moving.image)
    writers: dict[str, Writer] = {
        "transform.h5": partial(write_transform, result.transform),
        "registered" + default_suffix(registered): partial(write_image, registered),
        **more,
    }
    sources, copies = dict(zip(SIDES, (result.fixed, result.moving), strict=True)), {}
    for side, source in sources.items():
        # An image that no file holds, or will hold after this, is kept here.
        if source.file_checksum is None or any(map(source.is_file, replaced)):
            copies[side] = side + default_suffix(source.image)
            writers[copies[side]] = partial(write_image, source.image)
    named = {key: path for key in PAIR_FILES if isinstance(path := result.settings.get(key), str)}
    masks = {key: path for key, path in named.items() if key in MASKS and os.path.lexists(path)}

    def describe(ready: Path) -> dict[str, Any]:
        stored = {
            side: _stored_copy(source, ready / copies[side])
            if side in copies
            else _stored(source, folder, as_typed)
            for side, source in sources.items()
        }
        places = {key: Place.of(Path(path).absolute(), as_typed(path), folder) for key, path in masks.items()}
        return {
            "format_version": FORMAT_VERSION,
            **summary(result),
            "settings": result.settings | {key: as_typed(path) for key, path in named.items()},
            **msgspec.to_builtins(stored | {"masks": places}),
            "map": result.map.to_dict(),
            "windows": [astuple(window) for window in result.verdict.windows],
            "errors": msgspec.to_builtins(_stored_errors(result.verdict.errors)),
            **keys,
        }

    read_from = [*masks.values(), *(source.path for side, source in sources.items() if side not in copies)]
    inputs = Inputs(images_of(result), read_from, _aliases(result, folder))
    outdated = [each for each in followers(folder) if not still_follows(each, result)]
    paths = FOLDER.write(folder, writers, describe, inputs, overwrite=overwrite, outdated=outdated)
    if kinds := sorted({each.kind for each in outdated if each.files} - {"batch"}):
        say(f"{folder}: removed the {' and the '.join(kinds)} that the earlier result had given")
    return paths


def is_in_cohort(folder: Path) -> bool:
    return (folder.resolve().parent / COHORT).is_file()


def masks_of(folder: Path) -> dict[str, tuple[Path, str]]:
    """By keyword, where each mask of the result in `folder` is now, and its path as it was given."""
    own = FOLDER.read(folder)
    with suppress(ValueError):
        places = msgspec.convert(own.stored.get("masks", {}) if own else {}, dict[str, Place])
        return {key: (places[key].candidates(folder)[0], places[key].path) for key in MASKS if key in places}
    return {}


def read(path: Path) -> _Fields:
    """The fields of a `Result`, from its folder or its result.json."""
    path = path / RESULT if path.is_dir() else path
    try:
        plain = json.loads(path.read_bytes())
        if plain["format"] != FORMAT:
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
    return _Fields(fixed, moving, transform, stored.model, verdict, stored.settings, stored.seconds)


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
        side: plain[side]
        | {"retinal": retinal and len(plain[side]["geometry"]["size"]) == 2, "first_release": True}
        for side in SIDES
    }
    return plain | sides | {"map": {"kind": "map"} | plain["map"]}


def _aliases(result: "Result", folder: Path) -> list[str]:
    """The identities of an earlier result's images, if they are these and only came in another way."""
    with suppress(InputError):
        earlier = read(folder / RESULT)
        for fixed, moving in itertools.permutations([result.fixed, result.moving]):
            if earlier.fixed.is_same_image(fixed) and earlier.moving.is_same_image(moving):
                return [earlier.fixed.identity, earlier.moving.identity]
    return []


def _stored(source: Source, folder: Path, as_typed: Callable[[str], str]) -> _StoredSource:
    assert source.path is not None
    place = Place.of(source.path, as_typed(source.given or source.path.name), folder)
    return _described(source, place, source.part, source.file_checksum)


def _stored_copy(source: Source, copy: Path) -> _StoredSource:
    return _described(source, Place(path=copy.name, relative_path=copy.name), None, checksum_of([copy]))


def _described(source: Source, place: Place, part: str | None, checksum: str | None) -> _StoredSource:
    return _StoredSource(
        **msgspec.structs.asdict(place),
        part=part,
        checksum=checksum,
        identity=source.identity,
        eye=source.eye,
        retinal=source.retinal,
        first_release=source.first_release,
        geometry=source.geometry,
    )


def _source(stored: _StoredSource, folder: Path) -> Source:
    paths = stored.candidates(folder)
    right = (each for each in paths if paths[1:] and has_checksum(each, stored.checksum or ""))
    return Source(
        stored.geometry,
        stored.eye,
        next(right, paths[0]),
        stored.part,
        stored.checksum,
        stored.retinal,
        given=stored.path,
        saved_identity=stored.identity,
        first_release=stored.first_release,
    )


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
