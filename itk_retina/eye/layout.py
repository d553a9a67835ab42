"""Where some ties put an eye's images, and which of them then overlap."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.eye.adjustment import FINEST, Plate, Tie, adjusted, misfits
from itk_retina.eye.flattening import is_turned, on_sphere, reaching
from itk_retina.eye.graph import Graph
from itk_retina.eye.outline import Outline, area, convex_hull, intersection, spread_over
from itk_retina.eye.parts import Link
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import bounds

# An image that is more than this many times as stretched one way as its neighbour has no square pixels.
MAX_STRETCH = 1.15
# A tie is followed if it is typically missed by less than this many of its standard deviations, or by
# less than interpolation shows.
FOLLOWED, UNSEEN_PX = 1.5, 0.1
REWEIGHTINGS = 3
# In a stiff layout a tie's points count as known to this fraction of the overlap's width.
STIFF = 0.01
PROBES_A_SIDE = 12


@dataclass(frozen=True, eq=False)
class Anchors:
    """What holds a layout in place: the `reference`, or else the maps of images that are `pinned`.

    `shape` makes the reference's pixels square.
    """

    reference: int
    shape: Array
    pinned: Mapping[int, Transform]

    @property
    def roots(self) -> list[int]:
        return list(self.pinned) or [self.reference]


@dataclass(frozen=True, eq=False)
class Layout:
    """The `plates` of all images that the `ties` join to the anchors."""

    outlines: Mapping[int, Outline]
    ties: Sequence[Tie]
    plates: Mapping[int, Plate]
    anchors: Anchors

    @classmethod
    def of(
        cls,
        outlines: Mapping[int, Outline],
        ties: Sequence[Tie],
        anchors: Anchors,
        *,
        stiff: bool = False,
        whole: Collection[Link] = (),
    ) -> Self:
        """A `stiff` one gives all ties one weight, and will not bend far to close a loop.

        The `whole` links become part of an image's map as they are, and no spline has to follow them.
        """
        by_link = {tie.link: tie for tie in ties}
        plates = {
            index: Plate.pinned(to_canvas, outlines[index].hull)
            for index, to_canvas in anchors.pinned.items()
        }
        for index, link in Graph(by_link).tree(anchors.roots).items():
            if link:
                parent = plates[link.other(index)]
                plates[index] = _hung(index, by_link[link], parent, outlines[index], whole=link in whole)
            elif index not in plates:
                plates[index] = Plate.reference(anchors.shape, outlines[index].hull)
        ties = [tie for tie in ties if tie.link.fixed in plates]
        plates = on_sphere(plates, ties)
        loose = [replace(tie, sigmas=np.full(len(tie.sigmas), STIFF * tie.extent)) for tie in ties]
        return cls(outlines, ties, adjusted(plates, loose if stiff else ties), anchors)

    def refined(self) -> Self:
        """Mend the missed ties: whole if on no loop, else by finer splines, and last by Cauchy's loss."""
        plates, bridges = dict(self.plates), Graph(tie.link for tie in self.ties).bridges(self.anchors.roots)
        if whole := {tie.link for tie in self.ties if tie.link in bridges and _is_missed(tie, plates, 0)}:
            plates = dict(self.of(self.outlines, self.ties, self.anchors, whole=whole).plates)
        for _ in range(FINEST):
            missed = [tie for tie in self.ties if _can_follow(tie, plates) and _is_missed(tie, plates)]
            ends = {end for tie in missed for end in tie.link.ends if not plates[end].is_pinned}
            if not ends:
                break
            plates = adjusted(plates | {end: plates[end].finer() for end in ends}, self.ties)
        for _ in range(REWEIGHTINGS if any(_is_missed(tie, plates) for tie in self.ties) else 0):
            cauchy = [replace(tie, sigmas=np.hypot(tie.sigmas, misfits(tie, plates))) for tie in self.ties]
            plates = adjusted(plates, cauchy)
        return replace(self, plates=plates)

    def misfit(self, tie: Tie) -> float:
        """The distance of most of a tie's points from the layout, as a fraction of its overlap's width."""
        most = 0.8 if _is_smooth(tie, self.plates) else 0.3  # the rest may lie beyond a saccade
        return float(np.quantile(misfits(tie.thinned(100), self.plates), most)) / tie.extent

    @cached_property
    def footprints(self) -> dict[int, Points]:
        return {
            index: self.outlines[index].footprint(plate.to_canvas) for index, plate in self.plates.items()
        }

    def overlap(self, first: int, second: int) -> Points:
        """A polygon on the canvas."""
        return intersection(self.footprints[first], self.footprints[second])

    def fraction(self, first: int, second: int) -> float:
        """Their overlap's, of the smaller image."""
        return area(self.overlap(first, second)) / min(
            area(self.footprints[each]) for each in (first, second)
        )

    def neighbours(self) -> list[tuple[int, int]]:
        """The pairs whose boxes meet."""
        boxes = {
            index: bounds(footprint).ravel().tolist() for index, footprint in sorted(self.footprints.items())
        }
        return [
            (i, j)
            for (i, a), (j, b) in itertools.combinations(boxes.items(), 2)
            if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
        ]

    def probes(self, first: int, second: int) -> Points:
        """Points of the canvas, spread over their overlap and along its rim."""
        polygon = convex_hull(self.overlap(first, second))
        return np.vstack([polygon, spread_over(polygon, PROBES_A_SIDE)])

    def area_probes(self, first: int, second: int) -> Points:
        """Without the rim, so that each stands for the same area. A sliver may have none."""
        return spread_over(convex_hull(self.overlap(first, second)), PROBES_A_SIDE)

    def between(self, fixed: int, moving: int) -> Transform:
        return self.plates[fixed].to_canvas.then(self.plates[moving].to_canvas.inverse)

    def matches(self, fixed: int, moving: int) -> tuple[Points, Points]:
        """The pixels of either image at the `probes`."""
        probes = self.probes(fixed, moving)
        points, places = (self.plates[each].to_canvas.inverse(probes) for each in (fixed, moving))
        found = np.isfinite(points + places).all(axis=1)
        return points[found], places[found]


def _is_missed(tie: Tie, plates: Mapping[int, Plate], sigmas: float = FOLLOWED) -> bool:
    tie = tie.thinned(200)
    return bool(np.mean((misfits(tie, plates) / np.maximum(sigmas * tie.sigmas, UNSEEN_PX)) ** 2) > 1)


def _is_smooth(tie: Tie, plates: Mapping[int, Plate]) -> bool:
    """No spline follows row motion."""
    return tie.link.map.is_smooth and all(plates[end].rectified.is_smooth for end in tie.link.ends)


def _can_follow(tie: Tie, plates: Mapping[int, Plate]) -> bool:
    """Whether finer splines help. Far out in wide fields, two links differ by much more than their rows."""
    return _is_smooth(tie, plates) or (tie.link.map.is_smooth and is_turned(tie.link.map))


def _hung(index: int, tie: Tie, parent: Plate, outline: Outline, *, whole: bool) -> Plate:
    """An image beside the one that it is tied to."""
    own, theirs = (tie.points, tie.places) if tie.link.fixed == index else (tie.places, tie.points)
    start = Map(fit_linear("affine", own, parent.to_canvas.or_affine(theirs)))
    # Row motion is the link's to the last detail, and what lies on a jump inherits it.
    onto = _towards(tie.link, index, outline).then(parent.rectified)
    rectified = Map.identity() if onto.is_smooth and not whole else onto
    linear = start.matrix[:2, :2] @ np.linalg.inv(rectified.affine[:2, :2])
    is_square = np.linalg.det(linear) > 0 and np.linalg.cond(linear) < MAX_STRETCH
    # Halfway between two fields, both are magnified alike by their cameras.
    zoom = Map(fit_linear("affine", rectified.or_affine(own), theirs)).scale * rectified.scale
    magnification = parent.magnification * zoom
    plate = Plate.near(start, outline.hull, rectified, np.eye(2) if is_square else linear, magnification)
    host = tie.link.other(index) if parent.host is None else parent.host
    return replace(plate, host=host) if rectified is onto else plate


def _towards(link: Link, end: int, outline: Outline) -> Transform:
    """The map from one end of a link, which has this outline, to the other."""
    return link.map if link.fixed == end else reaching(link.map, outline.hull).inverse
