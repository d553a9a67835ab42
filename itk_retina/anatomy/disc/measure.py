"""An outline's smooth curve, and its area and radii in TSNIT order (thesis, section 2.2).

Points are x, y with y downwards. The report's script follows the same definitions.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.errors import InputError
from itk_retina.images.image import Laterality

Unit = Literal["mm", "px"]

# From the temporal side through the superior, the nasal and the inferior.
DEGREES = np.arange(0, 360, 10)
QUADRANTS = ("temporal", "superior", "nasal", "inferior")
# Each quadrant holds the nine radii within 45 degrees of its axis.
QUADRANT_OF = (DEGREES + 45) // 90 % 4
# The axes of an image that is upright as it is stored.
UPRIGHT = np.eye(2)

# A polygon of this many corners has a circle's area to 0.005%.
CURVE_POINTS = 360
# Nobody clicks more points than this round a disc: more are a trace, whose tremor is to be smoothed away.
MAX_CLICKS = 60
# The Gaussian that smooths a trace, in steps of the curve.
TRACE_SIGMA = 3.0
# A point this near to the one before, as a fraction of the perimeter, is a double click and would tie a loop.
DOUBLE_CLICK = 0.005
# An outline's two halves may disagree with the map by this many of the coarser pixels, as after rounding.
PAIR_TOLERANCE_PX = 2.0
# No image is this large, and products of larger numbers overflow.
FARTHEST_PX = 1e9


@dataclass(frozen=True, eq=False)
class Measurement:
    """The size of one outline.

    Attributes:
        centre: its centroid on the upright image, in this image's pixels.
        area, radii: in `unit`. There are 36 radii, 10 degrees apart from temporal through superior.
        unit: "mm", or "px" where neither image has a scale.
        eye: the eye that says which side is temporal.
    """

    centre: tuple[float, float]
    area: float
    radii: Array = field(repr=False)
    unit: Unit
    eye: Laterality

    @property
    def mean_radius(self) -> float:
        return float(self.radii.mean())

    @property
    def quadrants(self) -> dict[str, float]:
        """The mean radius in each quadrant."""
        return by_quadrant(self.radii)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two outlines along the same 36 rays, from the centre of the `reference`; `other` is the second.

    `absolute` and `percent` hold the mean distance between them, "overall" and in each quadrant, as in the
    thesis's tables 2.1 and 2.2. A percentage is of the reference's radius on the same ray.
    """

    reference: Measurement
    other: Measurement

    @property
    def differences(self) -> Array:
        """Positive where the other outline lies outside the reference."""
        return self.other.radii - self.reference.radii

    @property
    def absolute(self) -> dict[str, float]:
        return _means(np.abs(self.differences))

    @property
    def percent(self) -> dict[str, float]:
        return _means(100 * np.abs(self.differences) / self.reference.radii)


def smooth_outline(
    points: Any, called: str = "outline", spacing_mm: tuple[float, ...] | None = None
) -> Points:
    """A closed curve of `CURVE_POINTS` points from points in order round the disc, either way.

    Clicked points are joined by a periodic cubic spline over chord length, which passes through them.
    Chords are taken after scaling by `spacing_mm`, so the pixels' shape does not distort the curve.
    """
    spacing = np.asarray(spacing_mm or (1.0, 1.0))
    given = _as_points(points, called) * spacing
    chords = _chords(given)
    if len(given) > MAX_CLICKS:
        curve = _smoothed_trace(given, chords)
    else:
        curve = _spline(_enclosing(given[chords > DOUBLE_CLICK * chords.sum()], called))
    if _crosses_itself(curve):
        raise InputError(f"{called}: the curve crosses itself; give the points in order, once round the disc")
    return curve / spacing


def area_and_centre(curve: Points) -> tuple[float, Points]:
    """The area and the centroid of a polygon, by the shoelace formula."""
    here = curve - curve[0]
    after = np.roll(here, -1, axis=0)
    twice = _cross(here, after)
    return float(abs(twice.sum()) / 2), curve[0] + twice @ (here + after) / (3 * twice.sum())


def fill(curve: Points, shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie inside a polygon, which may reach beyond the image."""
    mask = np.zeros(shape, bool)
    if not len(curve):
        return mask
    top, bottom = np.clip(np.ceil([curve[:, 1].min(), curve[:, 1].max()]), 0, shape[0]).astype(int)
    after, rows = np.roll(curve, -1, axis=0), np.arange(top, bottom)
    row, edge = ((curve[:, 1] > rows[:, None]) != (after[:, 1] > rows[:, None])).nonzero()
    (x, y), (run, rise) = curve[edge].T, (after - curve)[edge].T
    columns = np.clip(np.ceil(x + (rows[row] - y) * run / rise), 0, shape[1]).astype(int)
    crossings = np.zeros((len(rows), shape[1] + 1), bool)
    np.logical_xor.at(crossings, (row, columns), True)
    mask[top:bottom] = np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
    return mask


def directions(eye: Laterality, axes: Array = UPRIGHT) -> Points:
    """The unit vectors at `DEGREES`: anticlockwise from the right in a left eye, and mirrored in a right.

    The columns of `axes` are the eye's rightwards and downwards on the image.
    """
    if eye not in ("left", "right"):
        raise InputError(f'eye: expected "left" or "right", got {eye!r}')
    angles = np.radians(DEGREES)
    return np.column_stack([np.cos(angles) * (1 if eye == "left" else -1), -np.sin(angles)]) @ axes.T


def radii_along(curve: Points, centre: Points, rays: Points) -> Array:
    """The distance along each unit vector from `centre` to its farthest crossing of the polygon."""
    starts, edges = curve - centre, np.roll(curve, -1, axis=0) - curve
    sides = _cross(rays[:, None], starts)
    crossed = (sides > 0) != (np.roll(sides, -1, axis=1) > 0)
    slants = np.where(crossed, _cross(rays[:, None], edges), 1)
    return np.where(crossed, _cross(starts, edges) / slants, 0).max(axis=1)


def measure(
    curve: Points,
    eye: Laterality,
    spacing_mm: tuple[float, ...] | None = None,
    *,
    centre: Any = None,
    axes: Array = UPRIGHT,
) -> Measurement:
    """Measure a curve in pixels from its centroid, or from the pixel `centre`.

    Angles are taken after scaling by `spacing_mm`, so pixels need not be square. `axes` are as for
    `directions`.
    """
    spacing = np.asarray(spacing_mm or (1.0, 1.0))
    scaled = curve * spacing
    area, centroid = area_and_centre(scaled)
    middle = centroid if centre is None else np.multiply(centre, spacing)
    radii = radii_along(scaled, middle, directions(eye, axes))
    if not radii.all():
        raise InputError("outline: does not surround the disc's centre; is it of this disc, on this image?")
    x, y = (middle / spacing).tolist()
    return Measurement((x, y), area, radii, "mm" if spacing_mm else "px", eye)


def by_quadrant(values: Array) -> dict[str, float]:
    """The mean of 36 values in each quadrant."""
    return {name: float(values[number == QUADRANT_OF].mean()) for number, name in enumerate(QUADRANTS)}


def _means(values: Array) -> dict[str, float]:
    return {"overall": float(values.mean()), **by_quadrant(values)}


def _cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _chords(points: Points) -> Array:
    """The distance from each point to the next."""
    return np.hypot(*(np.roll(points, -1, axis=0) - points).T)


def _as_points(given: Any, called: str) -> Points:
    try:
        points = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 2 or not (np.abs(points) < FARTHEST_PX).all():
        raise InputError(f"{called}: expected pixels as x, y: N rows of two finite numbers")
    return _enclosing(points, called)


def _enclosing(points: Points, called: str) -> Points:
    if len(points) < 3 or np.linalg.matrix_rank(points - points.mean(axis=0), rtol=1e-3) < 2:
        raise InputError(f"{called}: encloses nothing; give at least 3 points round the disc, not in a line")
    return points


def _spline(points: Points) -> Points:
    from scipy.interpolate import CubicSpline

    knots = np.append(0, np.cumsum(_chords(points)))
    spline = CubicSpline(knots, np.vstack([points, points[:1]]), bc_type="periodic")
    return spline(np.linspace(0, knots[-1], CURVE_POINTS, endpoint=False))


def _smoothed_trace(points: Points, chords: Array) -> Points:
    places = np.arange(CURVE_POINTS) * chords.sum() / CURVE_POINTS
    even = [np.interp(places, np.cumsum(chords) - chords, axis, period=chords.sum()) for axis in points.T]
    gain = np.exp(-2 * (np.pi * TRACE_SIGMA * np.fft.rfftfreq(CURVE_POINTS)) ** 2)
    # Smoothing shrinks a closed curve; adding the smoothed remainder gives that back.
    return np.fft.irfft(np.fft.rfft(even) * gain * (2 - gain), CURVE_POINTS).T


def _crosses_itself(curve: Points) -> bool:
    edges = np.roll(curve, -1, axis=0) - curve
    sides = _cross(edges[:, None], curve - curve[:, None])
    straddles = sides * np.roll(sides, -1, axis=1) < 0
    return bool((straddles & straddles.T).any())
