"""Registration methods, each a short list of stages."""

from collections.abc import Collection, Iterator, Mapping
from importlib import import_module
from typing import Any, Literal, get_args

from itk_retina._util.specs import parse_spec, with_options
from itk_retina.errors import InputError
from itk_retina.methods.base import Alignment, Method

__all__ = ["METHODS", "Alignment", "Method", "MethodName", "as_method"]

MethodName = Literal["auto", "thesis", "intensity", "portal", "elastix"]


class _Methods(Mapping[str, type[Method]]):
    """The method "thesis" is the class `Thesis` in thesis.py, which is imported on first use."""

    def __getitem__(self, name: str) -> type[Method]:
        if name not in get_args(MethodName):
            raise KeyError(name)
        return getattr(import_module(f"{__name__}.{name}"), name.capitalize())

    def __iter__(self) -> Iterator[str]:
        return iter(get_args(MethodName))

    def __len__(self) -> int:
        return len(get_args(MethodName))


METHODS = _Methods()


def as_method(given: str | Method, options: Mapping[str, Any], also: Collection[str] = ()) -> Method:
    """A method from its name, from text such as "thesis:pyramid=false" or as it is, with more options."""
    method = parse_spec(given, METHODS, "method") if isinstance(given, str) else given
    if not isinstance(method, Method):
        raise InputError(f"method: expected one of {', '.join(METHODS)}, got {given!r}")
    return with_options(method, options, f"method {method.name!r}", also)
