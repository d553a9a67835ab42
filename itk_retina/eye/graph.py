"""The graph whose nodes are an eye's images and whose edges are its links."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable

from itk_retina.eye.parts import Link
from itk_retina.verdict import STATUSES


class Graph:
    """False links are no part of it."""

    def __init__(self, links: Iterable[Link]) -> None:
        self.neighbours: defaultdict[int, dict[int, Link]] = defaultdict(dict)
        for link in links:
            if not link.false:
                self.neighbours[link.fixed][link.moving] = self.neighbours[link.moving][link.fixed] = link

    def tree(self, roots: Collection[int]) -> dict[int, Link | None]:
        """For each image that can be reached, the last link of its best path, with parents before children.

        The best path has the fewest uncertain links, and then few and wide overlaps.
        """
        found: dict[int, Link | None] = {}
        waiting = [((0, 0.0), root, root) for root in sorted(roots)]
        while waiting:
            (doubts, length), image, parent = heapq.heappop(waiting)
            if image in found:
                continue
            found[image] = self.neighbours[image].get(parent)
            for other, link in self.neighbours[image].items():
                if other not in found:
                    doubt = STATUSES.index(link.verdict.status)
                    cost = doubts + doubt, length + 1 / max(link.verdict.figures.get("overlap", 1), 1e-3)
                    heapq.heappush(waiting, (cost, other, image))
        return found

    def bridges(self, roots: Collection[int]) -> set[Link]:
        """The links that lie on no loop, if the roots count as one image."""
        tree = self.tree(roots)
        paths = {image: set(path_to_root(tree, image)) for image in tree}
        found = set(filter(None, tree.values()))
        for link in {each for image in tree for each in self.neighbours[image].values()} - found:
            found -= paths[link.fixed] ^ paths[link.moving]
        return found

    def path(self, first: int, last: int) -> list[Link]:
        """The links of the best path, in order. Empty if there is none."""
        return path_to_root(self.tree([last]), first)


def path_to_root(tree: dict[int, Link | None], image: int) -> list[Link]:
    links = []
    while link := tree.get(image):
        links.append(link)
        image = link.other(image)
    return links
