"""The fixed pattern of a camera, which would hold every frame at zero motion."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import cv2
import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import resize
from itk_retina.tracking.average import coordinates_of
from itk_retina.tracking.frame import Camera, band, cells, scaled_to
from itk_retina.transforms import Transform
from itk_retina.transforms.lattice import bounds, whole_box

# The pattern is taken where it has this many times the energy that the samples' noise would give it.
CLEAR = 2.0
# It is a mark where it has this many times the contrast of the retina, and of the pattern elsewhere.
DROWNING = 3.0
ALTERNATIONS = 3
# Two frames less their mean are each other's negatives.
MIN_SAMPLES = 3
# A pattern with less than this fraction of the frames' energy holds nothing back.
FAINT = 0.02


def with_common_pattern(camera: Camera, samples: Mapping[int, Level]) -> Camera | None:
    """All that the samples share beyond chance, if anything. A retina at rest is part of it."""
    common, details = _common(camera, samples)
    if np.mean(band(common) ** 2) <= min(CLEAR / len(details), 0.75) * _energy(details):
        return None
    usual = max(np.std(details - common), 2 * np.median(np.abs(common[::2, ::2])))
    camera = replace(camera, marks=np.abs(common) > DROWNING * usual)
    return replace(camera, pattern=_common(camera, samples)[0]) if len(samples) >= MIN_SAMPLES else camera


def with_fitted_pattern(
    camera: Camera, samples: Mapping[int, Level], maps: Mapping[int, Transform]
) -> tuple[Camera, float]:
    """The samples as one moving retina plus a pattern, by alternating least squares; and the energy left."""
    if len(maps) < MIN_SAMPLES:
        return camera, np.inf
    level = samples[min(maps)]
    small = [each.between(level.to_full, level.from_full) for each in maps.values()]
    low, high = bounds(np.vstack([each(whole_box(level.size)) for each in small]))
    small = [each.between(np.eye(3), scaling_matrix((1, 1), -low.round())) for each in small]
    there = [coordinates_of(each, level.size, (32, 4)) for each in small]
    back = [coordinates_of(each.inverse, np.ceil(high - low).astype(int).tolist(), (64, 6)) for each in small]
    seen = [camera.detail(samples[index]) for index in maps]
    details, masks = np.array([each[0] for each in seen]), np.array([each[2] for each in seen], np.float32)
    views, frames = _moved(masks, back).sum(axis=0) + 0.01, masks.sum(axis=0) + 0.01
    pattern = np.zeros_like(frames) if camera.pattern is None else camera.pattern
    for _ in range(ALTERNATIONS):
        own = details - _matched(pattern * masks, details)
        retina = _moved(own, back).sum(axis=0) / views
        rests = details - _matched(_moved([retina] * len(maps), there) * masks, own)
        pattern = rests.sum(axis=0) / frames
    noise = np.sum([band(each) ** 2 for each in rests - _matched(pattern * masks, rests)], axis=0)
    found, chance = (
        cv2.blur(cells(each), (3, 3)) for each in (band(pattern) ** 2, noise / np.maximum(frames, 1) ** 2)
    )
    pattern = pattern * resize(np.clip(CLEAR * (1 - CLEAR * chance / (found + 1e-30)), 0, 1), level.size)
    faint = np.mean(band(pattern) ** 2) <= FAINT * _energy(details)
    left = float(noise.sum() / masks.sum()) * len(maps) / (len(maps) - 1)
    return replace(camera, pattern=None if faint else pattern), left


def _common(camera: Camera, samples: Mapping[int, Level]) -> tuple[Array, Array]:
    """The interquartile mean of the samples' details, and those."""
    details = np.array([camera.detail(each)[0] for each in samples.values()])
    quarter = len(details) // 4
    return np.sort(details, axis=0)[quarter : len(details) - quarter].mean(axis=0), details


def _energy(details: Array) -> float:
    return float(np.median([np.mean(band(each) ** 2) for each in details]))


def _moved(images: Iterable[Array], places: list[Array]) -> Array:
    """By cubic interpolation, since what a linear one blurs away would pass for a pattern."""
    return np.array([cv2.remap(each, *at, cv2.INTER_CUBIC) for each, at in zip(images, places, strict=True)])


def _matched(models: Array, images: Array) -> Array:
    return np.array([scaled_to(model, image) for model, image in zip(models, images, strict=True)])
