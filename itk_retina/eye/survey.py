"""Which pairs of an eye's images to register: a tree that reaches them all, and then every other overlap."""

import itertools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Points
from itk_retina.eye.adjustment import Tie
from itk_retina.eye.graph import Graph
from itk_retina.eye.layout import Anchors, Layout
from itk_retina.eye.linking import Linker
from itk_retina.eye.outline import Outline, within
from itk_retina.stages.locate.retinal import QUICK

log = logging.getLogger(__name__)

# Between different eyes, one glance in ten scores more than this.
WORTH_A_LOOK = 8.0
# A smaller fraction of an image has no room for the filters.
MIN_OVERLAP = 0.004
# An overlap adds nothing once both images have this many links that cover this fraction of it.
ENOUGH_LINKS, COVERED = 4, 0.8
# An overlap that did not match is tried again once it has moved by this fraction of its width.
MOVED = 0.03
MAX_ROUNDS = 5


@dataclass(frozen=True)
class Rung:
    """An image is tried with so many `partners`: by these `searches`, or else where a glance says."""

    partners: int | None
    searches: slice | None = None


# The cheapest first. The very first has only the reference and an image's neighbours in the order given.
LADDER = (
    Rung(None),
    Rung(None),
    Rung(8, slice(0, 1)),
    Rung(8, slice(1, 2)),
    Rung(8, slice(2, 3)),
    Rung(3, slice(3, None)),
)
# From this rung on, an uncertain link is better than a longer search.
SETTLING_RUNG = 4


class Survey:
    """The ties between some images. `tried` is called for each pair that is registered."""

    def __init__(self, linker: Linker, outlines: Mapping[int, Outline], tried: Callable[[], object]) -> None:
        self.linker, self.outlines, self._tried = linker, outlines, tried
        self.ties: dict[frozenset[int], Tie] = {}
        self._searched: dict[tuple[int, int, int], Tie | None] = {}
        self._missed: dict[frozenset[int], tuple[Points, Points]] = {}

    def grow(self, group: Sequence[int], waiting: Iterable[int]) -> list[int]:
        """Tie as many of the `waiting` images to a group as can be, and give the whole group."""
        group, waiting, rung = list(group), list(waiting), 0
        while waiting and rung < len(LADDER):
            found = side_by_side(lambda image: self._attached(image, group, rung), waiting)  # noqa: B023
            ties = [tie for tie in found if tie]
            if not ties and rung + 1 >= SETTLING_RUNG:
                ties = self._best_doubtful(group, waiting)
            for tie in ties:
                self.ties[tie.link.ends] = tie
                group.append(tie.link.fixed)
                waiting.remove(tie.link.fixed)
            rung = 0 if ties else rung + 1
        return group

    def close_loops(self, anchors: Anchors, ties: Callable[[], list[Tie]]) -> Layout:
        """Register the overlaps that the layout of some `ties` foretells, until it foretells no more."""
        for _ in range(MAX_ROUNDS):
            layout = Layout.of(self.outlines, ties(), anchors)
            wanted = [(*ends, *layout.matches(*ends)) for ends in self._wanted(layout, anchors)]
            found = side_by_side(
                lambda each: self._guided(*each), [each for each in wanted if self._is_new(*each)]
            )
            if not any(found):
                return layout
            self.ties |= {tie.link.ends: tie for tie in found if tie}
        return Layout.of(self.outlines, ties(), anchors)

    def search(self, fixed: int, moving: int, rung: int) -> Tie | None:
        """No search is made twice."""
        searches = LADDER[rung].searches
        key = fixed, moving, rung if searches else 0
        if key not in self._searched:
            self._tried()
            linker = self.linker
            tie = linker.searched(fixed, moving, searches) if searches else linker.from_glance(fixed, moving)
            log.info("images %d and %d, on rung %d: %s", fixed, moving, rung, _in_words(tie))
            self._searched[key] = tie
        return self._searched[key]

    def _attached(self, image: int, group: Sequence[int], rung: int) -> Tie | None:
        """A trusted tie from an image to the group."""
        for partner in self._partners(image, group, rung):
            if any(self._searched.get((image, partner, earlier)) for earlier in range(rung)):
                continue  # it was uncertain, after every search
            if (tie := self.search(image, partner, rung)) and tie.link.verdict.status == "ok":
                return tie
        return None

    def _partners(self, image: int, group: Sequence[int], rung: int) -> Iterable[int]:
        """The likeliest first."""
        nearest = sorted(group, key=lambda other: (other != group[0], abs(other - image)))
        if not rung:
            nearest = [other for other in nearest if other == group[0] or abs(other - image) == 1]
        if LADDER[rung].searches is None:
            yield from (other for other in nearest if self.linker.score(image, other) > QUICK.enough)
            if not rung:
                return
        ranked = sorted(nearest, key=lambda other: -self.linker.score(image, other))
        if LADDER[rung].searches is None:
            yield from itertools.takewhile(
                lambda other: self.linker.score(image, other) > WORTH_A_LOOK, ranked[:3]
            )
        else:
            yield from list(dict.fromkeys([*ranked[:1], group[0], *ranked]))[: LADDER[rung].partners]

    def _best_doubtful(self, group: Sequence[int], waiting: Sequence[int]) -> list[Tie]:
        ties = [tie for (i, j, _), tie in self._searched.items() if tie and i in waiting and j in group]
        return sorted(ties, key=lambda tie: -tie.link.verdict.confidence)[:1]

    def _wanted(self, layout: Layout, anchors: Anchors) -> list[tuple[int, int]]:
        """The overlaps that have no link and would add something, neighbours in the order given first."""
        graph, wanted = Graph(tie.link for tie in layout.ties), []
        linked = {index: set(graph.neighbours[index]) for index in layout.plates}
        for moving, fixed in sorted(layout.neighbours(), key=lambda ends: ends[1] - ends[0]):
            if frozenset((fixed, moving)) in self.ties or {fixed, moving} <= anchors.pinned.keys():
                continue
            free = [end for end in (fixed, moving) if end not in anchors.pinned]
            if layout.fraction(fixed, moving) < MIN_OVERLAP:
                continue
            if min(len(linked[end]) for end in free) >= ENOUGH_LINKS:
                probes = layout.probes(fixed, moving)
                covering = [
                    {each for each in linked[end] if within(layout.footprints[each], probes).mean() > COVERED}
                    for end in free
                ]
                if min(map(len, covering)) >= ENOUGH_LINKS:
                    continue
            wanted.append((fixed, moving))
            if frozenset((fixed, moving)) not in self._missed:
                linked[fixed].add(moving)
                linked[moving].add(fixed)
        return wanted

    def _is_new(self, fixed: int, moving: int, points: Points, places: Points) -> bool:
        if len(points) < 6:
            return False
        if (before := self._missed.get(frozenset((fixed, moving)))) is None:
            return True
        moved = np.linalg.norm(before[1].mean(axis=0) - places.mean(axis=0))
        return bool(moved > MOVED * np.sqrt(np.ptp(places, axis=0).prod()))

    def _guided(self, fixed: int, moving: int, points: Points, places: Points) -> Tie | None:
        self._tried()
        tie = self.linker.guided(fixed, moving, points, places)
        log.info("images %d and %d, guided: %s", fixed, moving, _in_words(tie))
        if tie is None:
            self._missed[frozenset((fixed, moving))] = points, places
        return tie


def _in_words(tie: Tie | None) -> str:
    return tie.link.verdict.status if tie else "no match"
