"""All that is settled before a montage is painted: its images, their lighting, its type and its grid."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.eye.montage.choice import chosen
from itk_retina.eye.montage.field import RIM, Field, Tones, fineness
from itk_retina.eye.montage.lighting import Lighting, lightings
from itk_retina.images.geometry import scaling_matrix
from itk_retina.io.images.request import MAX_PIXELS
from itk_retina.transforms.lattice import bounds

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

# Fields within this factor of the reference's scale are taken to have it.
SAME_SCALE = 1.25
# For the sake of its finest image, the others are enlarged to at most this many times their pixels.
MAX_ENLARGED = 4
# The montage is dimmed until only this percentage of any field is pushed past white, down to this factor.
BURNT, MIN_DIMMING = 0.1, 0.6

# The files, the report and `Eye.montage` each ask for the same plan.
_PLANS: "WeakKeyDictionary[Eye, Plan]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Layer:
    """A field with its `lighting`, the number of its `modality`, and the `tones` of that in the montage."""

    lighting: Lighting
    modality: int
    tones: Tones

    @property
    def field(self) -> Field:
        return self.lighting.field


@dataclass(frozen=True, eq=False)
class Grid:
    """A montage's `size` as x, y, and the matrix `from_canvas` to its pixels."""

    size: tuple[int, ...]
    from_canvas: Array

    @property
    def scale(self) -> float:
        return float(self.from_canvas[0, 0])


@dataclass(frozen=True, eq=False)
class Plan:
    """The `layers` in the order of painting, and the montage's `dtype` and range of `values`."""

    layers: Sequence[Layer]
    dtype: np.dtype
    values: tuple[float, float]

    @property
    def channels(self) -> int:
        return max(layer.field.channels for layer in self.layers)

    @property
    def index_type(self) -> np.dtype:
        """That of the map of sources."""
        return np.result_type(
            np.int16, np.min_scalar_type(-2 - max(each.field.index for each in self.layers))
        )

    def grid(self, size: int | None, scale: float | None, most_pixels: int) -> Grid:
        """See `montage_of`."""
        if size is not None and not (isinstance(size, Integral) and size > 0):
            raise InputError(f"size: expected a whole number of pixels above 0, got {size!r}")
        if scale is not None and not (isinstance(scale, Real) and 0 < scale < math.inf):
            raise InputError(
                f"scale: expected a number above 0, such as 0.5 for half the size, got {scale!r}"
            )
        fields = [layer.field for layer in self.layers]
        low, high = bounds(np.vstack([each.extent for each in fields]))
        # Whole pixels of the canvas, so that at a scale of 1 the two grids are in step.
        low, high = np.floor(low + 0.01) - 0.5, np.ceil(high - 0.01) + 0.5
        scale = float(min(scale or self._default_scale(), (size or math.inf) / float((high - low).max())))
        width, height = (max(scale * length, 1) for length in (high - low).tolist())
        widest = scale * max(each.width for each in fields)
        if width * height > most_pixels or widest * widest > 2 * MAX_PIXELS:
            raise InputError(
                f"a montage of {width:.6g} x {height:.6g} pixels is too large; give a smaller size or scale"
            )
        return Grid((round(width), round(height)), scaling_matrix((scale, scale), -scale * low - 0.5))

    def _default_scale(self) -> float:
        """That of the finest image, as far as the others can fairly be enlarged."""
        fields = [layer.field for layer in self.layers]
        scales, areas = np.array([(1 / each.placement.to_canvas.scale, each.width**2) for each in fields]).T
        finest = min(scales.max(), math.sqrt(MAX_ENLARGED * np.average(scales**2, weights=areas)))
        return 1.0 if 1 / SAME_SCALE < finest < SAME_SCALE else float(finest)


def plan_of(eye: "Eye", images: Iterable[int] | None, tick: Callable[[], object]) -> Plan:
    """`tick` is called for each image that is read."""
    if images is not None:
        return _planned(eye, _checked(eye, images), tick, asked_for=True)
    if eye not in _PLANS:
        order = sorted(eye.placed, key=lambda index: index != eye.reference)
        _PLANS[eye] = _planned(eye, order, tick, asked_for=False)
    return _PLANS[eye]


def _checked(eye: "Eye", images: Iterable[int]) -> list[int]:
    given = list(images) if isinstance(images, Iterable) else []
    if not given or not all(
        isinstance(each, Integral) and not isinstance(each, bool) and -len(eye) <= each < len(eye)
        for each in given
    ):
        raise InputError(f"images: expected a list of one or more indices from 0 to {len(eye) - 1}")
    order = [int(each) % len(eye) for each in given]
    if failed := sorted(set(order).difference(eye.placed)):
        raise InputError(f"images: image {failed[0]} failed to align, and has no place; leave it out")
    return order


def _planned(eye: "Eye", order: Sequence[int], tick: Callable[[], object], *, asked_for: bool) -> Plan:
    modalities = chosen({index: eye.placements[index] for index in order}, tick, asked_for=asked_for)
    lead, layers = modalities[0][0], []
    alike = [field for fields in modalities for field in fields if field.dtype == lead.dtype]
    black, white = min(field.tones.black for field in alike), _white(alike)
    for modality, fields in enumerate(modalities):
        lit = lightings(fields)
        tones = _dimmed((fields[0] if fields[0] in alike else lead).tones, lit, white)
        # A finer field is laid over a coarser one, so that the seam is drawn at its own scale.
        # The rest grow outwards from the first, since a cut leaves little to one that fills a gap.
        middles = {field: field.box.mean(axis=0) for field in fields}
        away = {field: math.dist(middle, middles[fields[0]]) for field, middle in middles.items()}
        lit.sort(key=lambda each: (fineness(each.field.placement), away[each.field]))
        layers += [Layer(each, modality, tones) for each in lit]
    return Plan(layers, lead.dtype, (black, white))


def _white(fields: Sequence[Field]) -> float:
    """The top of the range that they seem to have, such as 1 for floats or 4095 for 12 bits in 16."""
    dtype, peak = fields[0].dtype, max(field.peak for field in fields)
    if dtype.kind == "f":
        return next((top for top in (1.0, 255.0) if top / 4 < peak <= top), math.inf)
    return float(2 ** max(int(peak).bit_length(), 8) - 1)


def _dimmed(tones: Tones, lit: Sequence[Lighting], white: float) -> Tones:
    """With room for a disc that a dark field or a dark rim showed, once that is brightened."""
    room = 1.0
    for lighting in lit:
        field = lighting.field
        # What was burnt out already has nothing to lose.
        unburnt = (field.depth > RIM / 2)[..., None] & (
            field.tones.values(np.exp(field.logs)) < 0.95 * field.peak
        )
        light = np.exp(field.logs - lighting.at(field.points))
        if unburnt.any():
            brightest = np.percentile(light[np.broadcast_to(unburnt, light.shape)], 100 - BURNT)
            room = min(room, (white - tones.black) / max(float(tones.values(brightest)) - tones.black, 1e-30))
    return Tones(tones.black, tones.level * max(room, MIN_DIMMING))
