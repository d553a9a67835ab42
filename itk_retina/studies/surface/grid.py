"""A metric at every whole-pixel translation and some rotations of a template, about the truth (5.6.1)."""

from dataclasses import dataclass

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.images.geometry import apply_matrix, scaling_matrix
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.metrics import CovarianceMeasure, Metric, translation_surfaces
from itk_retina.metrics.surface import places_within
from itk_retina.stages.overlap import supersampled
from itk_retina.transforms import Map
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import spread

# The template spans at most this fraction of the reference, to have room to move. The thesis has 72 of 150.
MAX_TEMPLATE_FRACTION = 0.5
# The overlap is sought at this many pixels a side, and the template keeps one of them from its outline.
SEARCH_PX = 256
MIN_TEMPLATE_PX = 8


@dataclass(frozen=True, eq=False)
class Grid:
    """The template at each rotation, and the reference on the template's pixels as the truth lays it.

    `allowed` marks where the template's first pixel may lie on the canvas, and `truth` is the true x, y.
    `to_reference` takes the canvas's pixels to those of `reference`.
    """

    templates: list[Array]
    mask: Mask
    canvas: Array
    canvas_mask: Mask
    allowed: Mask
    truth: tuple[int, int]
    reference: Array
    to_reference: Map
    template_is_fixed: bool
    step_px: float

    @classmethod
    def of(
        cls, fixed: Pyramid, moving: Pyramid, true: Array, size: int, degrees: Array, reach: float
    ) -> "Grid":
        """`true` is the matrix from fixed to moving pixels, and `reach` is in template widths each way."""
        fixed_first = fixed.extent * Map(true).scale < moving.extent
        template, reference = (fixed, moving) if fixed_first else (moving, fixed)
        across = true if fixed_first else np.linalg.inv(true)
        to_full = _square(template, reference, across, size)
        middle = np.full(2, (size - 1) / 2)
        rotations = [to_full @ affine_matrix(rotation_matrix(-angle), middle, middle) for angle in degrees]
        rotated = _resampled(template, rotations, [size, size])
        mask = np.logical_and.reduce([level.mask for level in rotated])

        low, high = reference.bounds
        corners = apply_matrix(np.linalg.inv(across @ to_full), low + (high - low) * spread([2, 2], 2))
        first = np.clip(np.floor(corners.min(axis=0)), -round(reach * size), 0).astype(int)
        last = np.clip(np.ceil(corners.max(axis=0)), size, size + round(reach * size)).astype(int)
        placed = across @ to_full @ scaling_matrix([1, 1], first)
        (canvas,) = _resampled(reference, [placed], (last - first).tolist())
        x, y = (-first).tolist()
        mask &= canvas.mask[y : y + size, x : x + size]
        if mask.mean() < 0.25:
            raise InputError("the truth leaves the images too little overlap for a surface; check it")
        source = reference.level(max(Map(placed).scale, 1))
        return cls(
            [level.pixels for level in rotated],
            mask,
            canvas.pixels,
            canvas.mask,
            places_within(mask, canvas.mask),
            (x, y),
            source.pixels,
            Map(source.from_full @ placed),
            fixed_first,
            Map(placed if fixed_first else to_full).scale,
        )

    def values(self, metric: Metric) -> Array:
        """As [rotation, y, x], and NaN where the template would leave the reference's field of view."""
        if isinstance(metric, CovarianceMeasure):
            return translation_surfaces(metric, self.canvas, self.templates, self.mask, self.canvas_mask)
        values = np.full((len(self.templates), *self.allowed.shape), np.nan)
        points = np.moveaxis(self.to_reference.on_grid(self.canvas.shape[::-1]), 0, -1)
        bound = [metric.bind(template) for template in self.templates]
        size = len(self.mask)
        for y, x in np.argwhere(self.allowed):
            crop = np.s_[y : y + size, x : x + size]
            window = np.ascontiguousarray(self.canvas[crop])
            if metric.needs_points:
                values[:, y, x] = [each.value_at(self.reference, points[crop], self.mask) for each in bound]
            elif self.template_is_fixed:
                values[:, y, x] = [each.value(window, self.mask) for each in bound]
            else:
                fixed = metric.bind(window)
                values[:, y, x] = [fixed.value(template, self.mask) for template in self.templates]
        return values


def _square(template: Pyramid, reference: Pyramid, across: Array, size: int) -> Array:
    """The matrix from a grid to the template's pixels: the largest square in the overlap, near its middle."""
    own = template.level(max(max(template.geometry.size) / SEARCH_PX, 1))
    (other,) = _resampled(reference, [across @ own.to_full], list(own.size))
    overlap = own.mask & other.mask
    depth = cv2.distanceTransform(np.pad(overlap, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    room = np.ptp(reference.bounds, axis=0).min() / Map(across @ own.to_full).scale
    half = min(float(depth.max()) - 1, MAX_TEMPLATE_FRACTION * room / 2)
    if 2 * half < MIN_TEMPLATE_PX:
        raise InputError("the truth leaves the images too little overlap for a surface; check it")
    places = np.argwhere(depth >= half + 1)
    centre = places[np.linalg.norm(places - np.argwhere(overlap).mean(axis=0), axis=1).argmin()][::-1]
    return own.to_full @ affine_matrix(np.eye(2) * 2 * half / size, np.full(2, (size - 1) / 2), centre)


def _resampled(image: Pyramid, matrices: list[Array], size: list[int]) -> list[Level]:
    """The image on grids of one scale."""
    fine = image.level(max(Map(matrices[0]).scale / 2, 1))
    return [supersampled(fine, matrix, size) for matrix in matrices]
