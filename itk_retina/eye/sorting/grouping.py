"""Groups that grow by verified matches: in each round, every group looks for its likeliest partners outside.

An image costs a few checks however many there are, since only the screen ever sees them all.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array
from itk_retina.eye.sorting.keypoints import Keypoints
from itk_retina.eye.sorting.screen import Proposal, Screen
from itk_retina.eye.sorting.verify import same_eye
from itk_retina.stages.pair import Pair
from itk_retina.verdict import Status

log = logging.getLogger(__name__)

# Each image proposes so many partners. Of a group's unlikely proposals, as many are checked.
PARTNERS = 3
# Between different eyes, about one best proposal in a hundred has this many votes.
LIKELY_VOTES = 2.0
# So many images of a group are tried in every rotation, and each proposes one partner. Few images lie
# another way up, so such a proposal needs this many votes.
TURNED_IMAGES, TURNED_VOTES = 2, LIKELY_VOTES / 2
# Two groups that fail so many checks in a round are not checked again in it.
ATTEMPTS = 3
# Checks that run before their merges take effect. It is fixed, so that threads do not change the outcome.
WAVE = 4

# Takes some items, their number and a word for the work, and shows progress as they are gone through.
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


class Grouping:
    """Of the images that have these `keypoints`. `pair` prepares two of them by their indices.

    Attributes:
        groups: for each image, the index of one image that stands for its group.
        doubtful: the pairs that matched better than chance, but not beyond doubt.
    """

    def __init__(
        self, keypoints: Sequence[Keypoints], pair: Callable[[int, int], Pair], progress: Progress
    ) -> None:
        self.groups = np.arange(len(keypoints))
        self.doubtful: list[tuple[int, int]] = []
        self._pair, self._progress = pair, progress
        self._checked: set[tuple[int, int, bool]] = set()
        self._images = [image for image, each in enumerate(keypoints) if len(each)]
        if len(self._images) > 1:
            self._screen = Screen(keypoints)
            self._grow(self._images)
            self._grow(self._round(self._representatives(), turned=True))

    def _grow(self, images: list[int]) -> None:
        while images:
            images = self._round(images, turned=False)

    def _representatives(self) -> list[int]:
        seen: Counter[int] = Counter()
        chosen = []
        for image in self._images:
            seen[self.groups[image]] += 1
            chosen += [image] * (seen[self.groups[image]] <= TURNED_IMAGES)
        return chosen

    def _round(self, images: list[int], *, turned: bool) -> list[int]:
        """Check what these images propose, and give the images of the groups that have grown."""
        before = self.groups.copy()
        found = self._screen.proposals(images, before, 1 if turned else PARTNERS, turned=turned)
        proposals = [each for some in self._progress(found, len(images), "screening") for each in some]
        worth = self._worth_checking(proposals, turned)
        wave: dict[frozenset[int], Proposal] = {}
        failures: Counter[frozenset[int]] = Counter()
        for proposal in self._progress(worth, len(worth), "matching"):
            if len(wave) == WAVE or self._ends(proposal) in wave:
                failures.update(self._check(wave, turned))
                wave = {}
            if proposal.votes < LIKELY_VOTES and self.groups[proposal.fixed] in self._grown(before):
                continue  # the next round will make better ones
            if len(ends := self._ends(proposal)) == 2 and failures[ends] < ATTEMPTS:
                wave[ends] = proposal
        self._check(wave, turned)
        grown = self._grown(before)
        return [image for image in self._images if self.groups[image] in grown]

    def _grown(self, before: Array) -> set[int]:
        return set(self.groups[self.groups != before].tolist())

    def _worth_checking(self, proposals: list[Proposal], turned: bool) -> list[Proposal]:
        """The likely ones, and then each group's best others, by image so that it need be read only once."""
        likely, others = [], []
        taken: Counter[int] = Counter()
        for each in sorted(proposals, key=lambda each: -each.votes):
            taken[group := self.groups[each.fixed]] += each.votes < LIKELY_VOTES
            if (each.fixed, each.moving, turned) in self._checked:
                continue
            if each.votes >= LIKELY_VOTES:
                likely.append(each)
            elif taken[group] <= PARTNERS and (not turned or each.votes >= TURNED_VOTES):
                others.append(each)
        return likely + sorted(others, key=lambda each: each.fixed)

    def _ends(self, proposal: Proposal) -> frozenset[int]:
        return frozenset(self.groups[[proposal.fixed, proposal.moving]].tolist())

    def _check(self, wave: dict[frozenset[int], Proposal], turned: bool) -> list[frozenset[int]]:
        """Merge those that match, and give the ends of the others."""
        statuses = side_by_side(self._status, [*wave.values()])
        for each, status in zip(wave.values(), statuses, strict=True):
            self._checked.add((each.fixed, each.moving, turned))
            if status == "ok":
                self.groups[self.groups == self.groups[each.moving]] = self.groups[each.fixed]
            elif status == "uncertain":
                self.doubtful.append((each.fixed, each.moving))
        return [ends for ends, status in zip(wave, statuses, strict=True) if status != "ok"]

    def _status(self, proposal: Proposal) -> Status:
        fixed, moving, votes = proposal.fixed, proposal.moving, proposal.votes
        status = same_eye(self._pair(fixed, moving), proposal.map, likely=votes >= LIKELY_VOTES)
        log.info("images %d and %d, with %.1f votes: %s", fixed, moving, votes, status)
        return status
