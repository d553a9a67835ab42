"""One frame, followed to a fraction of a pixel on another: its key frame."""

from collections.abc import Sequence

import numpy as np

from itk_retina.images.pyramid import Level
from itk_retina.tracking.check import DARK, Track, checked, weak_rows
from itk_retina.tracking.fit import DRIFTS, Comparison, Fit
from itk_retina.tracking.frame import UNLIT, Camera, Frame
from itk_retina.tracking.motion import motion_of
from itk_retina.tracking.saccades import through_saccades, with_jump_timed
from itk_retina.tracking.search import located, search_level

# The search's scores reach the first between different eyes. Under the second, rotations are tried too.
CHANCE, CLEAR = 5.0, 9.0
ROTATIONS = (-9.0, -6.0, -3.0, 3.0, 6.0, 9.0)
# Knots down a frame, which follow its drift.
KNOTS = 41
# How far a row is sought along and across itself, as fractions of the sides: at first, and if it is lost.
ROW_REACHES = np.array([0.2, 0.1]), np.array([0.35, 0.2])
# Steps end when the rows move by less than this fraction of a level's pixel, or after so many.
SETTLED_PX, MAX_STEPS = 0.15, 4

_BRISK = DRIFTS[-1:]


def tracked(frame: Frame, key: Frame, camera: Camera) -> Track:
    exposure = camera.exposure(frame.light)
    if exposure < UNLIT:
        return Track("dark")
    found = _followed(frame, key, camera) if frame.levels[0].pixels.any() else Track("blank")
    # A dim frame that does not match may be of another modality.
    if exposure < DARK and (found.fault != "unmatched" or frame.is_noise):
        return Track("dark")
    if found.fault == "unmatched" and (frame.is_noise or frame.has_bare_end):
        return Track("blank" if frame.is_noise else "covered")
    return found


def _followed(frame: Frame, key: Frame, camera: Camera) -> Track:
    score, matrix = located(frame, key, [0])
    if score < CLEAR:
        score, matrix = max((score, matrix), located(frame, key, ROTATIONS), key=lambda each: each[0])
    if score < CHANCE:
        return Track("unmatched")
    motion, middle = motion_of(frame.size, KNOTS), search_level(frame)
    levels = list(zip(frame.levels, key.levels, strict=True))
    fit = Fit(motion, motion.of_matrix(matrix))
    for pair in levels[:middle:-1] or levels[-1:]:
        fit = _settled(fit, *pair, DRIFTS[:1], steps=3)[0]
    fit, seen = _settled(fit, *levels[middle], _BRISK, steps=2)
    for reach in ROW_REACHES:
        is_weak = reach is not ROW_REACHES[0] or weak_rows(seen, 3, 2.0).any()
        jumping = through_saccades(fit, seen, key.levels[middle], reach) if is_weak else None
        finer = fit
        if jumping:
            finer = with_jump_timed(_settled(jumping, *levels[middle], _BRISK, steps=2)[0], *levels[0])
        for pair in levels[:middle][:0:-1]:
            finer = _settled(finer, *pair, _BRISK)[0]
        found = checked(
            *_settled(finer, *levels[0], _BRISK if jumping else DRIFTS, (False, True)), frame, key, camera
        )
        if found.fault != "torn":
            break
    return found


def _settled(
    fit: Fit,
    level: Level,
    key: Level,
    drifts: Sequence[float],
    curves: Sequence[bool] = (False,),
    steps: int = MAX_STEPS,
) -> tuple[Fit, Comparison]:
    """The fit, and what its last step was taken from."""
    coordinates = fit.motion.coordinates(fit.coefficients, level)
    for _ in range(steps):
        seen = Comparison.of(level, key, coordinates)
        fit = fit.stepped(seen, drifts, curves)
        coordinates, inside = fit.motion.coordinates(fit.coefficients, level), seen.inside[::4, ::4]
        moves = (coordinates[:, ::4, ::4] - seen.coordinates[:, ::4, ::4]) * inside
        if np.vdot(moves, moves) <= SETTLED_PX**2 * inside.sum():
            break
    return fit, seen
