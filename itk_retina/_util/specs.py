"""Metrics and methods as text: ``name:option=value,option=value``, with ``+`` between a list's items."""

import dataclasses
import numbers
import re
from collections.abc import Collection, Mapping
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from itk_retina._util.options import suggestion
from itk_retina.errors import InputError

T = TypeVar("T")

_WORDS = {"true": True, "false": False, "none": None}


def parse_spec(text: str, known: Mapping[str, type[T]], kind: str) -> T:
    """Build the dataclass that `text` names. `kind` is what messages call it, such as "metric"."""
    name, _, rest = text.partition(":")
    name = name.strip().lower()
    name = name if name in known else name.replace("-", "_")
    if name not in known:
        raise InputError(f"unknown {kind} {name!r}: {suggestion(name, known)}")
    if not has_paired_brackets(rest):
        raise InputError(f"{kind} {text!r}: its square brackets do not pair up")
    # A comma starts an option only before "word=".
    items = _split(r",(?=\s*[\w-]+\s*=)", rest) if rest.strip() else []
    options = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"{kind} {text!r}: write each option as name=value, not {item!r}")
        key = key.strip().lower().replace("-", "_")
        if key in options:
            raise InputError(f"{kind} {text!r}: {key} is given twice; join a list's items with +")
        options[key] = _parse_value(value.strip())
    target: Any = known[name]
    return with_options(target, options, f"{kind} {name!r}")


def with_options(
    target: type[T] | T, options: Mapping[str, Any], called: str, also: Collection[str] = ()
) -> T:
    """Build a dataclass, or change a copy of one. An unknown option may be a slip for one of `also`."""
    dataclass: Any = target
    fields = {field.name: field for field in dataclasses.fields(dataclass) if field.init}
    values = {}
    for key, value in options.items():
        if key not in fields:
            raise InputError(f"{called} has no option {key!r}: {suggestion(key, fields, also)}")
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


def default_options(settings: Any) -> dict[str, str]:
    """A dataclass's options with their defaults as text; "..." stands for no default."""
    fields = sorted(dataclasses.fields(settings), key=lambda field: field.kw_only is True)
    return {
        field.name: "..." if field.default in (dataclasses.MISSING, ()) else _format_value(field.default)
        for field in fields
        if field.init
    }


def has_paired_brackets(text: str) -> bool:
    """Whether the text can stand in a spec."""
    depths = _depths(text)
    return min(depths) == 0 == depths[-1]


def _depths(text: str) -> list[int]:
    """How many brackets are open before each character, and at the end."""
    return list(accumulate(((letter == "[") - (letter == "]") for letter in text), initial=0))


def _split(separator: str, text: str) -> list[str]:
    """Split at a one-character separator, but not within brackets, which keep a nested spec whole."""
    depths = _depths(text)
    cuts = [match.start() for match in re.finditer(separator, text) if not depths[match.start()]]
    return [text[start + 1 : stop] for start, stop in pairwise([-1, *cuts, len(text)])]


def _parse_value(text: str) -> Any:
    items = _split(r"(?<!\de)\+|\+(?!\d)", text)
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
    if value is None or isinstance(value, numbers.Number):
        return str(value).lower()
    text = str(value)
    return f"[{text}]" if set(text) & set(",+=") or _parse_value(text.strip()) != text else text
