"""A part of an image as polygons, which stay small in memory and in a file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from itk_retina._util.types import Mask, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.resample import resize_mask, resizing_matrix
from itk_retina.transforms import Transform
from itk_retina.transforms.lattice import bounds, over_box

# The longer side of the mask that is traced, and how closely in its pixels.
TRACED_PX, TOLERANCE_PX = 512, 0.4
# OpenCV draws at whole numbers, with this many bits after the point.
_BITS = 4


@dataclass(frozen=True, eq=False)
class Outline:
    """A part of an image.

    Attributes:
        size: of the image, as x, y.
        rings: closed polygons of its pixels. A point is inside if an odd number of them surround it.
    """

    size: tuple[int, ...]
    rings: tuple[Points, ...] = ()

    @classmethod
    def of(cls, mask: Mask, size: tuple[int, ...]) -> Self:
        """From a mask that spans the image, at any resolution."""
        traced = _traced_size(size)
        rings, _ = cv2.findContours(
            resize_mask(mask, traced).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        rings = [cv2.approxPolyDP(ring, TOLERANCE_PX, closed=True)[:, 0] for ring in rings]
        to_full = resizing_matrix(traced, size)
        return cls(size, tuple(apply_matrix(to_full, ring).round(2) for ring in rings if len(ring) > 2))

    def mask(self, size: tuple[int, ...] | None = None) -> Mask:
        """On a grid of this size that spans the image; by default, the one that it was traced on."""
        size = size or _traced_size(self.size)
        rings = (apply_matrix(resizing_matrix(self.size, size), ring) * 2**_BITS for ring in self.rings)
        drawn = np.zeros(size[::-1], np.uint8)
        cv2.fillPoly(drawn, [ring.round().astype(np.int32) for ring in rings], 1, shift=_BITS)
        return drawn.view(np.bool_)

    @cached_property
    def hull(self) -> Points:
        """Its convex hull, or if it is empty the frame's, in short sides that can follow a map."""
        frame = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * self.size - 0.5
        corners = convex_hull(np.vstack(self.rings or [frame]))
        longest, sides = np.ptp(corners, axis=0).max() / 8, np.roll(corners, -1, axis=0) - corners
        counts = np.ceil(np.linalg.norm(sides, axis=1) / longest).astype(int)
        return np.vstack(
            [
                np.linspace(a, a + side, n, endpoint=False)
                for a, side, n in zip(corners, sides, counts, strict=True)
            ]
        )

    @property
    def box(self) -> Points:
        return bounds(self.hull)

    def footprint(self, transform: Transform) -> Points:
        """The convex hull of where a map takes it."""
        return convex_hull(transform.or_affine(self.hull))


def convex_hull(points: Points) -> Points:
    return cv2.convexHull(points.astype(np.float32))[:, 0].astype(np.float64)


def area(polygon: Points) -> float:
    return cv2.contourArea(polygon.astype(np.float32)) if len(polygon) > 2 else 0.0


def intersection(first: Points, second: Points) -> Points:
    """Of two convex polygons."""
    if (
        min(len(first), len(second)) < 3
        or (first.min(0) > second.max(0)).any()
        or (second.min(0) > first.max(0)).any()
    ):
        return np.empty((0, 2))
    for start, side in zip(
        second, np.roll(second, -1, axis=0) - second, strict=True
    ):  # Sutherland and Hodgman
        depths = (first - start) @ [-side[1], side[0]]
        if (depths >= 0).all():
            continue
        later, ahead = np.roll(depths, -1), np.roll(first, -1, axis=0)
        crosses = depths * later < 0
        cuts = first + (ahead - first) * (depths / np.where(crosses, depths - later, 1))[:, None]
        first = np.stack([first, cuts], axis=1)[np.column_stack([depths >= 0, crosses])]
    return first


def within(polygon: Points, points: Points) -> Mask:
    """Which points lie in a convex polygon."""
    sides = np.roll(polygon, -1, axis=0) - polygon
    normals = sides[:, ::-1] * [-1, 1]
    return np.asarray(
        (points @ normals.T >= (polygon * normals).sum(axis=1)).all(axis=1) & (len(polygon) > 2)
    )


def spread_over(polygon: Points, count: int) -> Points:
    """The points in a convex polygon, of a lattice with `count` a side."""
    low, high = bounds(polygon)
    points = over_box(low, high, count)
    return points[within(polygon, points)]


def _traced_size(size: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(max(round(length * min(TRACED_PX / max(size), 1)), 1) for length in size)
