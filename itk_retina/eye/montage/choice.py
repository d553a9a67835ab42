"""Which images a montage needs: a greedy cover of the eye's retina, one modality at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.eye.montage.field import DEPTH_PX, Depth, Field, centrality, fineness, green, local_mean
from itk_retina.eye.parts import Placement
from itk_retina.transforms.lattice import bounds, over_box

PROBES_A_SIDE = 32
# An image goes in if this fraction of it is new or better; one of another modality, if this much is new.
WORTH, WORTH_ANOTHER = 0.015, 0.25
# The reference's modality leads unless another covers this many times as much.
WIDER = 1.5
# So many pixels of two thumbnails must overlap to tell their modalities apart.
ENOUGH_PX = 150
# The details of one modality correlate by more than this. Those of an angiogram and a photograph are opposed.
ALIKE = 0.15
# An image that can be compared with a chosen one, and whose place is sure, is preferred by this factor.
PREFERRED = 100.0


@dataclass(eq=False)
class _Candidate:
    """An image's `points` on the canvas, with its own `depth` there and the `best` merit of those chosen."""

    placement: Placement
    points: Array
    depth: Array
    best: Array
    box: Points

    @classmethod
    def of(cls, placement: Placement) -> Self:
        low, high = placement.outline.box
        half = (high - low) / PROBES_A_SIDE / 2
        probes = over_box(low + half, high - half, PROBES_A_SIDE)
        depth = Depth.of(placement.outline, DEPTH_PX).at(probes.T[:, None].astype(np.float32))
        points = placement.to_canvas(probes)
        return cls(
            placement, points.T[:, None].astype(np.float32), depth, np.zeros_like(depth), bounds(points)
        )

    def meet(self, field: Field) -> None:
        if field.meets(self.box):
            self.best = np.maximum(self.best, _merit(field.at(field.depth, self.points), field.placement))

    def fraction(self, values: Array) -> float:
        return float(values[self.depth > 0].sum() / max(np.count_nonzero(self.depth > 0), 1))

    @property
    def gain(self) -> float:
        better = np.maximum(_merit(self.depth, self.placement) - self.best, 0)
        return max(self.fraction(self.best == 0), self.fraction(better) / (1 + fineness(self.placement)))

    @property
    def rank(self) -> float:
        compared = self.fraction(self.best > 0) > 0.1
        return self.gain * PREFERRED ** (int(compared) + 2 * (self.placement.verdict.status == "ok"))


def chosen(
    placements: Mapping[int, Placement], tick: Callable[[], object], *, asked_for: bool
) -> list[list[Field]]:
    """The fields of each modality. Those of the later ones only fill what the earlier ones leave.

    The first of the `placements` leads. An image that adds nothing is not even read. If the images were
    `asked_for`, no modality displaces the first, and any goes in that adds something.
    """
    modalities: list[list[Field]] = []
    waiting, lead = dict(placements), next(iter(placements))

    def read(index: int) -> Field:
        tick()
        return Field.of(index, placements[index])

    first: Field | None = read(lead)
    while first:
        cover, first = _cover(first, waiting, read)
        modalities.append(cover)
        for field in cover:
            del waiting[field.index]
    if len(modalities) > 1 and not asked_for:
        areas = list(map(_area, modalities))
        modalities.insert(0, modalities.pop(int(np.argmax([WIDER * areas[0], *areas[1:]]))))
    kept = modalities[:1]
    for cover in modalities[1:]:
        earlier = [field for each in kept for field in each]
        kept.append([each for each in cover if _new(each, earlier) > (WORTH if asked_for else WORTH_ANOTHER)])
    return [cover for cover in kept if cover]


def _cover(
    first: Field, others: Mapping[int, Placement], read: Callable[[int], Field]
) -> tuple[list[Field], Field | None]:
    """The fields of the first one's modality that are needed, and one of another if it met any."""
    cover, stranger, candidates = [first], None, {}
    for index in sorted(others.keys() - {first.index}):
        candidate = _Candidate.of(others[index])
        candidate.meet(first)
        if candidate.gain > WORTH:
            candidates[index] = candidate
    ranks = {index: each.rank for index, each in candidates.items()}
    while ranks:
        del ranks[index := max(ranks, key=ranks.__getitem__)]
        candidate, field = candidates.pop(index), read(index)
        if not _is_alike(field, cover):
            stranger = stranger or field
        elif replace(candidate, depth=field.at(field.depth, candidate.points)).gain > WORTH:
            cover.append(field)
            for other in [other for other in ranks if field.meets(candidates[other].box)]:
                candidates[other].meet(field)
                ranks[other] = candidates[other].rank
                if candidates[other].gain <= WORTH:
                    del ranks[other], candidates[other]
    return cover, stranger


def _merit(depth: Array, placement: Placement) -> Array:
    """Any retina is better than none, that near a middle better still, and the more so the finer it is."""
    return (depth > 0) + centrality(depth) * fineness(placement)


def _is_alike(field: Field, others: Sequence[Field]) -> bool:
    """Whether it is of their modality: in colour if they are, and with their details where they overlap."""
    if field.is_colour != others[0].is_colour:
        return False
    count, correlation = max(
        (_agreement(field, each) for each in others if each.meets(field.box)), default=(0, 0)
    )
    return count < ENOUGH_PX or correlation > ALIKE


def _agreement(first: Field, second: Field) -> tuple[int, float]:
    """How many pixels of the wider one's thumbnail both show, and the correlation of their details there."""
    narrow, wide = sorted((first, second), key=lambda each: each.width)
    both = np.minimum(wide.depth, narrow.at(narrow.depth, wide.points)) > 0.05
    if not both.any():
        return 0, 0.0
    a, b = (
        (local_mean(logs, both, 0.7) - local_mean(logs, both, 2))[both]
        for logs in (green(wide.logs), narrow.at(green(narrow.logs), wide.points))
    )
    return len(a), float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-12))


def _new(field: Field, others: Sequence[Field]) -> float:
    """The fraction of a field that none of the others shows."""
    inside = new = field.depth > 0
    for other in others:
        if other.meets(field.box):
            new = new & (other.at(other.depth, field.points) <= 0)
    return float(new.sum() / (inside.sum() or 1))


def _area(cover: Sequence[Field]) -> float:
    return sum(
        _new(field, cover[:count]) * np.mean(field.depth > 0) * np.ptp(field.box, axis=0).prod()
        for count, field in enumerate(cover)
    )
