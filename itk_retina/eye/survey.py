"""Which pairs of an eye's images to register: a tree that reaches them all, and then every other overlap."""

import itertools
import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Points
from itk_retina.eye.adjustment import Tie
from itk_retina.eye.graph import Graph
from itk_retina.eye.layout import Anchors, Layout
from itk_retina.eye.linking import Linker
from itk_retina.eye.outline import Outline, within
from itk_retina.eye.parts import Link
from itk_retina.stages.locate.retinal import QUICK

log = logging.getLogger(__name__)

# A glance that scores less is no better than those between different eyes usually are.
WORTH_A_LOOK = 8.0
# Of the smaller image: the least fraction that leaves room for the filters, and that a search can find.
MIN_OVERLAP, FINDABLE = 0.004, 0.2
# An overlap adds nothing once both images have this many links that cover this fraction of it.
ENOUGH_LINKS, COVERED = 4, 0.8
# An overlap that did not match is tried again once it has moved by this fraction of its width.
MOVED = 0.03
MAX_ROUNDS = 5
# For each image, so many pairs that seem not to overlap get a glance, in case the layout is wrong.
GLANCES = 12


@dataclass(frozen=True)
class Rung:
    """An image is tried with so many `partners`: by these `searches`, or else where a glance says."""

    partners: int
    searches: slice | None = None


# The cheapest first. The very first sees only the reference and an image's neighbours in the order given.
LADDER = (
    Rung(0),
    Rung(3),
    Rung(8, slice(0, 1)),
    Rung(8, slice(1, 2)),
    Rung(8, slice(2, 3)),
    Rung(3, slice(3, None)),
)
# From this rung on, an uncertain link is better than a longer search.
SETTLING_RUNG = 4


@dataclass(frozen=True, eq=False)
class Miss:
    """An overlap that gave no link: the moving pixels that it spanned, and the nats that it had."""

    places: Points
    significance: float


class Survey:
    """The `ties` between some images, by their ends. `tried` is called for each pair that is registered."""

    def __init__(self, linker: Linker, outlines: Mapping[int, Outline], tried: Callable[[], object]) -> None:
        self.linker, self.outlines, self._tried = linker, outlines, tried
        self.ties: dict[frozenset[int], Tie] = {}
        self.misses: dict[frozenset[int], Miss] = {}
        self.false: list[Link] = []
        self._searched: dict[tuple[frozenset[int], int], Tie | None] = {}

    def without(self, false: Collection[Tie]) -> Self:
        """A survey that takes these ties for false, and goes on by itself."""
        other = copy(self)
        other.ties = {ends: each for ends, each in self.ties.items() if each not in false}
        other.misses, other.false = (
            {**self.misses},
            self.false + [replace(each.link, false=True) for each in false],
        )
        other._searched = {key: None if each in false else each for key, each in self._searched.items()}
        return other

    def add(self, tie: Tie) -> None:
        self.ties[tie.link.ends] = tie
        self.misses.pop(tie.link.ends, None)

    def grow(self, group: Sequence[int], waiting: Iterable[int]) -> list[int]:
        """Tie as many of the `waiting` images to a group as can be, and give the whole group."""
        group, waiting, rung = list(group), list(waiting), 0
        while waiting and rung < len(LADDER):
            ties = list(filter(None, side_by_side(partial(self._attached, group, rung), waiting)))
            if not ties and rung + 1 >= SETTLING_RUNG:
                ties = self._best_doubtful(group, waiting)
            for tie in ties:
                self.add(tie)
                (image,) = tie.link.ends.difference(group)
                group.append(image)
                waiting.remove(image)
            rung = 0 if ties else rung + 1
        return group

    def layout(self, anchors: Anchors, *, stiff: bool = False) -> Layout:
        return Layout.of(self.outlines, list(self.ties.values()), anchors, stiff=stiff)

    def close_loops(self, anchors: Anchors) -> Layout:
        """Register the overlaps that the layout foretells, until it foretells no more."""
        layout = self.layout(anchors)
        for _ in range(MAX_ROUNDS):
            found = side_by_side(partial(self._guided, layout), self._wanted(layout, anchors))
            if not any(found):
                break
            for tie in filter(None, found):
                self.add(tie)
            layout = self.layout(anchors)
        return layout

    def rivals(self, layout: Layout, anchors: Anchors) -> list[Tie]:
        """The new ties that a search finds in the pairs that would show a wrong layout.

        Those are the pairs that should have matched and did not, and those that should not and seem to.
        """
        pairs = sorted(itertools.combinations(sorted(layout.plates), 2), key=lambda ends: ends[1] - ends[0])
        pairs = [ends for ends in pairs if self._is_open(*ends, anchors)]
        missed = [
            ends for ends in pairs if frozenset(ends) in self.misses and layout.fraction(*ends) > FINDABLE
        ]
        apart = (ends for ends in pairs if layout.fraction(*ends) < FINDABLE)

        def rival(ends: tuple[int, int]) -> Tie | None:
            if ends in missed:
                return self._search(*ends, 2) or self._search(*ends, 3)
            return self._search(*ends, 0) if self.linker.score(*ends) > QUICK.enough else None

        return list(
            filter(
                None, side_by_side(rival, [*missed, *itertools.islice(apart, GLANCES * len(layout.plates))])
            )
        )

    def _is_open(self, first: int, second: int, anchors: Anchors) -> bool:
        return frozenset((first, second)) not in self.ties and not {first, second} <= anchors.pinned.keys()

    def _score(self, first: int, second: int) -> float:
        return self.linker.score(min(first, second), max(first, second))

    def _search(self, first: int, second: int, rung: int) -> Tie | None:
        """No search is made twice. The earlier image is the fixed one, as it would be for `register`."""
        searches, linker, (fixed, moving) = LADDER[rung].searches, self.linker, sorted((first, second))
        key = frozenset((fixed, moving)), rung if searches else 0
        if key not in self._searched:
            self._tried()
            tie = linker.searched(fixed, moving, searches) if searches else linker.from_glance(fixed, moving)
            log.info("images %d and %d, on rung %d: %s", fixed, moving, rung, _in_words(tie))
            self._searched[key] = tie
        return self._searched[key]

    def _attached(self, group: Sequence[int], rung: int, image: int) -> Tie | None:
        """A trusted tie from an image to the group."""
        for partner in self._partners(image, group, rung):
            if any(self._searched.get((frozenset((image, partner)), earlier)) for earlier in range(rung)):
                continue  # it was uncertain, after every search
            if (tie := self._search(image, partner, rung)) and tie.link.verdict.status == "ok":
                return tie
        return None

    def _partners(self, image: int, group: Sequence[int], rung: int) -> Iterable[int]:
        """The likeliest first. The group's first image is the reference."""
        score, step = partial(self._score, image), LADDER[rung]
        nearest = sorted(group, key=lambda other: (other != group[0], abs(other - image)))
        if step.searches:
            ranked = sorted(nearest, key=score, reverse=True)
            # A blank image scores nothing.
            yield from [*filter(score, dict.fromkeys([*ranked[:1], group[0], *ranked]))][: step.partners]
            return
        seen = (other for other in nearest if rung or other == group[0] or abs(other - image) == 1)
        yield from (other for other in seen if score(other) > QUICK.enough)
        if step.partners:
            ranked = sorted(nearest, key=score, reverse=True)[: step.partners]
            yield from (other for other in ranked if score(other) > WORTH_A_LOOK)

    def _best_doubtful(self, group: Sequence[int], waiting: Sequence[int]) -> list[Tie]:
        ties = [
            tie for (ends, _), tie in self._searched.items() if tie and ends & {*waiting} and ends & {*group}
        ]
        return sorted(ties, key=lambda tie: -tie.link.verdict.confidence)[:1]

    def _wanted(self, layout: Layout, anchors: Anchors) -> list[tuple[int, int]]:
        """The overlaps that have no link and would add something, neighbours in the order given first.

        The reference's always do, since the results have its grid.
        """
        graph, wanted = Graph(tie.link for tie in layout.ties), []
        linked = {index: set(graph.neighbours[index]) for index in layout.plates}

        def is_covered(end: int, probes: Points) -> bool:
            covering = (within(layout.footprints[each], probes).mean() > COVERED for each in linked[end])
            return sum(covering) >= ENOUGH_LINKS

        for fixed, moving in sorted(layout.neighbours(), key=lambda ends: ends[1] - ends[0]):
            if not self._is_open(fixed, moving, anchors) or layout.fraction(fixed, moving) < MIN_OVERLAP:
                continue
            free = [end for end in (fixed, moving) if end not in anchors.pinned]
            if (
                anchors.reference not in (fixed, moving)
                and min(len(linked[end]) for end in free) >= ENOUGH_LINKS
            ):
                probes = layout.area_probes(fixed, moving)
                if len(probes) and all(is_covered(end, probes) for end in free):
                    continue
            wanted.append((fixed, moving))
            if frozenset((fixed, moving)) not in self.misses:
                linked[fixed].add(moving)
                linked[moving].add(fixed)
        return wanted

    def _guided(self, layout: Layout, ends: tuple[int, int]) -> Tie | None:
        points, places = layout.matches(*ends)
        if len(points) < 6:
            return None
        if before := self.misses.get(frozenset(ends)):
            moved = np.linalg.norm(before.places.mean(axis=0) - places.mean(axis=0))
            if moved < MOVED * np.sqrt(np.ptp(places, axis=0).prod()):
                return None
        self._tried()
        tie, significance = self.linker.guided(*ends, layout.between(*ends), points, places)
        log.info("images %d and %d, guided: %s, %.0f nats", *ends, _in_words(tie), significance)
        if tie is None:
            self.misses[frozenset(ends)] = Miss(places, significance)
        return tie


def _in_words(tie: Tie | None) -> str:
    return tie.link.verdict.status if tie else "no match"
