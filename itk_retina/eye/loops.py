"""A loop that will not close holds a false link. Each way to cut it is tried on the other images."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from itk_retina.eye.adjustment import Tie
from itk_retina.eye.graph import Graph, path_to_root
from itk_retina.eye.layout import Anchors, Layout
from itk_retina.eye.survey import FINDABLE, Survey
from itk_retina.stages.locate.retinal import BEYOND_DOUBT
from itk_retina.stages.marks.shared import REST_NATS

log = logging.getLogger(__name__)

# A stiff layout misses a true link by less than this fraction of its overlap's width.
OPEN = 0.04
MAX_CUTS = 8
# One layout beats another if it matches this many times as much retina, where they differ.
DECISIVE = 1.5
# So many images must deny an image's only link before it counts as false.
DENIALS = 2
# Two layouts differ on an image if they put it this fraction of its width apart.
APART = 0.03
MAX_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Closed:
    """A `survey` whose loops close, its `layout`, and the images that another such survey puts elsewhere."""

    survey: Survey
    layout: Layout
    disputed: frozenset[int] = frozenset()


def closed(survey: Survey, anchors: Anchors) -> Closed:
    """Every overlap registered, and every false link taken out."""
    found = Closed(survey, survey.close_loops(anchors))
    for _ in range(MAX_ROUNDS):
        rivals = found.survey.rivals(found.layout, anchors)
        for rival in sorted(rivals, key=lambda tie: -tie.link.verdict.confidence):
            found = found if rival.link.ends in found.survey.ties else _with(rival, found, anchors)
        if not rivals:
            break
    while tie := _denied(found, anchors):
        log.info("no other image bears out the link of %d and %d", *tie.link.ends)
        survey = found.survey.without([tie])
        found = Closed(survey, survey.layout(anchors), found.disputed)
    return found


def _with(rival: Tie, before: Closed, anchors: Anchors) -> Closed:
    """One more tie, which closes a loop, or else is false or shows that others are."""
    survey = before.survey
    survey.add(rival)
    stiff = survey.layout(anchors, stiff=True)
    if max(map(stiff.misfit, stiff.ties)) < OPEN:
        return Closed(survey, survey.close_loops(anchors), before.disputed)
    surveys = [survey.without(cut) for cut in ({rival}, *_cuts(rival, before.layout.ties, anchors))]
    options = [Closed(each, each.close_loops(anchors)) for each in surveys]
    best = max(options, key=lambda each: _support(each, options[0]) - _support(options[0], each))
    log.info("false links: %s", [(link.fixed, link.moving) for link in best.survey.false])
    close = [each for each in options if _support(best, each) <= DECISIVE * _support(each, best)]
    return replace(
        best, disputed=before.disputed.union(*(_moved(best.layout, each.layout) for each in close))
    )


def _cuts(rival: Tie, ties: Sequence[Tie], anchors: Anchors) -> list[frozenset[Tie]]:
    """The sets of ties that may be false if the rival is true: those that hold an end of it, or a branch."""
    tree = Graph(tie.link for tie in ties).tree(anchors.roots)
    paths = {index: set(path_to_root(tree, index)) for index in tree}
    on_loop = paths[rival.link.fixed] ^ paths[rival.link.moving]
    parts = [{end} for end in rival.link.ends if end not in anchors.pinned]
    parts += [{index for index in tree if link in paths[index]} for link in tree.values() if link in on_loop]
    cuts = (frozenset(tie for tie in ties if len(tie.link.ends & part) == 1) for part in parts)

    def leaves_all(cut: frozenset[Tie]) -> bool:
        rest = Graph(tie.link for tie in (rival, *ties) if tie not in cut)
        return len(rest.tree(anchors.roots)) == len(tree)

    return sorted(filter(leaves_all, dict.fromkeys(cuts)), key=len)[:MAX_CUTS]


def _support(first: Closed, second: Closed) -> float:
    """How much retina, in images, matches in the first layout alone, or fails to in the second alone."""
    own = [tie.link for tie in {*first.layout.ties} - {*second.layout.ties}]
    denied = {*_unexplained(second.survey, second.layout)} - {*_unexplained(first.survey, first.layout)}
    agreeing = [np.mean([each.agrees is True for each in link.verdict.windows]) for link in own]
    matched = np.dot(agreeing, [first.layout.fraction(*link.ends) for link in own])
    return float(matched + sum(second.layout.fraction(*ends) for ends in denied))


def _unexplained(survey: Survey, layout: Layout) -> list[frozenset[int]]:
    """The pairs that overlap widely in a layout, and there look no more alike than two eyes do."""
    return [
        ends
        for ends, miss in survey.misses.items()
        if ends <= layout.plates.keys()
        and miss.significance < REST_NATS
        and layout.fraction(*ends) > FINDABLE / 2
    ]


def _denied(found: Closed, anchors: Anchors) -> Tie | None:
    """A weak tie that foretells loops which are not there: of many searches, one matches by chance."""
    denials = _unexplained(found.survey, found.layout)
    bridges = Graph(tie.link for tie in found.layout.ties).bridges(anchors.roots)
    for tie in (each for each in found.layout.ties if each.link in bridges):
        if tie.link.verdict.figures["significance"] < BEYOND_DOUBT or tie.link.verdict.status != "ok":
            beyond = _cut_off(tie, found.layout, anchors)
            if sum(len(ends & beyond) == 1 for ends in denials) >= DENIALS:
                return tie
    return None


def _cut_off(tie: Tie, layout: Layout, anchors: Anchors) -> set[int]:
    """The images that only this tie holds."""
    rest = Graph(each.link for each in layout.ties if each is not tie)
    return layout.plates.keys() - rest.tree(anchors.roots).keys()


def _moved(first: Layout, second: Layout) -> set[int]:
    def is_apart(index: int) -> bool:
        own, other = (
            each.plates[index].to_canvas.or_affine(each.outlines[index].hull) for each in (first, second)
        )
        return bool(np.linalg.norm(own - other, axis=1).mean() > APART * np.ptp(own, axis=0).max())

    return set(filter(is_apart, first.plates))
