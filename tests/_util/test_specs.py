from dataclasses import dataclass
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from itk_retina._util import specs
from itk_retina.errors import InputError


@dataclass(frozen=True)
class Thing:
    one: Any = 1
    some_items: tuple = ("a",)


def parse(text):
    return specs.parse_spec(text, {"a_thing": Thing}, "thing")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a_thing", Thing()),
        (" A-Thing : One = 2.5 , some-items = b ", Thing(2.5, ("b",))),
        ("a_thing:one=None,some_items=", Thing(None, ())),
        ("a_thing:one=1e+3,some_items=Lw:2+true+3", Thing(1000.0, ("Lw:2", True, 3))),
        ("a_thing:some_items=[x:y=[z:a=1,b=2]+c,d=1]+e", Thing(1, ("x:y=[z:a=1,b=2]+c,d=1", "e"))),
    ],
)
def test_text_is_read(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("other", "choose from a_thing"),
        ("a_thing:two=2", "no option 'two'"),
        ("a_thing:2", "name=value"),
        ("a_thing:one=1,one=2", "twice"),
        ("a_thing:one=[x", "brackets"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


words = st.text("ae1 .,+=:[]", max_size=8).filter(specs.has_paired_brackets) | st.sampled_from(
    ["true", "none"]
)
values = words | st.integers() | st.floats(allow_nan=False) | st.booleans()


@settings(derandomize=True, database=None, max_examples=400)
@given(values | st.none(), st.lists(values, max_size=3))
def test_formatted_text_reads_back(one, items):
    thing = Thing(one, tuple(items))
    assert parse(specs.format_spec("a_thing", thing)) == thing
