"""Quick stand-ins for 2D transforms, which take every pixel of an image through them by look-up."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.transforms.lattice import over_box

# From a float32 row of x over a row of y, for at most `CHUNK` points, to the same for where they go.
Table = Callable[[Array], Array]
# OpenCV takes under 2**15 points in a row, and this many stay in the cache.
CHUNK = 2**14
# Nodes a side. Only a failed map, which may throw a box anywhere, asks for more.
MAX_NODES = 400


def matrix_table(matrix: Array) -> Table:
    linear, offset = np.hsplit(matrix[:-1].astype(np.float32), [-1])
    return lambda points: linear @ points + offset


def smooth_table(transform: Callable[[Points], Points], affine: Array, box: Points, step: float) -> Table:
    """`affine` plus the rest of a transform, which is interpolated linearly from a lattice over a box."""
    low, high = box[0] - step, box[1] + step
    counts = np.minimum(np.ceil((high - low) / step), MAX_NODES).astype(int) + 1
    nodes = over_box(low, high, counts)
    rest = (transform(nodes) - apply_matrix(affine, nodes)).T.reshape(2, *counts[::-1])
    planes, straight = np.ascontiguousarray(rest, np.float32), matrix_table(affine)
    first, density = np.array([low, (counts - 1) / (high - low)], np.float32)[..., None]

    def looked_up(points: Array) -> Array:
        x, y = ((points - first) * density)[:, None]
        mapped = straight(points)
        for row, plane in zip(mapped, planes, strict=True):
            row += cv2.remap(plane, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
        return mapped

    return looked_up


def over_pixels(table: Table, low: Points, size: Sequence[int] | Array) -> Array:
    """Where the pixels of a grid from `low` go: one float32 image for each of x and y."""
    points = np.indices(tuple(size)[::-1], np.float32)[::-1].reshape(2, -1)
    points += low[:, None].astype(np.float32)
    for first in range(0, points.shape[1], CHUNK):
        points[:, first : first + CHUNK] = table(points[:, first : first + CHUNK])
    return points.reshape(2, *size[::-1])
