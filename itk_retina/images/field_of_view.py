"""The field of view of a retinal image: all but its flat surround and whatever is written on that."""

from functools import reduce

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.images.resample import erode, sample, sample_mask

# As fractions of the image's range: the most that a surround varies from pixel to pixel, compression noise
# included, and how far it may drift from its level, as a scanned slide's does. The least that works is taken.
RIPPLE = 0.02
DRIFTS = (0.02, 0.04, 0.08, 0.16)
# The fractions of its edge along which a surround must end in a step: to be taken at once, and at all.
CLEAR_EDGE, FAIR_EDGE = 0.95, 0.7
# A surround's interquartile range is under this fraction of that step.
EVENNESS = 0.15
# A flat level is a surround only if it takes this fraction of the rim.
MIN_RIM_FRACTION = 0.1
# A frame, such as a white page around a black square around the retina, is peeled a layer at a time.
MAX_LAYERS = 3
# What is narrower than this fraction of the image, such as lettering, is not in view.
NARROW = 0.04
# A smaller remainder than this fraction means that the flat level was the image's own background.
MIN_FOV_FRACTION = 0.08

_SQUARE = np.ones((3, 3), np.uint8)


def find_field_of_view(thumbnail: Array) -> Mask:
    """Find the field of view in a float image of a few hundred pixels, with a last axis for its colours."""
    fov = np.ones(thumbnail.shape[:2], np.uint8)
    values = np.sort(thumbnail[::3, ::3], axis=None)
    low, high = values[[len(values) // 200, -1 - len(values) // 200]]
    if min(fov.shape) < 16 or low == high:
        return fov.view(np.bool_)
    scaled = (thumbnail - low) / (high - low)
    ripple = _largest(cv2.morphologyEx(scaled, cv2.MORPH_GRADIENT, _SQUARE))
    for _ in range(MAX_LAYERS):
        inner = _peeled(scaled, ripple, fov)
        if inner is None:
            break
        fov = inner
    # The aperture's edge is blurred, and often has a bright or dark fringe.
    return erode(fov.view(np.bool_), 2, border=not fov.all())


def _peeled(image: Array, ripple: Array, fov: Array) -> Array | None:
    """The field of view without the flat level that lines its rim, or None if there is no such level."""
    rim = np.flatnonzero(fov > _eroded(fov, 4))
    flat = image.reshape(fov.size, -1)[rim[ripple.flat[rim] <= RIPPLE]]
    if len(flat) < MIN_RIM_FRACTION * len(rim):
        return None
    some = flat[:: len(flat) // 64 + 1]
    votes = (np.abs(some[:, None] - some).max(axis=2) <= RIPPLE / 2).sum(axis=1)
    distance = _largest(cv2.absdiff(image, tuple(map(float, some[votes.argmax()]))))
    best, best_fraction = None, FAIR_EDGE
    for drift in DRIFTS:
        inner = _convex_rest(fov & (distance > drift)) & fov
        if inner.mean() < MIN_FOV_FRACTION:
            break
        steps = _steps(distance, inner, fov)
        # A true surround ends in a step; flat retina, such as a dark periphery, fades into the rest.
        fraction = (
            np.mean(steps > RIPPLE / 2 + drift / 2) if len(steps) > MIN_RIM_FRACTION * len(rim) / 4 else 0
        )
        if fraction > best_fraction and _is_even(distance[fov > inner], float(np.median(steps))):
            best, best_fraction = inner, float(fraction)
        if best_fraction > CLEAR_EDGE:
            break
    if best is None:
        return None
    # Compression and glare spread the edge outwards, so it is put where the step is well under way.
    halo = (distance < cv2.dilate(distance, _SQUARE, iterations=5) / 3) & (best > _eroded(best, 5))
    return _without_bays(best & ~halo, distance <= RIPPLE / 3)


def _is_even(surround: Array, step: float) -> bool:
    """Retina around a bright disc also ends in a step, but varies far more than a surround does."""
    return bool(np.ptp(np.percentile(surround[::4], [25, 75])) < EVENNESS * step)


def _steps(image: Array, inner: Array, fov: Array) -> Array:
    """The rise across the edge of `inner` less the slope beyond it, where that is not `fov`'s edge too."""
    outline = cv2.findContours(inner, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]
    outwards = outline - outline.mean(axis=0)
    outwards *= 3 / np.maximum(np.linalg.norm(outwards, axis=1, keepdims=True), 1)
    places = [(outline + way * outwards).T[:, None].astype(np.float32) for way in (-1, 1, 3)]
    within, beyond, further = (sample(image, place) for place in places)
    return (within - beyond - np.abs(beyond - further))[sample_mask(fov.view(np.bool_), places[1])]


def _convex_rest(rest: Array) -> Array:
    """The hull of the largest part. Apertures are convex, so it restores retina as dark as the surround."""
    rest = (cv2.blur(rest * np.uint8(255), (3, 3)) > 100).view(np.uint8)
    radius = int(NARROW * min(rest.shape) / 2) + 1
    rest = cv2.dilate(_eroded(rest, radius), _SQUARE, iterations=radius)
    outlines, _ = cv2.findContours(rest, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = np.zeros_like(rest)
    if outlines:
        cv2.fillConvexPoly(hull, cv2.convexHull(max(outlines, key=cv2.contourArea)), 1)
    return hull


def _without_bays(hull: Array, surround: Mask) -> Array:
    """Take out what the hull spans beside an orientation notch: the surround's very level, joined to it."""
    _, parts = cv2.connectedComponents((surround | (hull == 0)).view(np.uint8))
    kept = hull & (parts != parts.flat[hull.argmin()])
    return kept if kept.sum() > 0.8 * hull.sum() else hull


def _eroded(mask: Array, radius: int) -> Array:
    return erode(mask.view(np.bool_), radius, border=True).view(np.uint8)


def _largest(colours: Array) -> Array:
    return reduce(cv2.max, cv2.split(colours))
