"""Fields, visits and strangers made from the bundled photograph, under known maps."""

from functools import cache

import numpy as np

import itk_retina
from itk_retina import simulate
from itk_retina.transforms.lattice import spread


@cache
def fields(size=384):
    return simulate.simulate_fields(simulate.photograph(), size=size)


@cache
def aligned_fields():
    return itk_retina.align([each.pixels for each in fields()])


@cache
def stranger(size=384):
    """Turned over about a diagonal, so that no rotation or flip lays it on the photograph."""
    other = np.ascontiguousarray(simulate.photograph()[::-1, ::-1].transpose(1, 0, 2))
    return simulate.simulate_field(other, (0.5, 0.5), size=size, seed=20)


def true_matches(fixed, moving):
    """The pixels of two simulated round fields that show the same retina."""
    points = spread(fixed.pixels.shape[1::-1], 40)
    places = moving.to_photograph.inverse(fixed.to_photograph(points))
    both = np.all(
        [
            np.linalg.norm(at / len(each.pixels) - 0.5, axis=1) < 0.46
            for at, each in ((points, fixed), (places, moving))
        ],
        axis=0,
    )
    return points[both], places[both]
