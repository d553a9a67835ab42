"""Small JSON files that people read, edit and pass on."""

import json
import os
from collections.abc import Mapping
from typing import Any

from itk_retina.atomic import replacing
from itk_retina.errors import InputError
from itk_retina.files.tables import read_text


def read_json(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The object that a file holds."""
    text = read_text(path)
    try:
        stored = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error}); correct it") from error
    if not isinstance(stored, dict):
        raise InputError(f'{path}: expected a JSON object, as in {{"name": "value"}}')
    return stored


def write_json(path: str | os.PathLike[str], stored: Mapping[str, Any]) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in items:
        if key in found:
            raise ValueError(f"{key[:40]!r} is given twice")
        found[key] = value
    return found
