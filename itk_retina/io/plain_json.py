"""Small JSON files that people read, edit and pass on."""

import json
from collections.abc import Mapping
from typing import Any

from itk_retina._util.atomic import write_text
from itk_retina._util.types import PathLike
from itk_retina.errors import InputError
from itk_retina.io.tables import read_text


def read_json(path: PathLike) -> dict[str, Any]:
    """The object that a file holds."""
    text = read_text(path)
    try:
        stored = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error}); correct it") from error
    if not isinstance(stored, dict):
        raise InputError(f'{path}: expected a JSON object, as in {{"name": "value"}}')
    return stored


def write_json(path: PathLike, stored: Mapping[str, Any]) -> None:
    write_text(json.dumps(stored, indent=1) + "\n", path)


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in items:
        if key in found:
            raise ValueError(f"{key[:40]!r} is given twice")
        found[key] = value
    return found
