"""Dates as people and spreadsheets write them. The order of day and month is never guessed."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from itk_retina.errors import InputError

DateOrder = Literal["dmy", "mdy"]
DATE_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")

_TIME = re.compile(r"[T ,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m|z|utc|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
_FIELD = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d_]+)")
_CLEAR = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d")
_BY_ORDER: dict[DateOrder, str] = {"dmy": "%d %m", "mdy": "%m %d"}
# A year of two digits could as well come first, so these are read only in an order that is given.
_SHORT: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %y", "%d %b %y", "%d %B %y"),
    "mdy": ("%m %d %y", "%b %d %y", "%B %d %y"),
}
_ADVICE = "write it as YYYY-MM-DD, or say --date-order {} (in Python, date_order=)"
# Fundus photographs are no older, and a later year is a slip of the hand.
YEARS = range(1900, 2200)


def as_dates(given: Sequence[tuple[Any, str]], order: DateOrder | None = None) -> list[dt.date | None]:
    """Some values, each with its name for messages. One such as 25/03/2024 settles the order for them all."""
    readings = [_readings(value, called, order) for value, called in given]
    possible = [each for each in DATE_ORDERS if all(each in found for found in readings)]
    for (value, called), found in zip(given, readings, strict=True):
        if not possible and len(found) == 1:
            raise InputError(
                f"{called}: {value!r} and another date have day and month in different orders; "
                "write them all as YYYY-MM-DD"
            )
        if len({found[each] for each in possible}) > 1:
            raise InputError(
                f"{called}: the date {value!r} is ambiguous, {found['dmy']} or {found['mdy']}; "
                + _ADVICE.format("dmy or mdy")
            )
    dates = [found[possible[0]] for found in readings]
    # It may be tomorrow already where the image was taken.
    latest = dt.date.today() + dt.timedelta(days=1)
    for (_, called), date in zip(given, dates, strict=True):
        if date and date > latest:
            raise InputError(f"{called}: the date {date} is in the future; correct it")
    return dates


def _readings(value: Any, called: str, order: DateOrder | None) -> dict[DateOrder, dt.date | None]:
    """What it means under each order that it fits."""
    orders = [order] if order else DATE_ORDERS
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[D]").item()
    if value is None or value != value or value == "":
        return dict.fromkeys(orders)
    if isinstance(value, dt.date):
        return dict.fromkeys(orders, dt.date(value.year, value.month, value.day))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _TIME.sub("", str(value).strip()[:60]))
    fields = " ".join(map("".join, _FIELD.findall(text)))
    found: dict[DateOrder, dt.date | None] = {}
    for each in orders:
        forms = [*_CLEAR, f"{_BY_ORDER[each]} %Y", *(_SHORT[each] if order else ())]
        if date := next(filter(None, (_parsed(fields, form) for form in forms)), None):
            found[each] = date
    if found:
        return found
    if fitting := [each for each, forms in _SHORT.items() if any(_parsed(fields, form) for form in forms)]:
        raise InputError(
            f"{called}: the date {str(value)[:40]!r} is ambiguous, since its year has two digits; "
            + _ADVICE.format(" or ".join(fitting))
        )
    raise InputError(f"{called}: {str(value)[:40]!r} is no whole date; write it as YYYY-MM-DD")


def _parsed(fields: str, form: str) -> dt.date | None:
    with suppress(ValueError):
        date = dt.datetime.strptime(fields, form).date()
        return date if date.year in YEARS else None
    return None
