"""A lesion at each visit, its change between two, and the line through them all."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from shapely import MultiPolygon

from itk_retina.verdict import Status

DAYS_A_YEAR = 365.25


@dataclass(frozen=True)
class LesionChange:
    """From an earlier visit to a later one, in the unit of the scale. A figure that is unknown is None.

    Attributes:
        image: the earlier visit's.
        years: between the two.
        gained, lost: the area that is lesion only at the later visit, and only at the earlier.
        net: the difference in area.
        uncertainty: what the registration may add to any of these three, 19 times in 20.
        per_year, per_year_uncertainty: `net` and `uncertainty` over `years`.
        sqrt_per_year, sqrt_per_year_uncertainty: the same for the square root of the area.
    """

    image: int
    years: float | None
    gained: float
    lost: float
    net: float
    uncertainty: float | None
    per_year: float | None
    per_year_uncertainty: float | None
    sqrt_per_year: float | None
    sqrt_per_year_uncertainty: float | None

    @classmethod
    def between(cls, earlier: "LesionVisit", later: "LesionVisit", uncertainty: float | None) -> Self:
        before, after = earlier.region, later.region
        years = years_between(earlier.date, later.date) if earlier.date and later.date else None

        def rate(amount: float | None) -> float | None:
            return amount / years if years and amount is not None else None

        net, root = after.area - before.area, after.area**0.5 - before.area**0.5
        areas = after.difference(before).area, before.difference(after).area, net
        rates = map(rate, (net, uncertainty, root, on_root(uncertainty, after.area or before.area)))
        return cls(earlier.image, years, *areas, uncertainty, *rates)


@dataclass(frozen=True, eq=False)
class LesionVisit:
    """The lesion on one image, in the unit of the scale. A figure that is unknown is None.

    Its flags mean:

    - "registration": the alignment is not "ok", has no error bound at the margin, or had to use the lesion.
    - "cut": the lesion reaches the edge of the field.
    - "unseen": part of another visit's lesion lies outside this field.
    - "vanished": it is empty between two that are not, or on the page after one that is not.
    - "undrawn": the image has a date on the page and no outline, before the first that has one.
    - "unfilled": the mask is a thin ring, like an outline that was not filled.

    Attributes:
        image, name: the image's index in the eye, and its file's name.
        date: as given.
        status: "ok"; "uncertain" if it has `flags`; "failed" if the image has no place in the eye.
        flags: any of "registration", "cut", "unseen", "vanished", "undrawn" and "unfilled".
        foci: how many separate parts it has.
        own_area_px: its area in the pixels of its own image, as a drawing program gives it.
        area: on the eye's one scale.
        uncertainty: what the registration may add to that, 19 times in 20.
        region: Shapely's polygons, in the plane that all visits share. It is empty if the status is "failed".
        since_previous, since_first: the change from the last visit of an earlier date, and from the first.
    """

    image: int
    name: str | None
    date: dt.date | None
    status: Status
    flags: tuple[str, ...]
    foci: int
    own_area_px: float
    area: float | None = None
    uncertainty: float | None = None
    region: MultiPolygon = field(default_factory=MultiPolygon, repr=False)
    since_previous: LesionChange | None = None
    since_first: LesionChange | None = None


@dataclass(frozen=True)
class LesionGrowth:
    """The least-squares line through the visits, of their areas or of the square roots of those.

    Attributes:
        per_year: its slope.
        intercept: its height at the first visit.
        uncertainty: what the registration may add to the slope, 19 times in 20; None if that is unknown.
        standard_error: of the slope, from the visits' scatter about the line; None for two visits.
        visits, years: how many visits it goes through, and the time that they span.
    """

    per_year: float
    intercept: float
    uncertainty: float | None
    standard_error: float | None
    visits: int
    years: float

    @classmethod
    def through(cls, visits: Sequence[LesionVisit], *, root: bool) -> Self | None:
        """Of visits in order of date; None unless they have two dates or more."""
        dates = [each.date for each in visits if each.date]
        if len(set(dates)) < 2:
            return None
        years = np.array([years_between(dates[0], date) for date in dates])
        areas = [each.region.area for each in visits]
        values, centred = np.sqrt(areas) if root else np.array(areas), years - years.mean()
        weights = centred / (centred @ centred)
        slope = float(weights @ values)
        residuals = values - values.mean() - slope * centred
        spare = len(visits) - 2
        scatter = float(np.sqrt(residuals @ residuals / spare / (centred @ centred))) if spare else None
        errors = [each.since_first.uncertainty if each.since_first else 0.0 for each in visits]
        if root:
            errors = [on_root(error, area or areas[0]) for error, area in zip(errors, areas, strict=True)]
        bound = None if None in errors else float(np.abs(weights) @ np.array(errors))
        return cls(
            slope, float(values.mean() - slope * years.mean()), bound, scatter, len(visits), float(years[-1])
        )


def years_between(earlier: dt.date, later: dt.date) -> float:
    return (later - earlier).days / DAYS_A_YEAR


def on_root(uncertainty: float | None, area: float) -> float | None:
    """That of an area's square root, on the side where it is larger."""
    if uncertainty is None:
        return None
    return max(area**0.5 - max(area - uncertainty, 0) ** 0.5, (area + uncertainty) ** 0.5 - area**0.5)
