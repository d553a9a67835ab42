"""Which of the searches' candidates are worth refining and examining, and in which order."""

from collections.abc import Iterable, Iterator

import numpy as np

from itk_retina.stages.agreement.examine import BEYOND_DOUBT
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.refine.capture import CAPTURE_SIZE, capture
from itk_retina.stages.refine.settle import Match, settled
from itk_retina.stages.vessels import ViewFeatures
from itk_retina.transforms import Transform

# A captured candidate with this score is examined without waiting for the others.
PROMISING = 18.0
# To rival a match that is beyond doubt, a candidate needs this fraction of that one's captured score.
RIVAL = 0.5
# Captured maps settle alike if nine points in ten are within this many pixels of the capture's grid.
SAME_PX = 1.0


class Trials:
    """The candidates of one pair. Searches find the same ones again, and those are settled only once."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self._known: list[Transform] = []
        self._least_score = -np.inf

    def matches(self, starts: Iterable[Transform]) -> Iterator[Match]:
        """Settle the starts that look best: by their windows, and by their feature mutual information."""
        waiting = []
        for start in starts:
            if overlap := Overlap.of(self.pair, start):
                drawn, score = capture(overlap, CAPTURE_SIZE, "quadratic")
                if score > self._least_score and (overlap := Overlap.of(self.pair, drawn)):
                    if score > PROMISING:
                        yield from self._settled(score, overlap)
                    else:
                        waiting.append((score, overlap))
        waiting.sort(key=lambda each: -each[0])
        if waiting:
            yield from self._settled(*waiting[0])
        if rest := [each for each in waiting[1:] if each[0] > self._least_score]:
            yield from self._settled(*max(rest, key=lambda each: _information(each[1])))

    def _settled(self, score: float, overlap: Overlap) -> Iterator[Match]:
        """None, if it is no rival or nothing new."""
        if score <= self._least_score or any(_is_near(overlap, each) for each in self._known):
            return
        found = settled(overlap)
        self._known += [overlap.map, found.map]
        if found.merit > BEYOND_DOUBT:
            self._least_score = max(self._least_score, RIVAL * score)
        yield found


def _is_near(overlap: Overlap, other: Transform) -> bool:
    near = overlap.distances(other) < SAME_PX * overlap.shrink(CAPTURE_SIZE) * overlap.map.scale
    return bool(near.mean() > 0.9)


def _information(overlap: Overlap) -> float:
    return ViewFeatures(overlap.view(CAPTURE_SIZE)).total_information
