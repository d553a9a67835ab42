"""Any number of different eyes: vessel trees that are drawn at random about one common plan."""

from functools import lru_cache

import cv2
import numpy as np

SIDE = 900


@lru_cache(8)
def vessels_of(eye):
    """From 0 to 1. Every eye has its disc and its arcades in about the same place, as real ones do."""
    random, drawn = np.random.default_rng(eye), np.zeros((SIDE, SIDE), np.uint8)
    waiting = [
        (0.36 * SIDE + 0.5j * SIDE, angle + random.normal(0, 0.2), 6.0)
        for angle in (-2.6, -1.8, -1.0, 1.0, 1.8, 2.6)
    ]
    while waiting:
        at, angle, width = waiting.pop()
        steps = np.exp(1j * (angle + np.cumsum(random.normal(0, 0.2, random.integers(7, 18)))))
        path = at + 8 * np.cumsum([0, *steps])
        points = np.rint(16 * np.column_stack([path.real, path.imag])).astype(np.int32)
        cv2.polylines(drawn, [points], False, int(110 + 24 * width), round(width), cv2.LINE_AA, 4)
        if width > 1.9:
            turn = random.choice([-1, 1]) * random.uniform(0.6, 1.3)
            waiting += [(path[-1], np.angle(steps[-1]), 0.82 * width), (path[-1], angle + turn, 0.55 * width)]
    return cv2.GaussianBlur(drawn.astype(np.float32) / 255, (0, 0), 1.2)


def view_of(eye, view=0, *, size=320, width=0.7, degrees=0.0, bright=False, at=(0.5, 0.5)):
    """A round field, `width` of the tree wide, with a pose and noise of its own; `bright` as an angiogram."""
    random = np.random.default_rng([eye, view])
    centre = (np.array(at) + random.uniform(-0.05, 0.05, 2)) * SIDE
    matrix = cv2.getRotationMatrix2D(centre, degrees + random.uniform(-4, 4), size / (width * SIDE))
    matrix[:, 2] += size / 2 - centre
    vessels = cv2.warpAffine(vessels_of(eye), matrix, (size, size))
    radius = np.hypot(*(np.indices((size, size)) - size / 2)) / (0.49 * size)
    lit = (70 + 130 * vessels if bright else 160 - 60 * vessels) * (1 - 0.3 * radius**2)
    return (np.clip(lit + random.normal(0, 2, lit.shape), 0, 255) * (radius < 1)).astype(np.uint8)
