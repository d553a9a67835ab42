"""A result's folder: result.json, and the files beside it."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, astuple
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from itk_retina.errors import InputError
from itk_retina.files.folder import Listed, Writer
from itk_retina.images.geometry import Geometry
from itk_retina.images.request import MAX_VOXELS
from itk_retina.images.source import Source, checksum_of
from itk_retina.images.write import default_suffix, write_image
from itk_retina.result import Registration
from itk_retina.transforms import Map
from itk_retina.transforms.maps import spread
from itk_retina.verdict import STATUSES, Verdict, Window

RESULT = "result.json"
FOLDER = Listed("result", RESULT)
FORMAT_VERSION = 1
# No map that a search can find, even a failed one, sends a corner this far.
_FARTHEST_PX = 1e15


def save(result: Registration, folder: Path, more: Mapping[str, Writer]) -> list[Path]:
    """Write result.json, transform.h5, the registered image and `more` files by name."""
    earlier = FOLDER.files_in(folder)
    registered = result.warp(result.moving.image)
    writers: dict[str, Writer] = {
        "transform.h5": partial(write_transform, result.transform),
        "registered" + default_suffix(registered): partial(write_image, registered),
        **more,
    }
    copies = {}
    for side, source in (("fixed", result.fixed), ("moving", result.moving)):
        # An image with no file of its own, or one that this result is about to replace, is kept here.
        if source.path is None or source.path in {(folder / name).resolve() for name in earlier}:
            copies[side] = side + default_suffix(source.image)
            writers[copies[side]] = partial(write_image, source.image)
    return FOLDER.write(
        folder,
        writers,
        lambda ready: _to_dict(result, folder, {side: ready / name for side, name in copies.items()}),
    )


def load(path: Path) -> Registration:
    """Read a result from its folder or its result.json."""
    path = path / RESULT if path.is_dir() else path
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FOLDER.format:
            raise ValueError("it is another program's")
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: was written by a newer itk-retina; upgrade to open it")
        with np.errstate(all="raise", under="ignore"):
            return _from_dict(stored, path.parent)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the folder that `register` wrote") from error
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: is damaged or not a result of itk-retina ({cause})") from error


def summary(result: Registration) -> dict[str, Any]:
    """The verdict and the settings, as result.json and `--json` give them."""
    verdict = asdict(result.verdict)
    del verdict["windows"]
    return verdict | {"model": result.model, "settings": result.settings, "seconds": round(result.seconds, 3)}


def write_transform(transform: Any, path: Path) -> None:
    """Write a SimpleITK transform, and raise an `OSError` if that fails."""
    import SimpleITK as sitk

    # HDF5 crashes if the disk fills under it, so the room for a large spline is claimed first.
    path.write_bytes(bytes(8 * transform.GetNumberOfParameters() + 2**16))
    try:
        sitk.WriteTransform(transform, str(path))
    except RuntimeError as error:
        raise OSError("the disk is full, or the suffix is not .h5 or .tfm") from error


def _to_dict(result: Registration, folder: Path, copies: Mapping[str, Path]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        **summary(result),
        "fixed": _source_to_dict(result.fixed, folder, copies.get("fixed")),
        "moving": _source_to_dict(result.moving, folder, copies.get("moving")),
        "map": result.map.to_dict(),
        "windows": [astuple(window) for window in result.verdict.windows],
    }


def _source_to_dict(source: Source, folder: Path, copy: Path | None) -> dict[str, Any]:
    place = folder.resolve()
    path = place / copy.name if copy else source.path
    assert path is not None
    return {
        "path": str(path),
        "relative_path": Path(os.path.relpath(path, place)).as_posix()
        if path.anchor == place.anchor
        else None,
        "part": None if copy else source.part,
        "checksum": checksum_of(copy or path) if copy or source.checksum is None else source.checksum,
        "eye": source.eye,
        "geometry": source.geometry.to_dict(),
    }


def _from_dict(stored: dict[str, Any], folder: Path) -> Registration:
    fixed, moving = (_source_from_dict(stored[side], folder) for side in ("fixed", "moving"))
    pixel_map = Map.from_dict(stored["map"])
    if not fixed.geometry.ndim == moving.geometry.ndim == pixel_map.ndim:
        raise ValueError("its map and its images differ in dimension")
    if max(math.prod(side.geometry.size) for side in (fixed, moving)) > MAX_VOXELS:
        raise ValueError("an image is larger than any that can be read")
    corners = pixel_map(spread(fixed.geometry.size, 2)), pixel_map.inverse(spread(moving.geometry.size, 2))
    if (np.abs(corners) > _FARTHEST_PX).any():
        raise ValueError("its map throws the images far apart")
    if stored["status"] not in STATUSES or not 0 <= stored["confidence"] <= 1:
        raise ValueError("its status or confidence is not a known one")
    verdict = Verdict(
        stored["status"],
        float(stored["confidence"]),
        str(stored["reason"]),
        {str(name): float(value) for name, value in dict(stored["figures"]).items()},
        tuple(
            Window(
                float(x), float(y), float(width), float(correlation), None if agrees is None else bool(agrees)
            )
            for x, y, width, correlation, agrees in stored["windows"]
        ),
    )
    settings = dict(stored["settings"])
    return Registration(
        fixed, moving, pixel_map, str(stored["model"]), verdict, settings, float(stored["seconds"])
    )


def _source_from_dict(stored: dict[str, Any], folder: Path) -> Source:
    if stored["eye"] not in ("left", "right", None):
        raise ValueError("an eye is neither left nor right")
    if not isinstance(stored["path"], str) or "\0" in f"{stored['path']}{stored['relative_path']}":
        raise ValueError("an image's path is not one")
    # The folder may have moved together with its images, or alone.
    beside = folder / (stored["relative_path"] or stored["path"])
    path = beside.resolve() if os.path.lexists(beside) else Path(stored["path"])
    part = None if stored["part"] is None else str(stored["part"])
    return Source(Geometry.from_dict(stored["geometry"]), stored["eye"], path, part, stored["checksum"])
