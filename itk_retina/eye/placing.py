"""From some prepared images to their places on one canvas, each with its verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from itk_retina.eye.graph import Graph, path_to_root
from itk_retina.eye.layout import Anchors
from itk_retina.eye.linking import Linker
from itk_retina.eye.loops import closed
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Link, Placement
from itk_retina.eye.survey import Survey
from itk_retina.images.pyramid import Pyramid
from itk_retina.methods.auto import why_mirrored
from itk_retina.transforms import Map, Transform
from itk_retina.verdict import Verdict, weakest

_ADVICE = "Check that it shows the same eye, and overlaps another image by a fifth."


@dataclass(frozen=True, eq=False)
class Placed:
    """The `reference`, the new `links`, and by index each new image's map onto the canvas and its verdict."""

    reference: int
    links: list[Link]
    maps: dict[int, Transform]
    verdicts: dict[int, Verdict]


def place(
    images: Mapping[int, Pyramid],
    outlines: Mapping[int, Outline],
    reference: int | None = None,
    pinned: Mapping[int, Placement] = {},
    tried: Callable[[], object] = lambda: None,
) -> Placed:
    """Place the images that are not `pinned`. `tried` is called for each pair that is registered."""
    linker = Linker(images)
    survey = Survey(linker, outlines, tried)
    new = [index for index in outlines if index not in pinned]
    if pinned:
        group = survey.grow(sorted(pinned, key=lambda index: index != reference), new)
    else:
        group = _largest_group(survey, new, reference)
    shape = np.diag(images[group[0]].geometry.spacing) / min(images[group[0]].geometry.spacing)
    anchors = Anchors(group[0], shape, {index: each.to_canvas for index, each in pinned.items()})
    found = closed(survey, anchors)
    layout = found.layout.refined()
    links = [tie.link for tie in layout.ties] + found.survey.false
    graph = Graph(links)
    tree = graph.tree(anchors.roots)
    maps, verdicts = {}, {}
    for index in new:
        if index in tree:
            maps[index] = layout.plates[index].to_canvas
            verdicts[index] = _held(index, graph, tree, pinned)
            if index in found.disputed:
                verdicts[index] = _disputed(verdicts[index])
        else:
            centred = Map(linker.pair(index, group[0]).centred)
            maps[index] = Map(centred.then(layout.plates[group[0]].to_canvas).affine)
            verdicts[index] = _stranger(survey, index, group)
    return Placed(group[0], links, maps, verdicts)


def _largest_group(survey: Survey, images: Sequence[int], reference: int | None) -> list[int]:
    """That of the reference, unless it matches nothing. Its first image is the reference."""
    waiting, best = sorted(images, key=lambda index: index != reference), list[int]()
    while len(waiting) > len(best) and (reference is None or len(best) < 2):
        group = survey.grow(waiting[:1], waiting[1:])
        waiting, best = [index for index in waiting if index not in group], max(best, group, key=len)
    return best


def _held(index: int, graph: Graph, tree: dict[int, Link | None], pinned: Mapping[int, Placement]) -> Verdict:
    """An image is as sure as the weakest link of its best path to the reference."""
    path, own = path_to_root(tree, index), list(graph.neighbours[index].values())
    figures = {"links": float(len(own)), "steps": float(len(path))}
    if not path:
        return Verdict("ok", 1.0, "It is the reference.", figures)
    least = weakest(
        [*(link.verdict for link in path), *(pinned[end].verdict for end in path[-1].ends & {*pinned})]
    )
    if least.status == "ok":
        reason = f"It matches {len(own)} of the other images."
    elif path[0].verdict.status != "ok":
        reason = f"Its best match is uncertain. {path[0].verdict.reason}"
    else:
        reason = "It is placed through an image whose own place is uncertain."
    return Verdict(least.status, least.confidence, reason, figures)


def _disputed(verdict: Verdict) -> Verdict:
    reason = "Its matches contradict each other, and no other image tells which is false. Look at the links."
    return Verdict("uncertain", min(verdict.confidence, 0.5), reason, verdict.figures | {"disputed": 1.0})


def _stranger(survey: Survey, index: int, group: Sequence[int]) -> Verdict:
    reason = f"Its vessels match those of the eye's other images no better than another eye's do. {_ADVICE}"
    if own := sorted(end for ends in survey.ties if index in ends for end in ends - {index, *group}):
        return Verdict(
            "failed", 0.0, f"{reason} It does match image {own[0]}, so the two may be another eye's."
        )
    return Verdict("failed", 0.0, why_mirrored(survey.linker.pair(index, group[0])) or reason)
