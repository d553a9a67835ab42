"""Settings as a JSON file with the keys of `Settings.to_dict`. Reading one never imports or runs code."""

import os
import re
from collections.abc import Mapping
from typing import Any

from itk_retina._util.types import PathLike
from itk_retina.errors import InputError
from itk_retina.io.plain_json import read_json, write_json
from itk_retina.methods.settings import KEYS, Settings
from itk_retina.metrics import Function

FORMAT = "itk-retina settings"

_NUMBERS = ("scale", "rotation")
# Parsing this metric imports the module that it names, so it is looked for in the text, at any depth.
_CODE = re.compile(rf"{Function.name}\s*:")


def read_settings(path: PathLike) -> dict[str, Any]:
    """The checked keywords of `register` that a file holds."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"settings: expected a file's path, got a {type(path).__name__}; give it as keywords"
        )
    stored = read_json(path)
    if stored.pop("format", FORMAT) != FORMAT:
        raise InputError(f"{path}: is not a settings file; give one with the keys {', '.join(KEYS)}")
    for key, value in stored.items():
        if key not in KEYS:
            raise InputError(f"{path}: has the unknown key {key[:40]!r}: choose from {', '.join(KEYS)}")
        if not (value is None or isinstance(value, str) or (key in _NUMBERS and type(value) in (int, float))):
            raise InputError(f"{path}: {key} must be {'a number' if key in _NUMBERS else 'text in quotes'}")
        if _CODE.search(str(value).lower()):
            raise InputError(
                f"{path}: names a function, and a settings file may not run code; "
                "take it out and, if you trust it, give it as the metric yourself"
            )
    given = {key: value for key, value in stored.items() if value is not None}
    try:
        Settings.of(**given)
    except (InputError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    return given


def write_settings(path: PathLike, settings: Settings) -> None:
    write_json(path, {"format": FORMAT, **settings.to_dict()})


def over_file(path: PathLike | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that were given, and for the rest those of the file, if there is one."""
    explicit = {key: value for key, value in given.items() if value is not None or key not in KEYS}
    return explicit if path is None else read_settings(path) | explicit
