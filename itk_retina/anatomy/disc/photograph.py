"""A photograph as the disc finder sees it: scaled to a supposed disc, with its vessels taken apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.features.vessels import gradient
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import erode

# The largest vessels are about 0.15 mm wide and run in pairs, on a disc with a radius of 0.9 mm.
VESSEL_PAIR = 0.4
# The Gaussian, in disc radii, that best tells which way such a vessel runs.
VESSEL_SIGMA = 0.07
# Added before taking logarithms, as a fraction of the field of view's bright end, so that noise in shadows
# stays small.
DARK_FLOOR = 0.08
# Colour channels that differ by less than this fraction of their brightness are one grey channel.
TINT = 0.03


class Photograph:
    """The green channel, which shows vessels best, and the red one, which shows the disc's margin best."""

    def __init__(self, image: Image) -> None:
        if image.channels > 4:  # no colours, so it counts by its first channel, as the report shows it
            image = Image(image.pixels[..., 0], image.geometry)
        self.green = Pyramid(image)
        self.channels = [self.green]
        if is_colour(image):
            self.channels.append(Pyramid(Image(image.pixels[..., 0], image.geometry), self.green.mask))
        spacing = np.array(image.geometry.spacing)
        # Pixels along x and y in one unit of length; a square pixel is a unit wide.
        self.stretch = np.sqrt(spacing.prod()) / spacing
        # The field of view's width. A sliver of one must not be enlarged without limit.
        self.extent = max(self.green.extent, max(image.geometry.size) / 5)
        self._ranges = [_range(channel.level(self.extent / 64)) for channel in self.channels]

    def patch(
        self, radius: float, radius_px: float, centre: Points | None = None, reach: float = 0
    ) -> "Patch":
        """Scaled so that `radius` becomes `radius_px`: all of it, or `reach` radii around `centre`."""
        half = reach * radius * self.stretch
        box = self.green.bounds if centre is None else (centre - half, centre + half)
        levels = [channel.level(radius / radius_px * self.stretch, box) for channel in self.channels]
        logs = [
            cv2.log(np.maximum(level.pixels - black, 0) / span + np.float32(DARK_FLOOR))
            for level, (black, span) in zip(levels, self._ranges, strict=True)
        ]
        return Patch.of(logs, levels[0].mask, levels[0].to_full, radius_px)


@dataclass(frozen=True, eq=False)
class Patch:
    """The logarithms of green and, if there is one, of red. A disc would have a radius of `radius_px`."""

    logs: list[Array]
    mask: Mask
    to_full: Array
    radius_px: float

    @classmethod
    def of(cls, logs: list[Array], mask: Mask, to_full: Array, radius_px: float) -> Self:
        """Continue the field of view outwards, so that no filter meets the aperture's edge."""
        if mask.any() and not mask.all():
            _, nearest = cv2.distanceTransformWithLabels(
                (~mask).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
            )
            places = np.flatnonzero(mask).take(nearest - 1)
            logs = [log.take(places) for log in logs]
        return cls(logs, erode(mask, 1, border=True), to_full, radius_px)

    def from_full(self, points: Points) -> Points:
        return apply_matrix(np.linalg.inv(self.to_full), points)

    @cached_property
    def cleared(self) -> list[Array]:
        """Each channel with its vessels filled in."""
        width = int(VESSEL_PAIR * self.radius_px) | 1
        return [closing(blur(log, 0.7), width) for log in self.logs]

    @cached_property
    def smooth(self) -> list[Array]:
        """The cleared channels, as edges are sought in them."""
        return [blur(channel, 0.025 * self.radius_px) for channel in self.cleared]

    @cached_property
    def brightness(self) -> Array:
        """The mean of the channels, without vessels."""
        return sum(self.cleared[1:], self.cleared[0]) / len(self.cleared)

    @cached_property
    def depth(self) -> Array:
        """How much darker a vessel is than its bed."""
        return (self.cleared[0] - blur(self.logs[0], 0.7)) * self.mask

    @cached_property
    def vessels(self) -> Array:
        """Complex: the size says how much like a dark line a pixel is, the angle is twice the line's."""
        sigma = VESSEL_SIGMA * self.radius_px
        x, y = gradient(blur(self.logs[0], sigma))
        (xx, xy), (_, yy) = gradient(x), gradient(y)
        lines = (yy - xx) - 2j * xy
        size = np.abs(lines) + np.float32(1e-9)
        # A line's curvature tells its depth. The foot of a step curves too, but has no depth.
        strength = np.minimum(np.clip(xx + yy, 0, size) * 4 * sigma**2, self.depth)
        return lines * (strength / size)


def is_colour(image: Image) -> bool:
    if image.channels not in (3, 4):
        return False
    step = max(image.geometry.size) // 64 + 1
    some = np.nan_to_num(image.pixels[::step, ::step, :3].astype(np.float64), posinf=0, neginf=0)
    # A red-free photograph may be stored in the green channel alone.
    red, green = np.abs(some[..., :2]).mean(axis=(0, 1))
    return bool(np.ptp(some, axis=-1).mean() > TINT * green and red > green / 2)


def blur(pixels: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(pixels, (0, 0), sigma_px)


def closing(pixels: Array, width_px: int) -> Array:
    """The morphological closing by a circle of an odd width."""
    reaches = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width_px, width_px)).sum(axis=1) // 2
    return -_dilated(-_dilated(pixels, reaches.tolist()), reaches.tolist())


def _dilated(pixels: Array, reaches: list[int]) -> Array:
    """By a shape whose rows reach this far each way. Each row's maxima grow from those of a shorter one."""
    (height, width), half = pixels.shape, len(reaches) // 2
    padded = cv2.copyMakeBorder(pixels, half, half, half, half, cv2.BORDER_REPLICATE)
    # Flat, so that every pass runs over contiguous memory.
    stride, flat = padded.shape[1], padded.ravel()
    run, result = flat.copy(), np.full(height * stride, -np.inf, pixels.dtype)
    for reach in range(half + 1):
        if reach:
            np.maximum(run[reach:], flat[:-reach], out=run[reach:])
            np.maximum(run[:-reach], flat[reach:], out=run[:-reach])
        for row in (row for row, each in enumerate(reaches) if each == reach):
            np.maximum(result, run[row * stride : (row + height) * stride], out=result)
    return result.reshape(height, stride)[:, half : half + width]


def _range(level: Level) -> tuple[float, float]:
    """The level of no light, and how far above it the field of view's bright end lies."""
    values = level.pixels[level.mask] if level.mask.any() else level.pixels
    black = min(float(values.min()), 0.0)
    return black, float(np.percentile(values, 99)) - black or 1.0
