"""A metric at whole-pixel translations of a template over a reference, as the thesis evaluates it (3.5.1)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from itk_retina.arrays import Array, Mask, Points
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import resize, resize_mask, resizing_matrix, sample, sample_mask
from itk_retina.metrics.base import Metric
from itk_retina.metrics.canonical import information, whitener
from itk_retina.metrics.covariance import CovarianceMeasure
from itk_retina.stages.interior import masked_mean
from itk_retina.stages.pair import on_levels
from itk_retina.transforms import Map
from itk_retina.transforms.fit import affine_matrix, turning
from itk_retina.transforms.maps import spread

# The metric with the template moved by x, y pixels; minus infinity where it may not go.
Surface = Callable[[int, int], float]

# The thesis's template width, and the sigma of its background at that width (7.2).
TEMPLATE_PX = 288
BACKGROUND_SIGMA_PX = 5.0
# Information grows by chance as the overlap shrinks, so this share of the template must stay covered.
MIN_COVER = 0.5
# Up to this many variables a pixel, storing them all is quicker than the metric's own sums.
MAX_STORED_VARIABLES = 50
# Beyond this many pixels, a covariance takes every other row and column.
MAX_DENSE_PIXELS = 80**2


@dataclass(frozen=True, eq=False)
class Roles:
    """The image with the smaller field is the template. Maps here run from its pixels to the reference's."""

    template: Pyramid
    reference: Pyramid
    template_is_fixed: bool
    metric: Metric
    illumination: bool

    def shrink(self, factor: int) -> float:
        """Of the template, for the thesis's full resolution divided by `factor`."""
        return float((np.ptp(self.template.bounds, axis=0).max() + 1) / TEMPLATE_PX * factor)


class Slide:
    """One level: the template, and the reference on the template's grid with a margin all round."""

    def __init__(self, roles: Roles, current: Map, factor: int, margin: int) -> None:
        self.roles, self.current, self.factor, self.margin = roles, current, factor, margin
        self.template = roles.template.level(roles.shrink(factor), roles.template.bounds)
        size = np.add(self.template.size, 2 * margin).tolist()
        to_full = self.template.to_full @ scaling_matrix([1, 1], -margin)
        reach = current(Map(to_full)(spread(size, 3)))
        factors = np.linalg.norm((current.matrix @ to_full)[:2, :2], axis=1)
        source = roles.reference.level(factors, (reach.min(0) - 2 * factors, reach.max(0) + 2 * factors))
        self._source = self._corrected(source)
        grid = Level(np.empty(0), np.empty(0, bool), to_full)
        self._coordinates = on_levels(current, grid, source).on_grid(size, step=16)
        self._canvas = sample(self._source.pixels, self._coordinates)
        self._canvas_mask = sample_mask(source.mask, self._coordinates)
        metric = roles.metric
        self._variables = None
        if isinstance(metric, CovarianceMeasure):
            names, radius = metric.layout()
            if (len(names) + 1) * (2 * radius + 1) ** 2 <= MAX_STORED_VARIABLES:
                self._variables = _Variables(metric, self._canvas, self._canvas_mask)

    @property
    def middle(self) -> Points:
        return (np.array(self.template.size) - 1) / 2

    def moved(self, degrees: float, shift: Points) -> Map:
        """The map with the template turned about its middle and then moved."""
        on_grid = affine_matrix(turning(degrees), self.middle, self.middle + shift)
        return self.current.between(self.template.to_full @ on_grid @ self.template.from_full, np.eye(3))

    def turned(self, angles: list[float]) -> list[Surface]:
        """A surface for each turn of the template, all over the same pixels."""
        # Turning a finer copy blurs every angle alike, so that none is favoured.
        fine = self.roles.template.level(self.roles.shrink(self.factor) / 2, self.roles.template.bounds)
        size = self.template.size
        double = [2 * count for count in size]
        images, mask = [], self.template.mask
        for degrees in angles:
            back = affine_matrix(turning(-degrees), self.middle, self.middle)
            matrix = fine.from_full @ self.template.to_full @ back @ resizing_matrix(double, size)
            coordinates = Map(matrix).on_grid(double)
            images.append(resize(sample(fine.pixels, coordinates), size))
            mask = mask & resize_mask(sample_mask(fine.mask, coordinates), size)
        return [self.within(replace(self.template, pixels=image, mask=mask), 1)[0] for image in images]

    def within(self, template: Level, count: int) -> list[Surface]:
        """A surface for each of `count` by `count` windows of a template, row by row."""
        template = self._corrected(template)
        height, width = template.mask.shape
        rows, columns = (np.linspace(0, length, count + 1).astype(int) for length in (height, width))
        boxes = [
            np.s_[rows[i] : rows[i + 1], columns[j] : columns[j + 1]] for i, j in np.ndindex(count, count)
        ]
        if self._variables is None:
            surfaces = [self._by_metric(template, box) for box in boxes]
        else:
            own = _Variables(self._variables.metric, template.pixels, template.mask)
            surfaces = [self._variables.against(own, box, self.margin) for box in boxes]
        return [self._bounded(surface) for surface in surfaces]

    def _bounded(self, surface: Surface) -> Surface:
        return cache(lambda x, y: surface(x, y) if max(abs(x), abs(y)) <= self.margin else -np.inf)

    def _by_metric(self, template: Level, box: tuple[slice, slice]) -> Surface:
        metric, pixels, own = self.roles.metric, template.pixels[box], template.mask[box]
        bound = metric.bind(pixels)

        def value(x: int, y: int) -> float:
            crop = tuple(
                slice(part.start + self.margin + by, part.stop + self.margin + by)
                for part, by in zip(box, (y, x), strict=True)
            )
            mask = own & self._canvas_mask[crop]
            if np.count_nonzero(mask) <= MIN_COVER * np.count_nonzero(own):
                return -np.inf
            if metric.needs_points:
                return bound.value_at(
                    self._source.pixels, np.moveaxis(self._coordinates[:, *crop], 0, -1), mask
                )
            if self.roles.template_is_fixed:
                return bound.value(self._canvas[crop], mask)
            return metric(self._canvas[crop], pixels, mask)

        return value

    def _corrected(self, level: Level) -> Level:
        if not self.roles.illumination:
            return level
        return replace(level, pixels=corrected(level.pixels, level.mask, BACKGROUND_SIGMA_PX / self.factor))


def corrected(pixels: Array, mask: Mask, sigma_px: float) -> Array:
    """Illumination correction (7.2): max(b) / b * (x - b) + k, for a Gaussian background b and the mean k."""
    if not mask.any():
        return pixels
    pixels = pixels - min(pixels[mask].min(), 0)
    background = masked_mean(pixels, mask, sigma_px)
    brightest = float(background[mask].max()) or 1.0
    gain = brightest / np.maximum(background, 0.01 * brightest)
    return np.where(mask, gain * (pixels - background), 0) + pixels[mask].mean()


class _Variables:
    """Every pixel's vector for a covariance measure, made once for all translations.

    The measure is blind to a linear mix of them, and uncorrelated ones lose nothing in single precision.
    """

    def __init__(self, metric: CovarianceMeasure, pixels: Array, mask: Mask) -> None:
        self.metric, self.valid = metric, metric.valid_windows(mask)
        self.vectors = np.zeros((self.valid.size, 0), np.float32)
        if self.valid.any():
            windows = metric.neighbourhoods(metric.stack(pixels, None if mask.all() else mask).channels, mask)
            mean, covariance = windows.moments()
            images = windows.mixed(whitener(covariance), mean)
            self.vectors = np.ascontiguousarray(images.reshape(-1, self.valid.size).T, np.float32)

    def against(self, template: "_Variables", box: tuple[slice, slice], margin: int) -> Surface:
        """The surface of the template's part in `box` over these variables."""
        valid = template.valid[box]
        step = 2 if valid.size > MAX_DENSE_PIXELS else 1
        ys, xs = np.nonzero(valid[::step, ::step])
        ys, xs = step * ys + box[0].start, step * xs + box[1].start
        own = template.vectors.take(ys * template.valid.shape[1] + xs, axis=0)
        places = (ys + margin) * self.valid.shape[1] + xs + margin
        n, size = own.shape[1], own.shape[1] + self.vectors.shape[1]
        ones = np.ones(len(own), np.float32)
        whole = own.T @ own, ones @ own

        def value(x: int, y: int) -> float:
            here = places + (y * self.valid.shape[1] + x)
            inside = self.valid.take(here)
            count = np.count_nonzero(inside)
            if count <= max(MIN_COVER * len(own), 2 * size) or n in (0, size):
                return -np.inf
            # The vectors are zero where they do not count, so only the template's own sums need mending.
            other, lost = self.vectors.take(here, axis=0), own[~inside]
            cross = own.T @ other
            products = np.empty((size, size))
            products[:n, :n], products[n:, n:] = whole[0] - lost.T @ lost, other.T @ other
            products[:n, n:], products[n:, :n] = cross, cross.T
            mean = np.concatenate([whole[1] - lost.sum(axis=0), ones @ other], dtype=np.float64) / count
            return information(products / count - np.outer(mean, mean), n)

        return value
