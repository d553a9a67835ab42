"""Transforms applied one after another."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.transforms.base import Transform
from itk_retina.transforms.map import Map
from itk_retina.transforms.table import Table


@dataclass(frozen=True, eq=False)
class Chain(Transform):
    """Its `steps` in order, the first first. `Transform.then` makes one."""

    kind = "chain"
    steps: tuple[Transform, ...]

    def __call__(self, points: Points) -> Points:
        for step in self.steps:
            points = step(points)
        return points

    @cached_property
    def affine(self) -> Array:
        return reduce(np.matmul, [step.affine for step in reversed(self.steps)])

    @property
    def nonlinear_parameters(self) -> int:
        return sum(step.nonlinear_parameters for step in self.steps)

    @property
    def inverse(self) -> Transform:
        return Chain(tuple(step.inverse for step in reversed(self.steps)))

    @property
    def row_frames(self) -> tuple[Array, ...]:
        frames, before = [], np.eye(self.ndim + 1)
        for step in self.steps:
            frames += [frame @ before for frame in step.row_frames]
            before = step.affine @ before
        return tuple(frames)

    def tabulated(self, box: Points, step: float) -> Table:
        tables = [self.steps[0].tabulated(box, step)]
        for before, link in pairwise(self.steps):
            box, step = before.box_around(box), step * before.scale
            tables.append(link.tabulated(box, step))
        return lambda points: reduce(lambda mapped, table: table(mapped), tables, points)

    def is_consistent(self) -> bool:
        return len({step.ndim for step in self.steps}) == 1


def chained(transforms: Iterable[Transform]) -> Transform:
    """The shortest chain of these: it holds no chain, and a `Map` takes in a linear neighbour."""
    steps: list[Transform] = []
    for transform in transforms:
        for step in transform.steps if isinstance(transform, Chain) else [transform]:
            identity = np.eye(step.ndim + 1)
            if steps and isinstance(steps[-1], Map) and step.is_linear:
                steps[-1] = steps[-1].between(identity, step.affine)
            elif steps and isinstance(step, Map) and steps[-1].is_linear:
                steps[-1] = step.between(steps[-1].affine, identity)
            else:
                steps.append(step)
    return steps[0] if len(steps) == 1 else Chain(tuple(steps))
