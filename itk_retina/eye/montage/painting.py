"""Painting the fields one after another, so that only one is in memory at a time."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.eye.montage import joint, seam
from itk_retina.eye.montage.field import (
    FLOOR,
    Depth,
    centrality,
    fineness,
    green,
    moved,
    off_rim,
    places_in,
    plain_pixels,
)
from itk_retina.eye.montage.plan import Grid, Layer, Plan
from itk_retina.eye.outline import TRACED_PX
from itk_retina.features.vessels import blur
from itk_retina.images.geometry import apply_matrix, scaling_matrix
from itk_retina.images.resample import erode, resize, resizing_matrix
from itk_retina.transforms.shrinking import MIN_AVERAGED_PX

# A field is compared with the montage at so many working pixels across, and cut in cells of so many.
WORKING_PX, CELL = 384, 3
# The blur of a seam, in cells: enough to hide a change of grain, too little to double a vessel.
FEATHER = 0.5
# So many of the montage's pixels are painted at once.
BAND_PIXELS = 2**17

Window = tuple[slice, slice]


class Sheet(Protocol):
    """An array of zeros, or a file that acts as one."""

    def __getitem__(self, window: Window, /) -> Array: ...

    def __setitem__(self, window: Window, values: Array, /) -> None: ...


@dataclass(frozen=True, eq=False)
class _Brush:
    """A field's pixels, no finer than a grid's, and the depth of its retina."""

    layer: Layer
    pixels: Array
    from_image: Array
    depth: Depth

    @classmethod
    def of(cls, layer: Layer, scale: float) -> Self:
        """For a grid with `scale` pixels to one of the canvas."""
        pixels = plain_pixels(layer.field.placement.source.read())
        return cls(layer, pixels, np.eye(3), Depth.of(layer.field.shown, TRACED_PX)).shrunk(scale)

    def shrunk(self, scale: float) -> Self:
        placement, size = self.layer.field.placement, self.pixels.shape[1::-1]
        steps = np.linalg.norm((placement.to_canvas.affine @ np.linalg.inv(self.from_image))[:2, :2], axis=0)
        spans = 1 / (scale * steps)
        if spans.max() <= MIN_AVERAGED_PX:
            return self
        # Averaging by a whole factor is several times quicker.
        spans = np.where(np.abs(spans / np.maximum(spans.round(), 1) - 1) < 0.1, spans.round(), spans)
        small = np.maximum(np.round(size / np.maximum(spans, 1)), 1).astype(int).tolist()
        from_image = resizing_matrix(size, small) @ self.from_image
        return type(self)(self.layer, resize(self.pixels, small), from_image, self.depth)

    def on(
        self, to_canvas: Array, size: tuple[int, ...], shifts: Array | None, how: int
    ) -> tuple[Array, Array]:
        """Its values on a grid, with a last axis for channels, and its depth."""
        places = places_in(self.layer.field.from_canvas, to_canvas, size, shifts)
        values = cv2.remap(self.pixels, *moved(self.from_image, places), how, borderMode=cv2.BORDER_REPLICATE)
        return np.atleast_3d(values), self.depth.at(places)


@dataclass(frozen=True, eq=False)
class _Stroke:
    """For each cell: its place on the canvas, and the field's lighting, share and shifts in pixels."""

    points: Array
    lighting: Array
    share: Array
    shifts: Array | None = None


def paint(plan: Plan, grid: Grid, pixels: Sheet, labels: Sheet, tick: Callable[[], object]) -> None:
    """Fill `pixels`, which has a last axis for channels, and `labels` with each image's index plus one."""
    layers = {layer.field.index + 1: layer for layer in plan.layers}
    for layer in plan.layers:
        corners = apply_matrix(grid.from_canvas, layer.field.box)
        low = np.clip(np.floor(corners[0]), 0, np.subtract(grid.size, 1)).astype(int)
        high = np.clip(np.ceil(corners[1]) + 1, low + 1, grid.size).astype(int)
        (width, height), window = (high - low).tolist(), np.s_[low[1] : high[1], low[0] : high[0]]
        cell = CELL * max(round(max(width, height) / WORKING_PX), 1)
        old, sources = (
            cv2.copyMakeBorder(sheet[window], 0, -height % cell, 0, -width % cell, cv2.BORDER_CONSTANT)
            for sheet in (pixels, labels)
        )
        old, to_canvas = np.atleast_3d(old), np.linalg.inv(grid.from_canvas) @ scaling_matrix((1, 1), low)
        brush = _Brush.of(layer, grid.scale)
        stroke = _stroke(brush, old, sources, to_canvas, cell, layers)
        _apply(brush, stroke, old, sources, to_canvas, cell, plan.values)
        pixels[window], labels[window] = old[:height, :width], sources[:height, :width]
        tick()


def _stroke(
    brush: _Brush, old: Array, sources: Array, to_canvas: Array, cell: int, layers: Mapping[int, Layer]
) -> _Stroke:
    """How to lay a field on a window of the montage, whose sides are whole numbers of cells."""
    layer, full = brush.layer, sources.shape[::-1]
    size, working = (tuple(length * count // cell for length in full) for count in (1, CELL))
    points = moved(to_canvas @ resizing_matrix(size, full), np.indices(size[::-1], np.float32)[::-1])
    lighting = layer.lighting.at(points)
    owners = sources[cell // 2 :: cell, cell // 2 :: cell]
    old_depth, (kin, coarser) = np.zeros(size[::-1], np.float32), np.zeros((2, *size[::-1]), bool)
    for label in set(np.unique(owners).tolist()) - {0}:
        if layers[label].modality == layer.modality:
            field, own = layers[label].field, owners == label
            kin |= own
            old_depth[own] = field.at(field.depth, points)[own]
            coarser[own] = fineness(field.placement) < fineness(layer.field.placement)
    if not kin.any():
        return _Stroke(points, lighting, np.zeros_like(old_depth))

    to_working = to_canvas @ resizing_matrix(working, full)
    new, depth = brush.shrunk(1 / to_working[0, 0]).on(to_working, working, None, cv2.INTER_LINEAR)
    known = (depth > 0) & _all_of(sources > 0, working)
    known &= kin.repeat(CELL, axis=0).repeat(CELL, axis=1)
    both, depth = _all_of(known, size), resize(depth, size)
    if not both.any():
        return _Stroke(points, lighting, np.zeros_like(old_depth))
    before = np.log(layer.tones.light(np.atleast_3d(resize(old, working))))
    after = np.log(layer.field.tones.light(new)) - np.atleast_3d(resize(lighting, working))
    reliefs = np.array([seam.relief(green(each), known) for each in (before, after)])
    difference = before - after
    cost = seam.cost_of(reliefs, green(difference), off_rim(np.minimum(depth, old_depth)), both)
    inside = (depth > 0) & (kin | (owners == 0))
    advantage = np.where(coarser, off_rim(depth), centrality(depth) - centrality(old_depth))
    taken = seam.taken(cost, kin, inside, advantage)

    line = ~erode(~taken, 1) & ~erode(~(kin & ~taken), 1)
    lighting = lighting - joint.tones(np.atleast_3d(resize(difference, size)), line, both)
    # The share is carried past the montage's edge, so that it does not fall off there.
    share = blur(
        (seam.distance_to(taken) < seam.distance_to((owners > 0) & ~taken)).astype(np.float32), FEATHER
    )
    return _Stroke(
        points, lighting, share, np.dstack(list(joint.shifts(reliefs, line, both))) * (cell / CELL)
    )


def _apply(
    brush: _Brush,
    stroke: _Stroke,
    old: Array,
    sources: Array,
    to_canvas: Array,
    cell: int,
    limits: tuple[float, float],
) -> None:
    """Paint into `old` and `sources`. Where they are empty the field shows in full, whatever its share."""
    layer, (height, width) = brush.layer, sources.shape
    own, wanted = layer.field.tones, layer.tones
    gain = np.exp(-stroke.lighting) * (wanted.level / own.level)
    needed = ~erode((stroke.share == 0) & _all_of(sources > 0, stroke.share.shape[::-1]), 1)
    # The thumbnail's depth is rough, and is that of a cell's middle.
    margin = 0.05 + 3 * cell * to_canvas[0, 0] / layer.field.width
    needed &= layer.field.at(layer.field.depth, stroke.points) > -margin
    step = math.ceil(BAND_PIXELS / width / cell)
    for first in range(0, height // cell, step):
        if not len(columns := np.flatnonzero(needed[first : first + step].any(axis=0))):
            continue
        cells = np.s_[first : min(first + step, height // cell), columns[0] : columns[-1] + 1]
        window = tuple(slice(cell * each.start, cell * each.stop) for each in cells)
        shifts = None if stroke.shifts is None else _enlarged(stroke.shifts, cells, cell).transpose(2, 0, 1)
        to_band = to_canvas @ scaling_matrix((1, 1), (window[1].start, window[0].start))
        values, depth = brush.on(to_band, sources[window].shape[::-1], shifts, cv2.INTER_CUBIC)
        share = np.maximum(_enlarged(stroke.share, cells, cell), sources[window] == 0) * (depth > 0)
        # From the field's light to the montage's values, in fewer passes than `Tones` takes.
        lit = values + np.float32(FLOOR * own.level - own.black)
        lit *= np.atleast_3d(_enlarged(gain, cells, cell))
        lit += wanted.black - FLOOR * wanted.level
        lit = np.broadcast_to(lit.clip(*limits), old[window].shape)
        mixed = np.atleast_3d(cv2.blendLinear(lit, old[window].astype(np.float32), share, 1 - share))
        np.copyto(old[window], mixed if old.dtype.kind == "f" else np.rint(mixed), casting="unsafe")
        sources[window][share > 0.5] = layer.field.index + 1


def _enlarged(values: Array, cells: Window, cell: int) -> Array:
    """At each pixel of some cells, interpolated between them and their neighbours."""
    wider = tuple(slice(max(each.start - 1, 0), each.stop + 1) for each in cells)
    large = cv2.resize(values[wider], None, fx=cell, fy=cell)
    rows, columns = (
        slice(cell * (each.start - wide.start), cell * (each.stop - wide.start))
        for each, wide in zip(cells, wider, strict=True)
    )
    return large[rows, columns]


def _all_of(mask: Mask, size: tuple[int, ...]) -> Mask:
    """The pixels of a coarser grid that lie wholly in a mask."""
    return resize(mask.view(np.uint8) * np.uint8(255), size) == 255
