"""Settings as a JSON file with the keys of `Settings.to_dict`. Reading one never imports or runs code."""

import os
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from itk_retina._util.options import suggestion
from itk_retina._util.types import PAIR_KEYS, START_KEYS, PathLike
from itk_retina.errors import InputError
from itk_retina.io.plain_json import read_json, write_json
from itk_retina.methods.settings import IN_MEMORY, KEYS, Settings
from itk_retina.metrics import Function

FORMAT = "itk-retina settings"

# Parsing this metric imports the module that it names, so it is looked for in the text, at any depth.
_CODE = re.compile(rf"{Function.name}\s*:")


class _Stored(msgspec.Struct):
    method: str = "auto"
    metric: str | None = None
    transform: str | None = None
    scale: float | str | None = None
    rotation: float | str | None = None


def read_settings(path: PathLike) -> dict[str, Any]:
    """The checked keywords of `register` that the JSON file at `path` holds.

    It is an object with any of method, metric, transform, scale and rotation, written as on the command line.
    Paths in it count from the working folder. Reading it never runs code, so a `function:` metric is refused.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"settings: expected a file's path, got a {type(path).__name__}")
    stored = read_json(path)
    if stored.pop("format", FORMAT) != FORMAT:
        raise InputError(f"{path}: is not a settings file; give one with the keys {', '.join(KEYS)}")
    refuse_code(stored, path)
    for key in stored:
        if key not in KEYS:
            raise InputError(f"{path}: has the unknown key {key[:40]!r}: {suggestion(key, KEYS)}")
    given = {key: value for key, value in stored.items() if value is not None}
    try:
        Settings.of(**msgspec.structs.asdict(msgspec.convert(given, _Stored)))
    except (ValueError, OverflowError, RecursionError, OSError) as error:
        raise InputError(f"{path}: {' '.join(str(error).splitlines())[:500]}") from error
    return given


def refuse_code(settings: object, where: PathLike) -> None:
    """For settings that come from a file, which may be someone else's."""
    if _CODE.search(str(settings).lower()):
        raise InputError(
            f"{where}: names a function, and a file's settings may not run code; "
            "take it out and, if you trust it, give it as the metric yourself"
        )


def write_settings(path: PathLike, settings: Settings) -> None:
    write_json(path, {"format": FORMAT, **settings.to_dict()})


def over_settings(settings: PathLike | Mapping[str, Any] | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that were given, and for the rest those of a file or of a result's `settings`."""
    explicit = {
        key: value for key, value in given.items() if value is not None or key not in KEYS + PAIR_KEYS
    }
    if not isinstance(settings, Mapping):
        return explicit if settings is None else read_settings(settings) | explicit
    replaced = {*explicit, *(START_KEYS if explicit.keys() & START_KEYS else ())}
    kept = {str(key): value for key, value in settings.items() if value is not None and key not in replaced}
    for key in PAIR_KEYS:
        if isinstance(kept.get(key), str) and kept[key] == IN_MEMORY:
            raise InputError(
                f"settings: {key} was {IN_MEMORY}, and is not kept; give it again or remove that key"
            )
    return kept | explicit
