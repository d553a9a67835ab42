"""The tracker's check on itself: is the whole frame followed, and how closely?"""

from dataclasses import dataclass, field, replace
from typing import Literal

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.error_field import ErrorField
from itk_retina.images.resample import erode, resize, sample, sample_mask
from itk_retina.tracking.fit import SAMPLE_PX, Comparison, Fit
from itk_retina.tracking.frame import CELL_PX, TINY, Camera, Frame, cells
from itk_retina.tracking.motion import ROWS
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.lattice import over_box, whole_box
from itk_retina.verdict import Verdict

Fault = Literal["dark", "blank", "covered", "blurred", "unmatched", "torn", "bent"]
REASONS: dict[Fault, str] = {
    "dark": "It is far darker than the other frames, as in a blink.",
    "blank": "It shows no detail, as in a blink.",
    "covered": "Part of it is covered, as by a closing lid.",
    "blurred": "It is blurred, beside the other frames.",
    "unmatched": "It matches no other frame: it shows a lid, another eye or another part of this one.",
    "torn": "Only part of it matches the other frames, as if it were torn or hit by a large saccade.",
    "bent": "It differs from the other frames in a way that the eye's motion does not explain.",
}
# Another method might still place a frame with one of these.
UNFOLLOWED = ("unmatched", "bent")
MISSED = (*UNFOLLOWED, "torn")

# A frame with under this fraction of the usual light is dark, and a part with under that of the rest's.
DARK, SHADED = 0.35, 0.5
# A frame fails once this fraction of its overlap is shaded, or finds no partner.
MAX_LOST = 0.1
# Beyond this fraction, what does match is chance.
MOSTLY = 0.6
# Different eyes agree by fewer standard deviations than this, even after the fit.
SIGNIFICANT = 12.0
# A band of rows supports the map if it agrees by this many.
TELLING = 3.0
# A part is weak under this fraction of the correlation that its structure promises.
WEAK = 0.4
# A window is this many cells wide. One that the map misses by this many working pixels, beyond doubt, is off.
WINDOW_CELLS, OFF_PX, OFF_NATS = 4, 0.3, 12.0
# A frame is "ok" if four fifths of its radii are under this many working pixels.
TOLERANCE_PX = 0.75
# The radius for 19 in 20 is this many root mean square errors, and no less than that many working pixels.
RADIUS, LEAST_PX = 2.5, 0.05
# What is left of a fixed pattern pulls a frame by up to this many.
PATTERN_PX = 0.25
# Rows that move by more than this fraction of their distance hold a saccade.
SACCADE_SLOPE = 0.35
# So do rows that stray from a steady drift by more than this fraction of the frame's height.
MAX_DRIFT = 0.025
ERROR_NODES = np.array([5, 21])


@dataclass(frozen=True, eq=False)
class Track:
    """What became of a frame.

    Attributes:
        fault: why it is left out, if it is.
        map, verdict: from its pixels to its key frame's.
        overlap: the fraction of it that the key frame shows too.
        sharpness: the mean squared frequency of the detail that the two share, over that of the key's.
        saccade: by how many pixels the rows of either swing in a saccade; zero if they only drift.
    """

    fault: Fault | None
    map: Transform = field(default_factory=Map.identity)
    verdict: Verdict = field(default_factory=lambda: Verdict("failed", 0.0, ""))
    overlap: float = 0.0
    sharpness: float = 0.0
    saccade: float = 0.0

    def __post_init__(self) -> None:
        if self.fault:
            object.__setattr__(self, "verdict", Verdict("failed", 0.0, REASONS[self.fault]))


def checked(fit: Fit, seen: Comparison, frame: Frame, key: Frame, camera: Camera) -> Track:
    cover, (ff, rr, fr) = cells(seen.inside), seen.moments
    counted = cover > 0.5
    if counted.sum() < 2 * WINDOW_CELLS**2:
        return Track("unmatched")
    # A mean of correlations, so that one loud coincidence cannot carry it.
    correlations = fr / (np.sqrt(ff * rr) + 1e-3) * counted
    significance = correlations.sum() * CELL_PX / np.sqrt(SAMPLE_PX * counted.sum())
    if significance < SIGNIFICANT:
        return Track("unmatched")
    found = Track(None, fit.motion.map(fit.coefficients))
    lost = _lost(seen, counted)
    if _is_lid(*_shaded(seen, frame, key, camera)):
        return replace(found, fault="covered")
    if lost.sum() > MAX_LOST * counted.sum():
        if lost.sum() > MOSTLY * counted.sum():
            return Track("unmatched")
        kept = counted & ~lost
        is_blank = ff[lost].sum() * rr[kept].sum() < SHADED * rr[lost].sum() * ff[kept].sum()
        if is_blank and _is_lid(lost, counted):
            return replace(found, fault="covered")
        rows = lost.sum(axis=1) > MOSTLY * counted.sum(axis=1)
        return replace(found, fault="torn" if lost[rows].sum() > MOSTLY * lost.sum() else "bent")
    speeds = fit.motion.speeds(fit.coefficients)
    fast = np.interp(np.linspace(0.5, len(speeds) - 0.5, len(cover)), np.arange(len(speeds)) + 0.5, speeds)
    steady = counted & (cv2.dilate(fast[:, None], np.ones((3, 1))) < SACCADE_SLOPE)
    left = _shifts_left(seen, steady & ~lost)
    if np.count_nonzero(left) > MAX_LOST / 2 * np.count_nonzero(steady & ~lost):
        return replace(found, fault="bent")
    jumps = speeds * (speeds > SACCADE_SLOPE) * np.diff(fit.motion.knot_rows)
    # Rows that show nothing may have jumped unseen.
    sums, counts = (np.convolve(each.sum(axis=1), np.ones(3), "same") for each in (correlations, counted))
    told = sums * CELL_PX > TELLING * np.sqrt(SAMPLE_PX * counts)
    errors = _errors(
        fit, seen, counted & ~lost & told[:, None], jumps, LEAST_PX if camera.pattern is None else PATTERN_PX
    )
    errors = _with_local(errors, np.where(lost & steady, np.inf, RADIUS * left * seen.level.to_full[0, 0]))
    radii = errors.radii[np.isfinite(errors.radii)]
    if not len(radii):
        return replace(found, fault="unmatched")
    off = float(np.quantile(radii, 0.8) / (TOLERANCE_PX * seen.level.to_full[0, 0]))
    confidence = 1 / (1 + max(off, SIGNIFICANT / float(significance) / 2) ** 2)
    correlation = float(fr.sum() / np.sqrt(ff.sum() * rr.sum()))
    overlap = float(seen.inside.sum()) / int(np.count_nonzero(seen.level.mask))
    figures = {"correlation": round(correlation, 3), "overlap": round(overlap, 3)}
    verdict = (
        Verdict(
            "ok",
            round(confidence, 3),
            "It matches its key frame wherever the two show detail.",
            figures,
            errors=errors,
        )
        if off < 1
        else Verdict(
            "uncertain",
            round(confidence, 3),
            f"It matches, but noise or motion may leave it {np.quantile(radii, 0.8):.1f} px off.",
            figures,
            errors=errors,
        )
    )
    first, second = seen.gradients
    second = second * seen.inside
    sharpness = float(np.vdot(first, second) / fr.sum() / (np.vdot(second, second) / rr.sum()))
    return Track(None, found.map, verdict, overlap, sharpness, _swing(fit, jumps))


def _swing(fit: Fit, jumps: Array) -> float:
    rows = fit.coefficients[ROWS]
    swing = float(np.hypot(*np.ptp(rows - np.linspace(rows[0], rows[-1], len(rows)), axis=0)))
    return swing if jumps.any() or swing > MAX_DRIFT * fit.motion.size[1] else 0.0


def weak_rows(seen: Comparison, rows: int, deviations: float) -> Mask:
    """The rows amid so many that correlate less than they promise to, by so many standard deviations."""
    moments = [*seen.row_moments, cells(seen.inside, 1)]
    ff, rr, fr, cover = (cv2.blur(each.sum(axis=1, keepdims=True), (1, rows)) for each in moments)
    return _is_weak(ff, rr, fr, cover, _noise(seen), rows * CELL_PX, deviations)[:, 0]


def _noise(seen: Comparison) -> float:
    """The variance of the key frame that this one does not share, where the two agree."""
    ff, rr, fr, cover = (cv2.blur(each, (3, 3)) for each in (*seen.moments, cells(seen.inside)))
    unshared = ((rr - fr * np.sqrt(np.abs(rr / (ff + 1e-6)))) / (cover + 1e-6))[cover > 0.5]
    return float(np.sort(unshared)[len(unshared) // 3]) if len(unshared) else 0.0


def _is_weak(
    ff: Array, rr: Array, fr: Array, cover: Array, noise: float, pixels: int, deviations: float
) -> Mask:
    promised, found = 1 - noise * cover / (rr + 1e-6), fr / (np.sqrt(np.abs(ff * rr)) + 1e-6)
    chance = np.sqrt(SAMPLE_PX / (np.maximum(cover, 0) * pixels + 1e-6))
    return np.asarray((found < WEAK * promised) & (promised - found > deviations * chance) & (promised > 0))


def _lost(seen: Comparison, counted: Mask) -> Mask:
    """The cells in a window or a band of rows whose structure finds no partner."""
    ff, rr, fr, cover = (
        cv2.blur(each, (WINDOW_CELLS - 1,) * 2) for each in (*seen.moments, cells(seen.inside))
    )
    lost = _is_weak(ff, rr, fr, cover, _noise(seen), ((WINDOW_CELLS - 1) * CELL_PX) ** 2, 4.0)
    lost |= weak_rows(seen, CELL_PX, 4.0)[CELL_PX // 2 :: CELL_PX][: len(lost), None]
    return lost & counted


def _is_lid(part: Mask, whole: Mask) -> bool:
    """A lid comes in from the rim, unlike a lesion."""
    rim = whole & ~erode(whole, 1, border=True)
    return all((part & each).sum() > MAX_LOST * each.sum() for each in (whole, rim))


def _shaded(seen: Comparison, frame: Frame, key: Frame, camera: Camera) -> tuple[Mask, Mask]:
    """The cells that have lost more light than vignetting explains, and all that are compared."""
    at = np.array([cells(each) for each in seen.coordinates])
    both = camera.open_cells & sample_mask(erode(key.shown, CELL_PX // 2), at)
    theirs, usual = (sample(each, (at + 0.5) / CELL_PX - 0.5) for each in (key.light, camera.light))
    plain = frame.light / (theirs + TINY)
    flat = plain * usual / (camera.light + TINY)
    shaded = [
        each < SHADED * np.sort(each[both])[both.sum() * 4 // 5] for each in (plain, flat) if both.any()
    ]
    return np.all(shaded, axis=0) & both, both


def _shifts_left(seen: Comparison, counted: Mask) -> Array:
    """How far the window around each cell would move from the map, where that is beyond doubt."""
    rows = len(counted)
    sums = seen.equations[:, : rows * CELL_PX].reshape(5, rows, CELL_PX, -1).sum(axis=2) * counted
    xx, xy, yy, x, y = (cv2.boxFilter(each, -1, (WINDOW_CELLS,) * 2, normalize=False) for each in sums)
    # A window of one vessel says nothing along it.
    xx, yy = xx + 0.05 * (xx + yy) + 1, yy + 0.05 * (xx + yy) + 1
    shifts = np.array([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy**2)
    off = (np.hypot(*shifts) > OFF_PX) & (shifts[0] * x + shifts[1] * y > 2 * OFF_NATS)
    return np.hypot(*shifts) * (off & counted)


def _with_local(errors: ErrorField, radii: Array) -> ErrorField:
    """Each node takes on the largest of the cells' radii within a step of it."""
    if not radii.any():
        return errors
    rows, columns = (
        np.abs((np.arange(count) + 0.5) / count * (nodes - 1) - np.arange(nodes)[:, None]) < 1
        for count, nodes in zip(radii.shape, errors.radii.shape, strict=True)
    )
    largest = [[radii[np.ix_(row, column)].max(initial=0) for column in columns] for row in rows]
    return replace(errors, radii=errors.radii + largest)


def _errors(fit: Fit, seen: Comparison, matched: Mask, jumps: Array, least_px: float) -> ErrorField:
    """From the fit's covariance. Near a saccade it is not known on which row the eye moved."""
    assert fit.precision is not None and fit.free is not None
    low, high = whole_box(fit.motion.size)
    nodes = over_box(low, high, ERROR_NODES)
    basis = fit.motion.basis(nodes)[:, fit.free[: len(fit.free) // 2]]
    covariance, half = np.linalg.inv(fit.precision), basis.shape[1]
    variances = (basis @ (covariance[:half, :half] + covariance[half:, half:]) * basis).sum(axis=1)
    radii = np.hypot(RADIUS * np.sqrt(variances), least_px * seen.level.to_full[0, 0]).reshape(
        ERROR_NODES[::-1]
    )
    rows, knots = np.linspace(low[1], high[1], ERROR_NODES[1]), fit.motion.knot_rows
    near = np.abs(rows[:, None] - (knots[1:] + knots[:-1]) / 2) < 0.6 * (rows[1] - rows[0])
    radii += (near @ jumps)[:, None] / 2
    # Each node stands for the half of a step on either side of it.
    halves = np.pad(resize(matched.astype(np.float32), (2 * ERROR_NODES - 2).tolist()), 1, "edge")
    supported = resize(halves, ERROR_NODES.tolist()) > 0.2
    return ErrorField(low, high, np.where(supported, radii, np.inf))
