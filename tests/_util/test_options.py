import math
from dataclasses import astuple, dataclass
from typing import Annotated, Literal

import numpy as np
import pytest

from itk_retina._util.options import Checked, checked_count, within
from itk_retina.errors import InputError


@dataclass(frozen=True)
class Options(Checked):
    name = "thing"
    count: Annotated[int, within(1, 8)] | None = None
    width: Annotated[float, within(0.5)] = 1.0
    way: Literal["left", "far_right"] = "left"
    wet: bool = False


def test_options_take_their_declared_types():
    tidied = astuple(Options(np.float32(3), np.int64(2), " Far-Right", 1))
    assert [(each, type(each)) for each in tidied] == [(3, int), (2, float), ("far_right", str), (True, bool)]


@pytest.mark.parametrize(
    ("option", "values", "expected"),
    [
        ("count", [0, 9, 1.5, "2", True], "a whole number from 1 to 8"),
        ("width", [0.4, math.nan, math.inf, None, "1"], "a number of at least 0.5"),
        ("way", ["up", 1, None], "choose from left, far_right"),
        ("wet", ["no", 2, None], "true or false"),
    ],
)
def test_a_bad_option_is_named_with_what_it_may_be(option, values, expected):
    for value in values:
        with pytest.raises(InputError, match=f"thing: {option} is .*{expected}"):
            Options(**{option: value})


@pytest.mark.parametrize("value", [-1, 11, 1.5, "2", None, True, float("nan"), 10**400, (1, 2)])
def test_a_bad_count_is_refused(value):
    with pytest.raises(InputError, match="radius is"):
        checked_count(value, "radius", 0, 10)
