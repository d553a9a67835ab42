import datetime as dt

import numpy as np
import pytest

from itk_retina import InputError
from itk_retina.io.dates import as_dates

DAY = dt.date(2024, 3, 4)


def read(*values, order=None):
    return as_dates([(value, "dates") for value in values], order)


@pytest.mark.parametrize(
    "value",
    [
        *("2024-03-04", "2024/3/4", "20240304", "2024-03-04T10:30:00Z", "2024-03-04 10:30", "4 March 2024"),
        *(
            "04-Mar-2024",
            "Mar 4th, 2024",
            "04MAR2024",
            DAY,
            dt.datetime(2024, 3, 4, 23),
            np.datetime64("2024-03-04T10"),
        ),
    ],
)
def test_a_clear_date(value):
    assert read(value, None, "") == [DAY, None, None]


def test_the_order_comes_from_the_user_or_from_another_date():
    assert read("04/03/2024", "25.12.2023")[0] == read("3/4/2024", "12/25/2023")[0] == DAY
    assert read("04/03/24", order="dmy") == read("03/04/2024", order="mdy") == [DAY]
    assert read("04-Mar-24", order="dmy") == read("Mar 4, 24", order="mdy") == [DAY]
    assert read("03/03/2024") == [dt.date(2024, 3, 3)]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["03/04/2024", "2024-05-25"], "ambiguous, 2024-04-03 or 2024-03-04"),
        (["21-Mar-25"], "year has two digits; .* --date-order dmy "),
        (["3/25/21"], "--date-order mdy "),
        (["04/03/04"], "--date-order dmy or mdy "),
        ([dt.date.today() + dt.timedelta(days=3)], "is in the future"),
        (["25/03/2024", "03/25/2024"], "different orders"),
        *(([each], "no whole date") for each in ("2024-02-30", "2024-03", "45355", "0224-03-04", 2024)),
    ],
)
def test_no_guess(values, cause):
    with pytest.raises(InputError, match=cause):
        read(*values)
