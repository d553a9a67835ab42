"""The graph of links as a drawing: where each image's node lies, and each link's curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.types import Points
from itk_retina.eye.parts import Link
from itk_retina.transforms.lattice import bounds

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

# In the drawing's units, which are about a screen's pixels: its width, and a node's largest radius.
WIDTH, RADIUS = 300, 12
# Each image of a few has this much of the circle that they lie on, so that two do not fill the panel.
ARC = 130
# Nodes lie as their fields do if no two are then nearer than this many radii.
APART = 3.5
# A link bows by this fraction of its length, so that it passes any node between its ends.
BOW = 0.1


@dataclass(frozen=True, eq=False)
class Diagram:
    """`nodes` are by index. The failed images lie in rows of their own, below `divider`."""

    nodes: dict[int, Points]
    radius: float
    divider: float
    size: tuple[float, float]

    def curve(self, link: Link) -> str:
        """As an SVG path."""
        start, end = self.nodes[link.fixed], self.nodes[link.moving]
        control = (start + end) / 2 + 2 * BOW * (end - start)[::-1] * [1, -1]
        return "M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.0f} {:.0f}".format(*start, *control, *end)


def diagram_of(eye: "Eye", indices: Sequence[int]) -> Diagram:
    failed = [index for index in indices if eye.placements[index].verdict.status == "failed"]
    placed = [index for index in indices if index not in failed]
    span = WIDTH - 2.5 * RADIUS
    radius = min(RADIUS, 0.48 * np.pi * span / len(placed))
    fields = [eye.placements[index] for index in placed]
    places = _as_they_lie([each.outline.footprint(each.to_canvas) for each in fields], span, radius)
    if places is None:
        angles = np.pi + np.linspace(0, 2 * np.pi, len(placed), endpoint=False)
        places = np.column_stack([np.cos(angles), np.sin(angles)]) * min(span, ARC * len(placed) / np.pi) / 2
    low, high = bounds(places)
    places += np.array([(WIDTH - low[0] - high[0]) / 2, 2 * RADIUS - low[1]])
    divider, pitch = float(places[:, 1].max() + 2 * RADIUS), 2.5 * RADIUS
    rows, columns = np.divmod(np.arange(len(failed)), WIDTH // pitch)
    apart = np.column_stack([columns + 0.5, rows + 1.2]) * pitch + [0, divider]
    nodes = dict(zip([*placed, *failed], np.vstack([places, apart]).round(1), strict=True))
    return Diagram(nodes, round(radius, 1), divider, (WIDTH, max([divider, *(apart[:, 1] + pitch / 2)])))


def _as_they_lie(footprints: list[Points], span: float, radius: float) -> Points | None:
    """None for visits of one field, whose places differ by chance."""
    boxes = np.array([bounds(each) for each in footprints])
    centres = boxes.mean(axis=1)
    extent = np.ptp(centres, axis=0).max()
    if extent < np.ptp(boxes, axis=1).min() / 2:
        return None
    places = centres * min(span, ARC * (len(centres) - 1)) / extent
    gaps = np.linalg.norm(places - places[:, None], axis=2)[np.triu_indices(len(places), 1)]
    return places if gaps.min() >= APART * radius else None
