"""From some prepared images to their places on one canvas, each with its verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array
from itk_retina.eye.graph import Graph, path_to_root
from itk_retina.eye.layout import Anchors
from itk_retina.eye.linking import Linker
from itk_retina.eye.loops import closed
from itk_retina.eye.parts import Link, Placement
from itk_retina.eye.prepared import Prepared
from itk_retina.eye.survey import Survey
from itk_retina.images.geometry import Geometry
from itk_retina.methods.auto import why_mirrored
from itk_retina.transforms import Map, Transform
from itk_retina.verdict import Verdict, weakest

_REFERENCE = "It is the reference."
_ADVICE = "Check that it shows the same eye, and overlaps another image by a fifth."


@dataclass(frozen=True, eq=False)
class Placed:
    """The `reference`, the new `links`, and by index each new image's map onto the canvas and its verdict."""

    reference: int
    links: list[Link]
    maps: dict[int, Transform]
    verdicts: dict[int, Verdict]


def place(
    images: Mapping[int, Prepared],
    reference: int | None,
    pinned: Mapping[int, Placement],
    tried: Callable[[], object],
) -> Placed:
    """Place the images that are not `pinned`. `tried` is called for each pair that is registered."""
    linker = Linker({index: each.pyramid for index, each in images.items()})
    survey = Survey(linker, {index: each.outline for index, each in images.items()}, tried)
    new = [index for index in images if index not in pinned]
    if pinned:
        group = survey.grow(sorted(pinned, key=lambda index: index != reference), new)
    else:
        group = _largest_group(survey, new, reference)
    shape = np.diag(_aspect(images[group[0]].pyramid.geometry))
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
            verdicts[index] = _linked_verdict(index, graph, tree, pinned)
            if index in found.disputed:
                verdicts[index] = _disputed_verdict(verdicts[index])
        else:
            centred = Map(linker.pair(index, group[0]).centred)
            maps[index] = Map(centred.then(layout.plates[group[0]].to_canvas).affine)
            verdicts[index] = _unlinked_verdict(survey, index, group)
    return Placed(group[0], links, maps, verdicts)


def place_around(images: Mapping[int, Prepared], reference: int, tried: Callable[[], object]) -> Placed:
    """As `place`, but the `reference` stays one even if it matches no other image."""
    to_canvas = Map(np.diag([*_aspect(images[reference].source.geometry), 1]))
    verdict = Verdict("ok", 1.0, _REFERENCE)
    found = place(images, reference, {reference: images[reference].placed(to_canvas, verdict)}, tried)
    return Placed(
        reference, found.links, found.maps | {reference: to_canvas}, found.verdicts | {reference: verdict}
    )


def _aspect(geometry: Geometry) -> Array:
    """A pixel's sides, with 1 for the shorter."""
    return np.divide(geometry.spacing, min(geometry.spacing))


def _largest_group(survey: Survey, images: Sequence[int], reference: int | None) -> list[int]:
    """That of the reference, unless it matches nothing. Its first image is the reference."""
    waiting, best = sorted(images, key=lambda index: index != reference), list[int]()
    while len(waiting) > len(best) and (reference is None or len(best) < 2):
        group = survey.grow(waiting[:1], waiting[1:])
        waiting, best = [index for index in waiting if index not in group], max(best, group, key=len)
    return best


def _linked_verdict(
    index: int, graph: Graph, tree: dict[int, Link | None], pinned: Mapping[int, Placement]
) -> Verdict:
    """An image is as sure as the weakest link of its best path to the reference."""
    path, own = path_to_root(tree, index), list(graph.neighbours[index].values())
    figures = {"links": float(len(own)), "steps": float(len(path))}
    if not path:
        return Verdict("ok", 1.0, _REFERENCE, figures)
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


def _disputed_verdict(verdict: Verdict) -> Verdict:
    reason = "Its matches contradict each other, and no other image tells which is false. Look at the links."
    return Verdict("uncertain", min(verdict.confidence, 0.5), reason, verdict.figures | {"disputed": 1.0})


def _unlinked_verdict(survey: Survey, index: int, group: Sequence[int]) -> Verdict:
    reason = f"Its vessels match those of the eye's other images no better than another eye's do. {_ADVICE}"
    if own := sorted(end for ends in survey.ties if index in ends for end in ends - {index, *group}):
        return Verdict(
            "failed", 0.0, f"{reason} It does match image {own[0]}, so the two may be another eye's."
        )
    return Verdict("failed", 0.0, why_mirrored(survey.linker.pair(index, group[0])) or reason)
