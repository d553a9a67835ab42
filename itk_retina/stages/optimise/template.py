"""A metric at whole-pixel translations of a template over a reference, as the thesis evaluates it (3.5.1)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.features.filters import masked_mean
from itk_retina.images.geometry import apply_matrix, scaling_matrix
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.images.resample import sample, sample_mask
from itk_retina.metrics.base import Metric
from itk_retina.metrics.covariance.measures import CovarianceMeasure
from itk_retina.metrics.covariance.translations import StoredVariables
from itk_retina.stages.overlap import level_around, supersampled
from itk_retina.transforms import Map
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import spread

# The metric with the template moved by x, y pixels; minus infinity where it may not go.
Surface = Callable[[int, int], float]

# The thesis's template width, and the sigma of its background at that width (7.2).
TEMPLATE_PX = 288
BACKGROUND_SIGMA_PX = 5.0
# Information grows by chance as the overlap shrinks, so this fraction of the template must stay covered.
MIN_COVER = 0.5
# Up to this many variables a pixel, storing them all is quicker than the metric's own sums.
MAX_STORED_VARIABLES = 50


class Template(NamedTuple):
    """As the metric sees it."""

    level: Level
    variables: StoredVariables | None


@dataclass(frozen=True, eq=False)
class Roles:
    """The image that shows less is the template. Maps here run from its pixels to the reference's."""

    template: Pyramid
    reference: Pyramid
    template_is_fixed: bool
    metric: Metric
    illumination: bool
    _levels: dict[float, Level] = field(default_factory=dict, repr=False)
    _upright: dict[int, Template] = field(default_factory=dict, repr=False)

    def shrink(self, factor: float) -> float:
        """Of the template, for the thesis's full resolution divided by `factor`."""
        return float((np.ptp(self.template.bounds, axis=0).max() + 1) / TEMPLATE_PX * factor)

    def level(self, factor: float) -> Level:
        """Of the template."""
        if factor not in self._levels:
            self._levels[factor] = self.template.level(self.shrink(factor), self.template.bounds)
        return self._levels[factor]

    def upright(self, factor: int) -> Template:
        """The template, which all slides of one level share."""
        if factor not in self._upright:
            self._upright[factor] = self.prepared(self.level(factor), factor)
        return self._upright[factor]

    def prepared(self, template: Level, factor: int) -> Template:
        level = self.corrected(template, factor)
        return Template(level, self.stored(level.pixels, level.mask))

    def corrected(self, level: Level, factor: int) -> Level:
        if not self.illumination:
            return level
        return replace(level, pixels=corrected(level.pixels, level.mask, BACKGROUND_SIGMA_PX / factor))

    def stored(self, pixels: Array, mask: Mask) -> StoredVariables | None:
        """None for a metric that has no such variables, or too many."""
        if not isinstance(self.metric, CovarianceMeasure):
            return None
        names, radius = self.metric.layout()
        few = (len(names) + 1) * (2 * radius + 1) ** 2 <= MAX_STORED_VARIABLES
        return StoredVariables(self.metric, pixels, mask) if few else None


class Slide:
    """One level: the template, and the reference on the template's grid with a margin all round."""

    def __init__(self, roles: Roles, current: Map, factor: int, margin: int) -> None:
        self.roles, self.current, self.factor, self.margin = roles, current, factor, margin
        self.template = roles.level(factor)
        size = np.add(self.template.size, 2 * margin).tolist()
        to_full = self.template.to_full @ scaling_matrix([1, 1], -margin)
        factors = np.linalg.norm((current.affine @ to_full)[:2, :2], axis=1)
        source = level_around(roles.reference, current(apply_matrix(to_full, spread(size, 3))), factors)
        self._source = roles.corrected(source, factor)
        self._coordinates = current.between(to_full, source.from_full).on_grid(size, step=16)
        self._canvas = sample(self._source.pixels, self._coordinates)
        self._canvas_mask = sample_mask(source.mask, self._coordinates)
        self._variables = roles.stored(self._canvas, self._canvas_mask)

    @property
    def middle(self) -> Points:
        return (np.array(self.template.size) - 1) / 2

    def moved(self, degrees: float, shift: Points) -> Map:
        """The map with the template rotated about its middle and then moved."""
        on_grid = affine_matrix(rotation_matrix(degrees), self.middle, self.middle + shift)
        return self.current.between(self.template.to_full @ on_grid @ self.template.from_full, np.eye(3))

    def rotated(self, angles: list[float]) -> list[Surface]:
        """A surface for each rotation of the template, all over the same pixels."""
        fine = self.roles.level(self.factor / 2)
        backs = (affine_matrix(rotation_matrix(-degrees), self.middle, self.middle) for degrees in angles)
        levels = [supersampled(fine, self.template.to_full @ back, self.template.size) for back in backs]
        mask = np.logical_and.reduce([level.mask for level in (self.template, *levels)])
        templates = [self.roles.prepared(replace(each, mask=mask), self.factor) for each in levels]
        return self._surfaces(templates, np.s_[0 : mask.shape[0], 0 : mask.shape[1]])

    def within(self, count: int) -> list[Surface]:
        """A surface for each of `count` by `count` windows of the template, row by row."""
        template = self.roles.upright(self.factor)
        height, width = self.template.mask.shape
        rows, columns = (np.linspace(0, length, count + 1).astype(int) for length in (height, width))
        boxes = [
            np.s_[rows[i] : rows[i + 1], columns[j] : columns[j + 1]] for i, j in np.ndindex(count, count)
        ]
        return [surface for box in boxes for surface in self._surfaces([template], box)]

    def _surfaces(self, templates: list[Template], box: tuple[slice, slice]) -> list[Surface]:
        if self._variables is None:
            surfaces = [self._by_metric(each.level, box) for each in templates]
        else:
            owns = [each.variables for each in templates if each.variables]
            surfaces = self._variables.against(owns, box, self.margin, MIN_COVER)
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


def corrected(pixels: Array, mask: Mask, sigma_px: float) -> Array:
    """Illumination correction (7.2): max(b) / b * (x - b) + k, for a Gaussian background b and the mean k."""
    if not mask.any():
        return pixels
    pixels = pixels - min(pixels[mask].min(), 0)
    background = masked_mean(pixels, mask, sigma_px)
    brightest = float(background[mask].max()) or 1.0
    gain = brightest / np.maximum(background, 0.01 * brightest)
    return np.where(mask, gain * (pixels - background), 0) + pixels[mask].mean()
