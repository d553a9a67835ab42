"""A user's own function as a metric."""

import inspect
import math
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.metrics.base import Measure, Scored, inside


@dataclass(frozen=True)
class Function(Measure):
    """Your own f(fixed, moving, mask) or f(fixed, moving), or its name as module.function.

    The mask is always an array. A function that takes none gets just the pixels that count, as two vectors,
    unless every pixel does.

    Args:
        call: the function, which gives one number: higher for better.

    Examples:
        >>> import numpy as np
        >>> from itk_retina import metrics
        >>> closeness = metrics.Function(lambda fixed, moving: -np.abs(fixed - moving).mean())
        >>> closeness(np.zeros((4, 4)), np.ones((4, 4)))
        -1.0
    """

    name = "function"
    # Its scale is unknown, so this is below anything likely, yet finite for an optimizer's arithmetic.
    unrelated = -1e30
    call: Callable[..., float] | str
    _mask_passed: str = field(default="", init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        call: Any = self.call
        if isinstance(call, str):
            try:
                call = pkgutil.resolve_name(call)
            except (ImportError, AttributeError, ValueError) as error:
                raise InputError(
                    f"function {call!r} cannot be imported ({error}): give module.function, on PYTHONPATH"
                ) from error
        self._settle(call=call, _mask_passed=_mask_passed(call))

    def score(self, fixed: Array, moving: Array, mask: Mask | None, gradient: bool) -> Scored:
        call: Any = self.call
        if self._mask_passed:
            mask = np.ones(fixed.shape, bool) if mask is None else mask
            value = (
                call(fixed, moving, mask=mask) if self._mask_passed == "name" else call(fixed, moving, mask)
            )
        else:
            value = call(fixed, moving) if mask is None else call(inside(fixed, mask), inside(moving, mask))
        number = np.asarray(value)
        if number.size != 1 or number.dtype.kind not in "buif" or math.isnan(number.item()):
            got = repr(number.item())[:40] if number.size == 1 else f"an array of shape {number.shape}"
            raise InputError(f"metric '{self}' returned {got}: it must return one number, higher for better")
        return number.item(), None

    def __str__(self) -> str:
        named: Any = self.call if hasattr(self.call, "__qualname__") else type(self.call)
        return f"function:call={named.__module__}.{named.__qualname__}"


def _mask_passed(call: Any) -> str:
    """How the function takes its mask: by "name", by "position", or not at all."""
    try:
        signature = inspect.signature(call)
    except (TypeError, ValueError) as error:
        raise InputError(f"metric {call!r}: expected a function of two arrays and a mask") from error
    ways: list[tuple[str, int, dict[str, None]]] = [("", 2, {}), ("position", 3, {})]
    third = [*signature.parameters.values()][2:3]
    if "mask" in signature.parameters:
        ways.insert(0, ("name", 2, {"mask": None}))
    elif third and (third[0].default is None or third[0].kind is third[0].VAR_POSITIONAL):
        ways.reverse()
    for way, count, named in ways:
        try:
            signature.bind(*[None] * count, **named)
        except TypeError:
            continue
        return way
    raise InputError(f"metric function takes {signature}: expected (fixed, moving, mask) or (fixed, moving)")
