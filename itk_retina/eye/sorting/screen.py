"""The screen: which few images each one may match, and under what map, from their keypoints alone.

A keypoint votes for the images that hold its nearest neighbours. Votes count together only if one similarity
transform explains them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array
from itk_retina.eye.sorting.index import Index
from itk_retina.eye.sorting.keypoints import QUANTUM, Keypoints
from itk_retina.transforms import Map

# A vote weighs as much as its neighbour is more similar than the first that gets none, plus a little. So a
# grid or a caption that many images bear counts for little.
NEIGHBOURS, LEAST_WEIGHT = 3, 0.02
# So many of the heaviest votes for an image are each tried as the one that the others must agree with.
SEEDS = 32
# Two votes agree if they differ by less than so many pixels of a level, plus a fraction of their distance
# that allows for the steps of scale and rotation; and if the logarithms of their scales do by less than this.
NEAR_PX, SLACK, SAME_SCALE = 5.0, 0.22, 0.3
# Fewer leave nothing over to check a transform by.
MIN_VOTES = 3
# Descriptors stand a rotation of half this step.
TURNS = np.radians(np.arange(20, 360, 20))
# So many of an image's coarsest keypoints are tried at each of those.
TURNED_KEYPOINTS = 160
# Keypoints that are looked up together.
BATCH = 2**14


@dataclass(frozen=True, eq=False)
class Proposal:
    """Two images that may match, near this `map` from the first one's pixels."""

    fixed: int
    moving: int
    map: Map
    votes: float


class Screen:
    """Images are known by their place in `keypoints`."""

    def __init__(self, keypoints: Sequence[Keypoints]) -> None:
        self._all = Keypoints(*map(np.concatenate, zip(*(vars(k).values() for k in keypoints), strict=True)))
        counts = [len(each) for each in keypoints]
        self._starts = np.cumsum([0, *counts])
        self._images = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        self._index = Index(self._all.descriptors)

    def proposals(
        self, images: Sequence[int], groups: Array, count: int, *, turned: bool = False
    ) -> Iterator[list[Proposal]]:
        """For each of these images, its likeliest few partners in other `groups`, which has each image's.

        The partners lie the same way up, or if `turned` any other way.
        """
        angles, kinds = TURNS if turned else np.zeros(1), groups.astype(np.int32)[self._images]
        for batch in self._batches(images, turned):
            queries = np.vstack([own.vectors(angle) for _, own in batch for angle in angles])
            counts = [len(own) * len(angles) for _, own in batch]
            own_kinds = np.repeat([groups[image] for image, _ in batch], counts).astype(np.int32)
            found = self._index.nearest(queries, NEIGHBOURS + 1, own_kinds, kinds)
            rows, similarities = (np.split(each, np.cumsum(counts)[:-1]) for each in found)
            for (image, own), *neighbours in zip(batch, rows, similarities, strict=True):
                yield self._voted(image, own, angles, count, *neighbours)

    def _batches(self, images: Sequence[int], turned: bool) -> Iterator[list[tuple[int, Keypoints]]]:
        batch: list[tuple[int, Keypoints]] = []
        for image in images:
            own = self._all[self._starts[image] : self._starts[image + 1]]
            batch.append((image, own[-TURNED_KEYPOINTS:] if turned else own))
            if image == images[-1] or sum(len(each) for _, each in batch) * len(TURNS) ** turned > BATCH:
                yield batch
                batch = []

    def _voted(
        self, image: int, own: Keypoints, angles: Array, count: int, rows: Array, similarities: Array
    ) -> list[Proposal]:
        similarities = np.maximum(similarities * QUANTUM, 0)
        query, rank = np.nonzero(similarities[:, :-1])
        weights = similarities[query, rank] - similarities[query, -1] + LEAST_WEIGHT
        # A ballot holds the votes for one image at one angle.
        rows, turn = rows[query, rank], query // len(own)
        ballots = self._images[rows].astype(np.int64) * len(angles) + turn
        order = np.lexsort((-weights, ballots))
        rows, query, weights, turn = rows[order], query[order] % len(own), weights[order], turn[order]
        here, there, sizes = own.places[query], self._all.places[rows], self._all.sizes[rows]
        linear = sizes / own.sizes[query] * np.exp(1j * angles[turn]).astype(np.complex64)

        seeds, others = _pairs_within(ballots[order])
        apart, scales = linear[seeds] * (here[others] - here[seeds]), np.log(np.abs(linear))
        agree = np.abs(there[others] - there[seeds] - apart) < NEAR_PX * sizes[seeds] + SLACK * np.abs(apart)
        agree &= np.abs(scales[others] - scales[seeds]) < SAME_SCALE
        seeds, others = seeds[agree], others[agree]
        votes = np.bincount(seeds, weights[others]) * (np.bincount(seeds) >= MIN_VOTES)

        ranked = np.argsort(-votes, kind="stable")[: np.count_nonzero(votes)]
        _, firsts = np.unique(self._images[rows[ranked]], return_index=True)
        found = []
        for seed in ranked[np.sort(firsts)[:count]]:
            voters = others[seeds == seed]
            start = _similarity(here[voters], there[voters], weights[voters], linear[seed], sizes[seed])
            found.append(Proposal(image, int(self._images[rows[seed]]), start, float(votes[seed])))
        return found


def _pairs_within(ballots: Array) -> tuple[Array, Array]:
    """Each of the first `SEEDS` votes of a ballot with every vote of it. The ballots are in order."""
    first, last = (np.searchsorted(ballots, ballots, side) for side in ("left", "right"))
    counts = (last - first) * ((np.arange(len(ballots)) - first < SEEDS) & (last - first >= MIN_VOTES))
    seeds = np.repeat(np.arange(len(ballots)), counts)
    return seeds, np.arange(len(seeds)) + (first - np.cumsum(counts) + counts)[seeds]


def _similarity(here: Array, there: Array, weights: Array, guess: complex, pixel: float) -> Map:
    """The robust fit to matches, as complex numbers. Where they lie close together, the `guess` decides."""
    trust, prior = weights, weights.mean() * (NEAR_PX * pixel / abs(guess)) ** 2
    for _ in range(4):
        centres = np.average(here, weights=trust), np.average(there, weights=trust)
        own, other = here - centres[0], there - centres[1]
        linear = (trust @ (own.conj() * other) + prior * guess) / (trust @ np.abs(own) ** 2 + prior)
        trust = weights / (1 + np.abs((other - linear * own) / (NEAR_PX / 2 * pixel)) ** 2)
    shift = centres[1] - linear * centres[0]
    rows = [[linear.real, -linear.imag, shift.real], [linear.imag, linear.real, shift.imag], [0, 0, 1]]
    return Map(np.array(rows, float))
