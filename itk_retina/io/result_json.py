"""result.json: what it holds, and reading it in every format that was ever saved."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, astuple, replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from itk_retina._util.types import SIDES
from itk_retina.error_field import ErrorField, rounded_up
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Eye
from itk_retina.io.followers import RESULT
from itk_retina.io.images.files import checksum_of, has_checksum
from itk_retina.io.images.request import MAX_VOXELS
from itk_retina.io.place import Place
from itk_retina.io.source import Source
from itk_retina.transforms import Transform
from itk_retina.transforms.lattice import spread
from itk_retina.verdict import Status, Verdict, Window

if TYPE_CHECKING:
    from itk_retina.result import Result

FORMAT, FORMAT_VERSION = "itk-retina result", 2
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


def described(
    result: "Result", folder: Path, copies: Mapping[str, Path], as_typed: Callable[[str], str]
) -> dict[str, Any]:
    """The keys for a result in `folder`. `copies` are by side, for the images that are kept there."""
    sources = {
        side: _stored_copy(source, copies[side]) if side in copies else _stored(source, folder, as_typed)
        for side, source in zip(SIDES, (result.fixed, result.moving), strict=True)
    }
    return {
        "format_version": FORMAT_VERSION,
        **summary(result),
        **msgspec.to_builtins(sources),
        "map": result.map.to_dict(),
        "windows": [astuple(window) for window in result.verdict.windows],
        "errors": msgspec.to_builtins(_stored_errors(result.verdict.errors)),
    }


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
        # The first release made paths absolute, so only the last name can have been typed.
        given=PureWindowsPath(stored.path).name if stored.first_release else stored.path,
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
