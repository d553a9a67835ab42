"""How many bins a histogram gets (thesis 4.2), and which bin each value falls in."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from itk_retina._util.magnitude import exponent_of
from itk_retina._util.options import checked_choice, checked_count
from itk_retina._util.types import Array
from itk_retina.errors import InputError

# No rule gives more: beyond this a joint histogram is mostly empty, and slow.
MAX_RULE_BINS = 512
# A count that the user gives: a joint histogram of 128 MB.
MAX_BINS = 4096
# Outliers are looked for only where the range exceeds this many deviations, which an image's seldom does.
_WIDE_RANGE = 20
# A value is wild if it lies this many ranges of the central 99.8% outside them.
_WILD = 10
# Values up to this many ranges from zero keep enough digits as they are.
_FAR = 100
# Well above the relative rounding error of a value's position among the bins.
_NUDGE = 4e-15


class Binning:
    """Equal bins over the range of a finite vector, or between two `limits`.

    Values beyond the limits, or else wild outliers, go to the first or last bin and are marked in `wild`.
    `span` is the range of the bins, and `mean` and `offsets` are counted from `low`. Those three and
    `deviation` are in units of 2 ** `exponent`, which is 1 unless the values are huge or tiny.
    """

    def __init__(self, values: Array, bins: int | str, limits: Sequence[float] = ()) -> None:
        self.size = values.size
        self.wild = None
        if limits:
            clipped = np.clip(values.astype(np.float64), limits[0], limits[1])
            self.wild = clipped != values
            self._measure(clipped, *limits)
        else:
            self._measure(values, values.item(values.argmin()), values.item(values.argmax()))
        if not limits and self.span > _WIDE_RANGE * self.deviation:
            tail = max(1, self.size // 1000)
            low, high = np.partition(self.values, (tail, -1 - tail))[[tail, -1 - tail]]
            with np.errstate(over="ignore"):
                wild = np.abs(self.values - (low / 2 + high / 2)) > (_WILD + 0.5) * (high - low)
            if high > low and wild.any():
                low, high = self.values[~wild].min(), self.values[~wild].max()
                self.wild = wild
                self._measure(np.clip(self.values, low, high), low, high)
        if self.span == 0:
            self.count = 1
        elif isinstance(bins, str):
            # As in NumPy, a bin of whole numbers is at least 1 wide.
            most = min(MAX_RULE_BINS, self.size, self.span if values.dtype.kind in "biu" else math.inf)
            self.count = max(1, math.ceil(min(RULES[bins](self), most)))
        else:
            self.count = bins

    def _measure(self, values: Array, low: float, high: float) -> None:
        self.values = np.ascontiguousarray(values, dtype=np.float64)
        self.low, self.high = float(low), float(high)
        self.exponent = exponent_of(low, high)
        scaled = np.ldexp(self.values, -self.exponent) if self.exponent else self.values
        self._low = math.ldexp(self.low, -self.exponent)
        self.span = math.ldexp(self.high, -self.exponent) - self._low
        # Values far from zero would lose their digits in the sums.
        near = abs(self._low) <= _FAR * self.span
        shifted = scaled if near else scaled - self._low
        self._near = shifted[None]
        self._least = self._low if near else 0.0
        mean = cv2.sumElems(self._near)[0] / self.size
        self.mean = mean - self._least
        self.deviation = math.sqrt(max(float(np.vdot(shifted, shifted)) / self.size - mean**2, 0))

    @cached_property
    def offsets(self) -> Array:
        return self._near[0] - self._least

    def positions(self) -> Array:
        """Each value in units of bins, from 0 to `count`."""
        return self.offsets * (self.count / (self.span or 1))

    def indices(self, depth: int = cv2.CV_32S) -> Array:
        """Each value's bin, in one of OpenCV's types. One on an edge goes up, except the greatest."""
        # One pass that scales and rounds. The nudge keeps rounding errors from deciding at an edge: it is
        # towards the middle of the last bin, so that the greatest value alone is nudged down.
        span = self.span or math.inf
        nudge = _NUDGE * self.count * (1 + min(abs(self._low) / span, _FAR))
        scale = self.count * (1 - nudge) / span
        shift = nudge * (self.count - 0.5) - 0.5 - self._least * scale
        return cv2.addWeighted(self._near, scale, self._near, 0, shift, None, depth)[0]

    def moment(self, order: int) -> float:
        """The standardised third or fourth moment."""
        z = (self.offsets - self.mean) / (self.deviation or 1)
        square = z * z
        return float(square @ (z if order == 3 else square)) / self.size


def bin_count(values: Array, rule: int | str = "scott") -> int:
    """The number of bins that a rule gives the finite values of an array: from 1 to `MAX_RULE_BINS`.

    The rules "scott", "fd", "sturges" and "doane" are as in NumPy. "devroye", "taylor", "scott_skewness" and
    "sturges_kurtosis" are from the thesis (4.2). No bin of an integer type is narrower than 1, and wild
    outliers go to the end bins.

    The thesis prints Sturges's count as a width, and Doane's rule in another form than the standard one.
    Taylor's rule depends on the unit, so it is taken on a scale of 0 to 255. Scott's factor for skewness uses
    the shape of a log-normal with the sample's skewness, since it overflows with the intensity's deviation.
    """
    values = np.asarray(values)
    if values.dtype.kind not in "buif" or not (finite := np.isfinite(values)).any():
        raise InputError("values: expected an array with at least one finite number")
    return Binning(values[finite], checked_bins(rule, "the bin rule")).count


def checked_bins(bins: Any, called: str) -> int | str:
    """A count, or the name of a rule."""
    if not isinstance(bins, str):
        return checked_count(bins, called, 2, MAX_BINS)
    if bins in RULES:
        return bins
    return checked_choice(
        "fd" if bins.lower() in ("freedman_diaconis", "freedman-diaconis") else bins, called, RULES
    )


def _sturges(data: Binning) -> float:
    return math.log2(data.size) + 1


def _by_width(data: Binning, width: float) -> float:
    """The count for bins that are `width` / n^(1/3) wide."""
    return data.span * data.size ** (1 / 3) / width if width > 0 else _sturges(data)


def _scott(data: Binning) -> float:
    return _by_width(data, (24 * math.sqrt(math.pi)) ** (1 / 3) * data.deviation)


def _freedman_diaconis(data: Binning) -> float:
    lower, upper = np.percentile(data.offsets, (25, 75)).tolist()
    return _by_width(data, 2 * (upper - lower)) if upper > lower else _scott(data)


def _devroye(data: Binning) -> float:
    return _by_width(data, 2.72 * data.deviation)


def _taylor(data: Binning) -> float:
    grey_level = data.span / 255
    return _by_width(data, 2.29 * (data.deviation / grey_level) ** (2 / 3) * grey_level)


def _doane(data: Binning) -> float:
    n = data.size
    error = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3))) or math.inf
    return _sturges(data) + math.log2(1 + abs(data.moment(3)) / error)


def _scott_skewness(data: Binning) -> float:
    # A log-normal of shape s has the skewness t^3 + 3t, where t^2 = exp(s^2) - 1.
    t = 2 * math.sinh(math.asinh(abs(data.moment(3)) / 2) / 3)
    if t * t == 0:
        return _scott(data)
    s2 = math.log1p(t * t)
    return _scott(data) * math.exp(5 * s2 / 4) * (s2 / 2 + 1) ** (1 / 3) * t / math.sqrt(s2)


def _sturges_kurtosis(data: Binning) -> float:
    kurtosis = data.moment(4) * (data.size - 1) / data.size  # with the sample deviation, as printed
    return _sturges(data) + math.log2(1 + kurtosis * math.sqrt(data.size / 6))


RULES: dict[str, Callable[[Binning], float]] = {
    "scott": _scott,
    "sturges": _sturges,
    "fd": _freedman_diaconis,
    "devroye": _devroye,
    "taylor": _taylor,
    "doane": _doane,
    "scott_skewness": _scott_skewness,
    "sturges_kurtosis": _sturges_kurtosis,
}
