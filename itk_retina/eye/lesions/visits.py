"""From the lesions on their own images to measured visits in order of date, each with its doubts."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely import MultiPolygon

from itk_retina.eye.lesions.carrying import carried, field_of
from itk_retina.eye.lesions.given import Drawn
from itk_retina.eye.lesions.growth import LesionChange, LesionVisit
from itk_retina.eye.lesions.realign import Realigned
from itk_retina.eye.lesions.uncertainty import swept_area
from itk_retina.eye.outline import TRACED_PX
from itk_retina.io.regions.polygons import united
from itk_retina.transforms import Transform

FLAGS = {
    "registration": "its registration, without the lesions, is not to be trusted",
    "cut": "its lesion reaches the edge of the field, so it may be larger",
    "unseen": "part of another visit's lesion lies outside its field, so a change there cannot be seen",
    "vanished": "it counts as an area of 0 after a visit with a lesion; leave it out if it was not outlined",
    "undrawn": "it has a date and no outline, so it counts as an area of 0; outline it, or clear its date",
    "unfilled": "its mask is a thin ring, and only that is measured; if it is an outline, fill it",
}
# A lesion is cut if it comes this near to the field's edge, in the pixels in which that was traced.
EDGE_PX = 1.5
# Parts that touch by a corner are one focus.
TOUCHING_PX = 0.01


class Visits:
    """Measures lesions in the plane of the `ruler` image, which `to_plane` takes the canvas to."""

    def __init__(self, fit: Realigned, drawn: Sequence[Drawn], ruler: int, to_plane: Transform) -> None:
        self.fit, self.eye, self.ruler = fit, fit.eye, ruler
        self.drawn = {each.image: each for each in sorted(drawn, key=lambda each: each.date or dt.date.max)}
        self.placed = [image for image in self.drawn if image in self.eye.placed]
        self.maps = {image: self.eye.placements[image].to_canvas.then(to_plane) for image in self.eye.placed}
        self.regions = {image: carried(self.drawn[image].region, self.maps[image]) for image in self.placed}
        # Among dated visits, one without a date has no place in the order.
        self.series = [image for image in self.placed if self.drawn[image].date] or self.placed

    def measured(self) -> list[LesionVisit]:
        visits = {image: self._visit(image) for image in self.drawn}
        for at, image in enumerate(self.series[1:], 1):
            date = self.drawn[image].date
            previous = [i for i in self.series[:at] if not date or self.drawn[i].date != date][-1:]
            changes = {i: self._change(visits[i], visits[image]) for i in {self.series[0], *previous}}
            visit = replace(
                visits[image],
                since_first=changes[self.series[0]],
                since_previous=changes[previous[0]] if previous else None,
            )
            if any(each.uncertainty is None or self._is_doubtful(i, image) for i, each in changes.items()):
                visit = replace(
                    visit, status="uncertain", flags=(*dict.fromkeys(["registration", *visit.flags]),)
                )
            visits[image] = visit
        return list(visits.values())

    def _visit(self, image: int) -> LesionVisit:
        drawn = self.drawn[image]
        foci = len(united([drawn.region.buffer(TOUCHING_PX, join_style="mitre")]).geoms)
        name = self.eye.placements[image].source.name
        visit = LesionVisit(image, name, drawn.date, "failed", ("registration",), foci, drawn.region.area)
        if image not in self.placed:
            return visit
        region, uncertainty = self.regions[image], self._swept(image, self.ruler)
        flags = tuple(self._flags(image, uncertainty))
        return replace(
            visit,
            status="uncertain" if flags else "ok",
            flags=flags,
            area=region.area,
            uncertainty=uncertainty,
            region=region,
        )

    def _change(self, earlier: LesionVisit, later: LesionVisit) -> LesionChange:
        """An error that both share, such as that of an image of another modality, only scales the change."""
        relative = self._swept(later.image, earlier.image)
        larger = max(earlier, later, key=lambda each: each.region.area)
        if relative is None:
            return LesionChange.between(earlier, later, None)
        changed = later.region.symmetric_difference(earlier.region).area
        shared = changed and (larger.uncertainty or 0) * min(changed / larger.region.area, 1)
        return LesionChange.between(earlier, later, relative + shared)

    def _swept(self, image: int, other: int) -> float | None:
        if image == other:
            return 0.0
        left_out = self.fit.left_out.get(image, MultiPolygon())
        return swept_area(
            self.drawn[image].region, left_out, self.eye.between(image, other), self.maps[image]
        )

    def _ruler_shows(self, image: int) -> bool:
        """If not, as in a montage's periphery, the lack of an error there is no fault of the registration."""
        return bool(self._field(self.ruler).covers(self.regions[image]))

    def _field(self, image: int) -> MultiPolygon:
        return carried(field_of(self.eye.placements[image].outline), self.maps[image])

    def _is_doubtful(self, image: int, other: int) -> bool:
        return self.eye.between(other, image).status != "ok"

    def _flags(self, image: int, uncertainty: float | None) -> Iterator[str]:
        placement, drawn = self.eye.placements[image], self.drawn[image]
        if (
            self.fit.extent == "nothing"
            or (uncertainty is None and self._ruler_shows(image))
            or placement.verdict.status != "ok"
            or self._is_doubtful(self.ruler, image)
        ):
            yield "registration"
        inner = field_of(placement.outline).buffer(-EDGE_PX * max(max(placement.outline.size) / TRACED_PX, 1))
        others = np.array([self.regions[i] for i in self.placed if i != image], object)
        if not drawn.region.is_empty and not inner.covers(drawn.region):
            yield "cut"
        elif shapely.area(shapely.difference(others, self._field(image))).any():
            yield "unseen"
        if drawn.region.is_empty and image in self.series:
            shown = [not self.regions[i].is_empty for i in self.series]
            at = self.series.index(image)
            # A lesion may heal, but it seldom comes back, and the page cannot tell none from not outlined.
            if any(shown[:at]) and (drawn.blank or any(shown[at:])):
                yield "vanished"
            elif drawn.blank:
                yield "undrawn"
        if drawn.unfilled:
            yield "unfilled"
