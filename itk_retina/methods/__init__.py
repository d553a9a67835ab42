"""Registration methods, each a short list of stages."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from itk_retina._util.specs import parse_spec, with_options
from itk_retina.errors import InputError
from itk_retina.methods.auto import Auto
from itk_retina.methods.base import Alignment, Method
from itk_retina.methods.elastix import Elastix
from itk_retina.methods.intensity import Intensity
from itk_retina.methods.portal import Portal
from itk_retina.methods.thesis import Thesis

__all__ = ["METHODS", "Alignment", "Method", "MethodName", "as_method"]

MethodName = Literal["auto", "thesis", "intensity", "portal", "elastix"]
METHODS: dict[str, type[Method]] = {
    "auto": Auto,
    "thesis": Thesis,
    "intensity": Intensity,
    "portal": Portal,
    "elastix": Elastix,
}


def as_method(given: str | Method, options: Mapping[str, Any], also: Collection[str] = ()) -> Method:
    """A method from its name, from text such as "thesis:pyramid=false" or as it is, with more options."""
    method = parse_spec(given, METHODS, "method") if isinstance(given, str) else given
    if not isinstance(method, Method):
        raise InputError(f"method: expected one of {', '.join(METHODS)}, got {given!r}")
    return with_options(method, options, f"method {method.name!r}", also)
