"""Frames of a simulated video, under known maps."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from itk_retina import simulate
from itk_retina.transforms.fit import rotation_matrix
from itk_retina.transforms.lattice import spread


@cache
def retina():
    return cv2.GaussianBlur(simulate.photograph()[..., 1].astype(np.float32), (0, 0), 0.6)


@dataclass
class Gaze:
    """Maps a frame's pixels to the retina's. `rows` is each row's own displacement."""

    size: int
    shift: np.ndarray
    linear: np.ndarray
    rows: np.ndarray
    seam: float = np.inf

    def __call__(self, points):
        own = np.column_stack([np.interp(points[:, 1], np.arange(self.size), each) for each in self.rows.T])
        return (points - (self.size - 1) / 2) @ self.linear.T + self.shift + own


def gazes(count, size=256, *, shift=0.2, degrees=1.5, zoom=0.01, drift=0.0, saccades=(), seed=0, path=None):
    """`shift` and `path` are fractions of the frame, and `drift` pixels a row. The first is straight."""
    random, found = np.random.default_rng(seed), []
    for index in range(count):
        moves = index > 0
        rows = cv2.GaussianBlur(np.cumsum(random.normal(0, drift, (size, 2)), axis=0), (1, 0), 0, sigmaY=8)
        seam = random.uniform(0.2, 0.8) * size if index in saccades else np.inf
        rows += (np.arange(size) > seam)[:, None] * size * random.uniform(0.03, 0.06) * np.array([1, 0.15])
        turn = rotation_matrix(moves * random.uniform(-degrees, degrees)) * (
            1 + moves * random.uniform(-zoom, zoom)
        )
        at = moves * random.uniform(-shift, shift, 2) + (0 if path is None else path[index])
        found.append(Gaze(size, np.array([620.0, 700]) + size * at, turn, rows, seam))
    return found


def frame(gaze, *, noise=3.0, flicker=0.15, seed=0, scene=None):
    random, size = np.random.default_rng(seed), gaze.size
    at = gaze(np.indices((size, size))[::-1].reshape(2, -1).T.astype(float)).T.reshape(2, size, size)
    view = cv2.remap(retina() if scene is None else scene, *at.astype(np.float32), cv2.INTER_CUBIC)
    lit = 1.3 * view * random.uniform(1 - flicker, 1 + flicker) + random.normal(0, noise, view.shape)
    return np.clip(lit, 0, 255).round().astype(np.uint8)


def frames(truth, **options):
    return [frame(gaze, seed=seed, **options) for seed, gaze in enumerate(truth)]


def misses(to_reference, gaze, reference):
    """How far a map from a frame to the reference is off, over their overlap and away from a saccade."""
    points = spread((gaze.size,) * 2, 24) * 0.94 + 0.03 * gaze.size
    points = points[np.abs(points[:, 1] - gaze.seam) > gaze.size / 40]
    places = to_reference(points)
    inside = (np.abs(places / gaze.size - 0.5) < 0.47).all(axis=1)
    return np.linalg.norm(reference(places[inside]) - gaze(points[inside]), axis=1)


def write_video(path, pixels, codec="FFV1", rate=25):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), rate, pixels[0].shape[1::-1])
    for each in pixels:
        writer.write(each[..., ::-1] if each.ndim == 3 else np.dstack([each] * 3))
    writer.release()
    return path


def worst_miss(eye, truth, statistic=np.mean):
    """Over the placed frames, through the maps that users get."""
    home, frames = eye.reference, (index for index in eye.placed if index < len(truth))
    found = [misses(eye.between(index, home).map, truth[index], truth[home]) for index in frames]
    return max(statistic(each) for each in found if len(each))


def rms(first, second, margin=12):
    """Of their difference, after the gain that fits best."""
    first, second = (each[margin:-margin, margin:-margin].astype(float) for each in (first, second))
    return np.sqrt(np.mean((first * second.mean() / first.mean() - second) ** 2))
