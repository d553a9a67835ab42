"""A frame as the tracker sees it: band-pass levels, without what is fixed to the camera."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.images.field_of_view import find_field_of_view
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import erode, resize, resize_mask, resizing_matrix
from itk_retina.transforms import Transform
from itk_retina.transforms.lattice import spread

# Frames are shrunk by a whole factor, but no more than this one, until their side is at most that.
MAX_SHRINK, WORKING_PX = 4, 360
# The coarsest level's side is under this.
COARSEST_PX = 96
# The lighting is what two boxes of this width leave. A level's band lies between these two Gaussians.
LIGHTING_PX, SIGMAS_PX = 15, (0.8, 2.5)
# The side of a cell, in a level's pixels.
CELL_PX = 8
# Structure with more than this many times the mean energy, such as a reflection, counts for no more.
LOUD = 4.0
# Under this fraction of the usual light there is a lid, or the blank border of a stabilised video.
UNLIT = 0.15
# A pixel that varies by less than this fraction of what most do belongs to an overlay.
FROZEN = 0.1
# White noise keeps a quarter of its energy from one level to the next, and a retina more than this.
NOISE = 0.4
STRIPS = 8
# Less light than any pixel type means, which keeps a ratio of two within a float.
TINY = 1e-12
# Frames that lie closer together than this many working pixels may be held by a fixed pattern.
STILL_PX = 1.0
MIN_SIDE_PX = 64


@dataclass(frozen=True, eq=False)
class Frame:
    """Attributes:
    size: of the whole frame, as x, y.
    levels: from the finest, each with a mean square of about one.
    light: the brightness of each cell of the finest level.
    shown: where on the finest level it shows retina.
    energies: the mean square of the two finest bands, in each of some strips from the top down.
    spectra: by rotation, what the search has computed of it.
    """

    size: tuple[int, ...]
    levels: tuple[Level, ...]
    light: Array
    shown: Mask
    energies: Array
    spectra: dict[float, tuple[Array, Array]] = field(default_factory=dict, repr=False)

    @property
    def is_noise(self) -> bool:
        return bool(self.energies[1].sum() <= NOISE * self.energies[0].sum())

    @property
    def has_bare_end(self) -> bool:
        """Whether its top or its bottom holds nothing but noise, while the rest has structure."""
        fine, coarse = self.energies
        bare = (coarse <= NOISE * fine) & (coarse < NOISE**2 * np.median(coarse[coarse >= np.median(coarse)]))
        return bool(bare[:2].all() or bare[-2:].all())


@dataclass(frozen=True, eq=False)
class Camera:
    """What all frames have in common. The arrays are on the finest level.

    Attributes:
        size: of a frame, as x, y.
        black: the value of no light.
        lighting: the usual brightness.
        aperture: where retina is shown, which is not under an overlay.
        pattern: the detail that stays put while the retina moves: dust, the sensor's gain, a watermark.
        marks: where that drowns the retina.
    """

    size: tuple[int, ...]
    black: float
    lighting: Array
    aperture: Mask
    pattern: Array | None = None
    marks: Mask | None = None

    @classmethod
    def of(cls, size: tuple[int, ...], samples: list[Level]) -> Self:
        """From the `shrunk` forms of a few frames."""
        values = np.sort([each.pixels for each in samples], axis=0)
        black, quarter = min(float(values[0].min()), 0), len(values) // 4
        usual = values[len(values) // 2] - black
        aperture = find_field_of_view(usual[..., None])
        varying = cv2.blur(values[-1 - quarter] - values[quarter], (2, 2))
        if aperture.any():
            aperture = aperture & (varying >= FROZEN * np.median(varying[aperture]))
        return cls(size, black, _lighting(usual, aperture), aperture)

    def frame(self, whole: Level) -> Frame:
        """From a `shrunk` image."""
        detail, shown, mask = self.detail(whole)
        if self.pattern is not None:
            detail -= scaled_to(self.pattern * mask, detail)
        levels: list[Level] = []
        energies = []
        while len(levels) < 2 or math.sqrt(detail.size) >= COARSEST_PX:
            if levels:
                half = [length // 2 for length in detail.shape[::-1]]
                detail, mask = resize(detail, half), resize(mask.astype(np.float32), half) > 0.3
            to_full = resizing_matrix(detail.shape[::-1], self.size)
            passed = band(detail)
            energies.append([np.vdot(each, each) / each.size for each in np.array_split(passed, STRIPS)])
            levels.append(Level(_evened(passed, mask), mask, to_full))
        return Frame(
            self.size, tuple(levels), cells(whole.pixels) - self.black, shown, np.array(energies[:2])
        )

    def detail(self, whole: Level) -> tuple[Array, Mask, Mask]:
        """Of a `shrunk` image: all but its lighting; where it shows retina; and where that can be matched."""
        pixels = whole.pixels - np.float32(self.black)
        shown = self.aperture & ~self._unlit(pixels)
        mask = erode(shown & whole.mask, 2)
        # Thin marks are only blanked. As holes in the mask they would leave too little between them.
        known = mask if self.marks is None else mask & ~self.marks
        return (pixels - _lighting(pixels, known)) * known, shown, mask

    @cached_property
    def light(self) -> Array:
        """As `Frame.light`, of a usual frame."""
        return cells(self.lighting)

    @cached_property
    def open_cells(self) -> Mask:
        return cells(self.aperture.astype(np.float32)) > 0.9

    def exposure(self, light: Array) -> float:
        """Of a frame's brighter cells, as a multiple of the usual."""
        ratios = np.sort((light / (self.light + TINY))[self.open_cells])
        return float(ratios[len(ratios) * 3 // 4]) if len(ratios) else 0.0

    def moves(self, transform: Transform) -> bool:
        """Whether a map between two frames is clearly not that of a fixed pattern."""
        points = spread(self.size, 4)
        moved = np.median(np.hypot(*(transform(points) - points).T))
        return bool(moved > STILL_PX * self.size[0] / self.aperture.shape[1])

    @cached_property
    def _rim(self) -> Mask:
        return self.aperture & ~erode(self.aperture, 3, border=True)

    def _unlit(self, pixels: Array) -> Mask:
        """Black that reaches in from the rim. A dark lesion or disc lies within the field."""
        dark = cv2.blur(pixels, (3, 3)) <= self.lighting * (UNLIT * self.exposure(cells(pixels)))
        dark &= self.aperture
        if not (dark & self._rim).any():
            return np.zeros_like(dark)
        count, parts = cv2.connectedComponents(dark.view(np.uint8))
        reaching = np.bincount(parts[self._rim & dark], minlength=count) > 3 * CELL_PX
        return ~erode(~reaching[parts], 2)


def shrunk(image: Image, mask: Mask | None = None) -> Level:
    """The grey of a frame on the finest level. `mask` spans it, and is true where pixels count."""
    size = image.geometry.size
    shrink = min(math.ceil(math.sqrt(math.prod(size)) / WORKING_PX), MAX_SHRINK)
    level = Pyramid(image, retinal=False).level(shrink)
    return (
        level
        if mask is None
        else Level(level.pixels, level.mask & resize_mask(mask, level.size), level.to_full)
    )


def scaled_to(model: Array, image: Array) -> Array:
    """At the contrast that it has in an image. Dust follows a frame's exposure, and an overlay does not."""
    return model * np.clip(np.vdot(image, model) / (np.vdot(model, model) + 1e-30), 0.5, 2)


def band(detail: Array) -> Array:
    fine, coarse = (cv2.GaussianBlur(detail, (2 * round(2.5 * s) + 1,) * 2, s) for s in SIGMAS_PX)
    return fine - coarse


def cells(values: Array, tall: int = CELL_PX) -> Array:
    """The means over cells. The last few rows and columns, which fill none, are left out."""
    rows, columns = len(values) // tall, values.shape[1] // CELL_PX
    whole = values[: rows * tall, : columns * CELL_PX]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def _lighting(pixels: Array, mask: Mask) -> Array:
    weights, box = mask.astype(np.float32), (LIGHTING_PX // 2,) * 2
    half = [length // 2 for length in pixels.shape[::-1]]
    total, weight = (cv2.blur(cv2.blur(resize(each, half), box), box) for each in (pixels * weights, weights))
    return resize(total / (weight + 1e-6), pixels.shape[::-1])


def _evened(values: Array, mask: Mask) -> Array:
    values = values * mask
    values /= np.abs(values).max() + 1e-30
    energy = cv2.blur(cells(values * values), (3, 3))
    usual = float(energy.mean()) * mask.size / max(int(np.count_nonzero(mask)), 1) + 1e-12
    values *= resize(1 / np.sqrt(np.maximum(energy / LOUD, usual)), values.shape[::-1])
    return values
