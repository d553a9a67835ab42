"""Metrics and methods as text: ``name:option=value,option=value``, with ``+`` between a list's items."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from itk_retina.errors import InputError

T = TypeVar("T")

_WORDS = {"true": True, "false": False, "none": None}


def parse_spec(text: str, known: Mapping[str, type[T]], kind: str) -> T:
    """Build the dataclass that `text` names. `kind` is what messages call it, such as "metric"."""
    name, _, rest = text.partition(":")
    name = name.strip().lower()
    if name not in known:
        raise InputError(f"unknown {kind} {name!r}: choose from {', '.join(known)}")
    # A comma starts an option only before "word=", and brackets keep a nested spec whole.
    items = re.split(r",(?=\s*[\w-]+\s*=)(?![^\[]*\])", rest) if rest.strip() else []
    options = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"{kind} {text!r}: write each option as name=value, not {item!r}")
        options[key.strip().lower().replace("-", "_")] = _parse_value(value.strip())
    return with_options(known[name], options, f"{kind} {name!r}")


def with_options(target: type[T] | T, options: Mapping[str, Any], called: str) -> T:
    """Build a dataclass, or change a copy of one, refusing options that it does not have."""
    dataclass: Any = target
    fields = {field.name: field for field in dataclasses.fields(dataclass) if field.init}
    values = {}
    for key, value in options.items():
        if key not in fields:
            choice = f"choose from {', '.join(fields)}" if fields else "it has none"
            raise InputError(f"{called} has no option {key!r}: {choice}")
        lone_item = isinstance(fields[key].default, tuple) and isinstance(value, str | int | float)
        values[key] = (value,) if lone_item else value
    try:
        return dataclass(**values) if isinstance(target, type) else dataclasses.replace(dataclass, **values)
    except TypeError as error:
        raise InputError(f"{called}: an option is missing or of the wrong kind ({error})") from error


def format_spec(name: str, settings: Any) -> str:
    """The text that `parse_spec` reads back: the name, and the options that are not at their defaults."""
    values = {field: getattr(settings, field.name) for field in dataclasses.fields(settings) if field.init}
    options = [
        f"{field.name}={_format_value(value)}"
        for field, value in values.items()
        if field.repr and _format_value(value) != _format_value(field.default)
    ]
    return f"{name}:{','.join(options)}" if options else name


def _parse_value(text: str) -> Any:
    items = re.split(r"(?<!\de)\+(?![^\[]*\])", text)
    if len(items) > 1 or not text:
        return tuple(_parse_value(item.strip()) for item in items if item.strip())
    if text.startswith("[") and text.endswith("]"):
        return text[1:-1]
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)


def _format_value(value: Any) -> str:
    if isinstance(value, tuple | list):
        return "+".join(_format_value(item) for item in value)
    text = str(value).lower() if value is None or isinstance(value, bool) else str(value)
    return f"[{text}]" if set(text) & set(",+=") else text
