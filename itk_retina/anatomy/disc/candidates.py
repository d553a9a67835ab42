"""Places and sizes at which a disc might lie: round, brighter than its surround, with vessels leaving it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.anatomy.disc.photograph import Patch, Photograph, blur
from itk_retina.features.vessels import gradient
from itk_retina.images.geometry import apply_matrix

# The disc's radius over the field of view's width: from a small disc in a 60 degree view to a crop around the
# disc.
RADII = 0.05 * 1.3 ** np.arange(9)
# At this radius the large vessels are two pixels wide.
SEARCH_RADIUS_PX = 11
# Vessels run straight outwards for about this many radii, before the arcades bend round the macula.
SPOKE_REACH = 3.0
# Lets a round place stand without converging vessels, as the temporal half of a disc at the edge must.
FEW_VESSELS = 0.3
PEAKS_PER_SIZE = 3


@dataclass(frozen=True, eq=False)
class Candidate:
    """`centre` and `radius` are in the photograph's pixels."""

    centre: Points
    radius: float
    score: float


def find_candidates(photograph: Photograph, count: int) -> list[Candidate]:
    """At most `count`, the likeliest first, and no two alike."""
    found = [candidate for radius in RADII * photograph.extent for candidate in _peaks(photograph, radius)]
    kept: list[Candidate] = []
    for candidate in sorted(found, key=lambda each: -each.score):
        if not any(_alike(candidate, other) for other in kept):
            kept.append(candidate)
    return kept[:count]


def _alike(a: Candidate, b: Candidate) -> bool:
    small, large = sorted((a.radius, b.radius))
    return bool(large < 1.5 * small and np.hypot(*(a.centre - b.centre)) < 0.7 * large)


def _peaks(photograph: Photograph, radius: float) -> list[Candidate]:
    patch = photograph.patch(radius, SEARCH_RADIUS_PX)
    if not patch.mask.any():
        return []
    score = (
        np.maximum(roundness(patch), 0) ** 2 * np.maximum(_convergence(patch) + FEW_VESSELS, 0) * patch.mask
    )
    window = np.ones((SEARCH_RADIUS_PX,) * 2, np.uint8)
    y, x = ((score == cv2.dilate(score, window)) & (score > 0)).nonzero()
    best = np.argsort(-score[y, x])[:PEAKS_PER_SIZE]
    centres = apply_matrix(patch.to_full, np.column_stack([x, y])[best])
    return [Candidate(centre, radius, float(s)) for centre, s in zip(centres, score[y, x][best], strict=True)]


@cache
def _polar(reach: float) -> tuple[Array, Array]:
    """A kernel's distances from its middle, in disc radii, and its directions as unit complex numbers."""
    steps = np.arange(-int(reach * SEARCH_RADIUS_PX), int(reach * SEARCH_RADIUS_PX) + 1) / SEARCH_RADIUS_PX
    offsets = (steps + 1j * steps[:, None]).astype(np.complex64)
    return np.abs(offsets), offsets / np.maximum(np.abs(offsets), 1e-6)


def _gathered(values: Sequence[Array], weights: Sequence[Array]) -> Array:
    """The sum of each image's correlation with its kernel. `cv2.filter2D` would take double precision."""
    (height, width), half = values[0].shape, len(weights[0]) // 2
    shape = [cv2.getOptimalDFTSize(max(count, half + 1) + half) for count in (height, width)]

    def spectrum(image: Array, first: int) -> Array:
        padded = np.zeros(shape, np.float32)
        padded[first : first + len(image), first : first + image.shape[1]] = image
        return cv2.dft(padded, padded)

    total = sum(
        cv2.mulSpectrums(spectrum(image, half), spectrum(kernel, 0), 0, conjB=True)
        for image, kernel in zip(values, weights, strict=True)
    )
    return cv2.idft(total, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[:height, :width]


def roundness(patch: Patch) -> Array:
    """How the brightness falls outwards all round a circle. Slopes are capped, so glare is not round."""
    x, y = gradient(blur(patch.brightness, 1.0))
    slope = np.sqrt(x * x + y * y)
    gain = patch.mask / (slope + 3 * np.median(slope[patch.mask]) + np.float32(1e-4))
    distance, direction = _polar(1.5)
    ring = np.exp(-0.5 * ((distance - 1) / 0.17) ** 2)
    ring /= ring.sum()
    inwards = _gathered([x * gain, y * gain], [ring * direction.real, ring * direction.imag])
    # Half a circle counts for less than a whole one, but for more than half.
    return -inwards / np.sqrt(np.maximum(_gathered([patch.mask], [ring]), 0.5))


def _convergence(patch: Patch) -> Array:
    """By how much the vessels around a pixel run towards it more than across."""
    lines = patch.vessels / (np.abs(patch.vessels)[patch.mask].mean() + np.float32(1e-9))
    distance, direction = _polar(SPOKE_REACH)
    weights = ((distance > 0.6) & (distance < SPOKE_REACH)) / np.maximum(distance, 1)
    spokes = weights / weights.sum() * direction**2
    return _gathered([lines.real, lines.imag], [spokes.real, spokes.imag])
