"""Options checked against their annotations, by msgspec, with messages for users."""

import difflib
import numbers
import sys
from collections.abc import Collection
from dataclasses import MISSING, fields
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta

from itk_retina.errors import InputError

Word = TypeVar("Word", bound=str)

# Stands for no upper limit. Every whole number up to it is also a float.
_UNLIMITED = 2**53


def within(low: float, high: float = _UNLIMITED) -> Meta:
    """The limits of a number, as in ``Annotated[int, within(1, 8)]``."""
    return Meta(ge=low, le=high)


class Checked:
    """Makes a dataclass check and tidy its flags, its `Literal` choices and its numbers `within` limits."""

    def __post_init__(self) -> None:
        name = getattr(self, "name", "")
        for option, annotation in _checked_fields(type(self)).items():  # type: ignore[arg-type]
            if (value := getattr(self, option)) is not getattr(type(self), option, MISSING):
                vars(self)[option] = checked(value, f"{name}: {option}" if name else option, annotation)


def checked(value: Any, called: str, annotation: Any) -> Any:
    """The value in that type. In a word case does not count, and "-" stands for "_"; "2" is no number."""
    plain = value.item() if isinstance(value, np.generic) else value
    plain = plain.strip().lower().replace("-", "_") if isinstance(plain, str) else plain
    try:
        return msgspec.convert(plain, annotation, strict=not isinstance(plain, numbers.Real))
    except msgspec.ValidationError:
        raise InputError(f"{called} is {value!r}: {_expected(annotation, plain)}") from None


def checked_number(
    value: Any, called: str, low: float = -sys.float_info.max, high: float = sys.float_info.max
) -> float:
    return checked(value, called, Annotated[float, within(low, high)])


def checked_count(value: Any, called: str, low: int, high: int = _UNLIMITED) -> int:
    return checked(value, called, Annotated[int, within(low, high)])


def checked_choice(value: Any, called: str, choices: Collection[Word]) -> Word:
    return checked(value, called, Literal[*choices])


def checked_flag(value: Any, called: str) -> bool:
    return checked(value, called, bool)


def suggestion(given: object, choices: Collection[str], also: Collection[str] = ()) -> str:
    """Advice on an unknown word: any of `choices` and `also` that is near to it, and the choices."""
    near = difflib.get_close_matches(
        str(given), [word for word in (*choices, *also) if word != given], 1, 0.7
    )
    listed = f"choose from {', '.join(choices)}" if choices else "it has none"
    return f"did you mean {near[0]!r}?" + f" Or {listed}" * bool(choices) if near else listed


@cache
def _checked_fields(options: type) -> dict[str, Any]:
    hints = get_type_hints(options, include_extras=True)
    return {
        each.name: hints[each.name]
        for each in fields(options)
        if (own := _required(hints[each.name])) is bool or get_origin(own) in (Annotated, Literal)
    }


def _required(annotation: Any) -> Any:
    """X, of X or of ``X | None``."""
    return get_args(annotation)[0] if get_origin(annotation) is Union else annotation


def _expected(annotation: Any, given: object) -> str:
    annotation = _required(annotation)
    if annotation is bool:
        return "expected true or false"
    if get_origin(annotation) is Literal:
        return suggestion(given, get_args(annotation))
    kind, limits = get_args(annotation)
    span = (
        f" from {limits.ge:g} to {limits.le:g}" if limits.le < _UNLIMITED else f" of at least {limits.ge:g}"
    )
    return f"expected a {'whole ' * (kind is int)}number{span * (limits.ge > -_UNLIMITED)}"
