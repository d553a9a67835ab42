"""The disc's margin: the best oval through the edges left without vessels, then the best path near it."""

from collections.abc import Callable
from functools import cache
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina._util.types import Array, Points
from itk_retina.anatomy.disc.measure import area_and_centre, radii_along
from itk_retina.anatomy.disc.photograph import Patch
from itk_retina.images.resample import sample, sample_mask

ANGLES = np.arange(72) * 2 * np.pi / 72
RAYS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
# Rays are sampled at even steps in the logarithm of the radius, so that a shape is the same at any size.
STEP = 0.02
# The oval's size is sought this many steps each way, a factor of 1.5.
SIZE_STEPS = 20
# Red's weight in the edges: the cup and atrophy are pale, and stand out less in red than the rim does.
RED_FRACTION = 0.75
# An oval pays for the square of its departure from the usual disc, which is 6% taller than wide.
OVAL_COST = 6.0
TALLER = 0.03
# The path stays within this many steps of the oval, and pays for each step of distance and of change.
PATH_STEPS = 6
STRAY_COST = 0.004
ROUGHNESS_COST = 0.15
# A fall that goes on for this many steps, half a radius, is glare or shadow and no margin.
SLOPE_STEPS = 25
# A margin has no detail finer than this many waves a revolution.
HARMONICS = 6

# What an outline gains, as (rays, steps), within so many steps of these radii from this centre.
Gains = Callable[[Points, Array, int], Array]


def best_oval(gains: Gains, centre: Points, radius: float) -> Points:
    """The oval near this circle that gains most."""
    shapes, costs = _ovals()
    margin = int(np.abs(shapes).max())
    polar = gains(centre, np.full(len(RAYS), radius), SIZE_STEPS + margin)
    runs = sliding_window_view(polar[::2], 2 * SIZE_STEPS + 1, axis=1).copy()
    # Ray by ray, so that the sums stay in the processor's cache.
    totals = np.zeros((len(shapes), runs.shape[2]), runs.dtype)
    for run, steps in zip(runs, shapes.T[::2] + margin, strict=True):
        totals += run.take(steps, axis=0)
    scores = totals / len(runs) - costs[:, None]
    shape, size = np.unravel_index(scores.argmax(), scores.shape)
    return centre + RAYS * radius * np.exp(STEP * _low_pass(shapes[shape] + size - SIZE_STEPS, 2))[:, None]


def best_path(gains: Gains, oval: Points) -> Points:
    """The closed path near an oval that gains most for least bending, by dynamic programming."""
    centre = area_and_centre(oval)[1]
    radii = radii_along(oval, centre, RAYS)
    steps = np.arange(-PATH_STEPS, PATH_STEPS + 1)
    polar = gains(centre, radii, PATH_STEPS) - STRAY_COST * steps**2
    roughness = ROUGHNESS_COST * (steps[:, None] - steps) ** 2
    # Three laps stand in for closing the path: the middle one no longer feels where it began or ends.
    total, choices = np.zeros(len(steps)), []
    for gain in np.tile(polar, (3, 1)):
        options = total - roughness
        choices.append(options.argmax(axis=1))
        total = options.max(axis=1) + gain
    path = [total.argmax()]
    for choice in choices[:0:-1]:
        path.append(choice[path[-1]])
    lap = steps[path[::-1][len(RAYS) : 2 * len(RAYS)]]
    return centre + RAYS * np.exp(_low_pass(np.log(radii) + STEP * lap, HARMONICS))[:, None]


def along_rays(centre: Points, radii: Array, steps: Array) -> Array:
    """The x and the y of `steps` inwards and outwards from `radii`, each as (rays, steps)."""
    distances = radii[:, None] * np.exp(STEP * steps)
    return (centre[:, None, None] + RAYS.T[..., None] * distances).astype(np.float32)


def edges(patch: Patch, centre: Points, radii: Array, reach: int) -> Array:
    """How sharply the brightness falls outwards, from -1 to 1, within `reach` steps of `radii`."""
    half = max(reach, SLOPE_STEPS)
    steps = np.arange(-half, half + 1)
    inner, outer = (along_rays(centre, radii, steps + shift) for shift in (-1, 1))
    seen = sample_mask(patch.mask, inner) & sample_mask(patch.mask, outer)
    falls = [(sample(channel, inner) - sample(channel, outer)) * seen for channel in patch.smooth]
    fall = falls[0] if len(falls) == 1 else (1 - RED_FRACTION) * falls[0] + RED_FRACTION * falls[1]
    fall = (fall - cv2.blur(fall, (SLOPE_STEPS, 1))) * seen
    # Capped, so that a faint margin all round outweighs a glaring one on one side.
    capped = fall / (np.abs(fall) + 2 * cv2.mean(np.abs(fall), seen.view(np.uint8))[0] + 1e-4)
    return capped[:, half - reach : half + reach + 1]


@cache
def _ovals() -> tuple[Array, Array]:
    """Shifted and squashed circles, as whole steps from the unit circle on each ray, and their costs."""
    shifts, squashes = np.linspace(-0.24, 0.24, 9), np.linspace(-0.08, 0.08, 5)
    terms = np.array(list(product(shifts, shifts, squashes - TALLER, squashes)))
    shift = terms[:, :2] @ RAYS.T
    circles = np.log(shift + np.sqrt(1 - (terms[:, :2] ** 2).sum(axis=1, keepdims=True) + shift**2))
    shapes = circles + terms[:, 2:] @ np.array([np.cos(2 * ANGLES), np.sin(2 * ANGLES)])
    return np.round(shapes / STEP).astype(int), OVAL_COST * ((terms[:, 2] + TALLER) ** 2 + terms[:, 3] ** 2)


def _low_pass(values: Array, harmonics: int) -> Array:
    return np.fft.irfft(np.fft.rfft(values)[: harmonics + 1], len(values))
