"""Which of an eye's images a page has pictures of, and those pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.progress import passing_bar
from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array, Points
from itk_retina.eye.graph import Graph
from itk_retina.report.pictures import Picture, brightened
from itk_retina.report.scene import DETAIL_PX, Side, agreeing_places

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

# More than an eye's visits come to, and few enough that a long video's page is small and quickly made.
MAX_PICTURES = 60
# Of a sample, up to so many are images that are not "ok".
MAX_DOUBTFUL = 12
# The pictures share this many pixels, which a browser must hold several times over.
ALL_PIXELS = 30_000_000


@dataclass(frozen=True, eq=False)
class Shown:
    """What is kept of an image once it has been read: its `Side`'s picture, edge, text and B-scan lines."""

    picture: Picture
    edge: Points
    text: list[Points]
    lines: Array | None


def pictured(eye: "Eye") -> list[int]:
    """All the images or, of too many, the reference and an even sample of the doubtful and of the others."""
    if len(eye) <= MAX_PICTURES:
        return list(range(len(eye)))
    others = [(index, status) for index, status in enumerate(eye.statuses) if index != eye.reference]
    good = [index for index, status in others if status == "ok"]
    room = MAX_PICTURES - 1
    doubtful = _sample(
        [index for index, status in others if status != "ok"], max(MAX_DOUBTFUL, room - len(good))
    )
    return sorted([eye.reference, *doubtful, *_sample(good, room - len(doubtful))])


def gallery_of(eye: "Eye", indices: Sequence[int], progress: bool | None = None) -> dict[int, Shown]:
    """By index. The images are read two at a time, and not kept."""
    graph, longest = Graph(eye.links), min(int((ALL_PIXELS / max(len(indices), 1)) ** 0.5), DETAIL_PX)

    def shown(index: int) -> Shown:
        source = eye.placements[index].source
        side = Side(brightened(source.read()), source.retinal, _matched(graph, index))
        picture = side.part(side.box, longest)
        bar.update()
        # A copy, since a view would keep all the frames that were read with it.
        return Shown(
            Picture(picture.pixels.copy(), picture.box), side.edge, side.text, side.image.bscan_lines
        )

    with passing_bar(progress, total=len(indices), unit="picture") as bar:
        return dict(zip(indices, side_by_side(shown, indices), strict=True))


def _sample(indices: list[int], most: int) -> list[int]:
    places = np.linspace(0, len(indices) - 1, min(most, len(indices))).round().astype(int)
    return [indices[place] for place in places]


def _matched(graph: Graph, index: int) -> Points:
    """The pixels at which the image agrees with its best match."""
    link = max(graph.neighbours[index].values(), key=lambda each: each.verdict.confidence, default=None)
    if link is None:
        return np.empty((0, 2))
    places = agreeing_places(link.verdict)
    return places if link.fixed == index or not len(places) else np.nan_to_num(link.map(places))
