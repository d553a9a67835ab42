"""Attributes' values, read tolerantly: one that is malformed counts as absent, and spoils no other."""

import re
from typing import Any

import numpy as np

from itk_retina._util.types import Array


def value_of(dataset: Any, key: str | int) -> Any:
    """By keyword or tag; None if it is absent, empty or unreadable."""
    try:
        element = dataset[key]
    except Exception:  # pydicom parses on first use, and each value representation fails in its own way
        return None
    return None if element.is_empty else element.value


def items_of(dataset: Any, key: str | int) -> list[Any]:
    """A sequence's items."""
    from pydicom import Sequence

    value = value_of(dataset, key)
    return list(value) if isinstance(value, Sequence) else []


def as_text(value: Any) -> str:
    """A code or a UID. Several values are joined by backslashes, as they are stored."""
    from pydicom.multival import MultiValue

    values = value if isinstance(value, MultiValue | list) else [] if value is None else [value]
    return "\\".join(map(str, values)).strip().upper()


def as_numbers(value: Any) -> Array:
    """All of a value's numbers, or none. Exporters write commas both as decimal marks and as separators."""
    text = as_text(value)
    try:
        numbers = np.array(re.findall(r"[^\\,\s\0]+", text if "." in text else text.replace(",", ".")), float)
    except ValueError:
        return np.empty(0)
    return numbers if np.isfinite(numbers).all() else np.empty(0)


def standard_name(uid: Any) -> str | None:
    """The name of one of the standard's UIDs. Any other is the file's own text, and is not for quoting."""
    from pydicom.uid import UID

    known = UID(as_text(uid))
    return known.name if known.keyword else None
