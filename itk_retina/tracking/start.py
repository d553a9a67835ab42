"""What a few frames say of a series: what is fixed to the camera, and which frame is a good key."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina.images.pyramid import Level
from itk_retina.tracking.check import DARK, Track
from itk_retina.tracking.frame import Camera, Frame
from itk_retina.tracking.pattern import with_common_pattern, with_fitted_pattern
from itk_retina.tracking.track import tracked
from itk_retina.transforms import Map, Transform

MAX_PROBES = 4
# Motion under a pattern is believed if it leaves less than this fraction of what the plain match does.
BETTER = 0.8
# The pattern and the motions are fitted in turn while what is left falls to this fraction, so often at most.
SETTLED, MAX_ROUNDS = 0.95, 4
# A frame with under this fraction of the usual sharpness is no key.
SHARP = 0.92


@dataclass(frozen=True, eq=False)
class Trial:
    """The `tracks` of the other samples on one of them, the `probe`."""

    camera: Camera
    probe: int
    tracks: Mapping[int, Track]

    @property
    def followed(self) -> dict[int, Track]:
        return {index: track for index, track in self.tracks.items() if not track.fault}

    @property
    def lit(self) -> int:
        return sum(track.fault != "dark" for track in self.tracks.values())

    @property
    def steady(self) -> dict[int, Track]:
        return {index: track for index, track in self.followed.items() if not track.saccade}

    @property
    def maps(self) -> dict[int, Transform]:
        return {self.probe: Map.identity()} | {index: each.map for index, each in self.followed.items()}

    @property
    def moves(self) -> bool:
        """Whether a fair part of the samples lies clearly elsewhere than the probe."""
        return sum(self.camera.moves(each.map) for each in self.followed.values()) > self.lit / 4


def started(size: tuple[int, ...], samples: Mapping[int, Level], wanted: int) -> Trial:
    """From some `shrunk` frames. The `wanted` one is the last to be a probe, so that it is judged."""
    order = _lit(samples)
    camera = Camera.of(size, [samples[index] for index in order])
    middle = order[len(order) // 2]
    probes = sorted(order, key=lambda index: (index == wanted, order.index(index) % 2, abs(index - middle)))
    trial = _trial(camera, samples, probes)
    if common := with_common_pattern(camera, {index: samples[index] for index in order}):
        trial = _explained(trial, common, samples, probes)
    fitted, residual = with_fitted_pattern(trial.camera, samples, trial.maps)
    # What is at rest cannot be told from a pattern.
    for _ in range(MAX_ROUNDS if trial.moves and fitted.pattern is not None else 0):
        trial, before = _trial(fitted, samples, [trial.probe, *probes]), residual
        fitted, residual = with_fitted_pattern(fitted, samples, trial.maps)
        if residual > SETTLED * before:
            break
    return trial


def _lit(samples: Mapping[int, Level]) -> list[int]:
    """Blinks may be most of the samples. Pixels that can be negative say nothing of the light."""
    light = {index: float(level.pixels.mean()) for index, level in sorted(samples.items())}
    is_signed = any(level.pixels.min() < 0 for level in samples.values())
    return [index for index in light if is_signed or light[index] >= DARK * sorted(light.values())[-2]]


def _explained(plain: Trial, common: Camera, samples: Mapping[int, Level], probes: list[int]) -> Trial:
    """What the samples share is either an eye at rest, as the `plain` trial has it, or the camera's."""
    freed, blanked = _trial(common, samples, probes[:2]), replace(common, pattern=None)
    if freed.moves:
        less = with_fitted_pattern(common, samples, freed.maps)[1]
        more = with_fitted_pattern(blanked, samples, plain.maps)[1]
        if less < BETTER * more or len(plain.followed) < len(freed.followed) / 2:
            return freed
    # A retina at rest still matches without its boldest lines. Different eyes under an overlay do not.
    bare = _trial(blanked, samples, [plain.probe])
    if len(bare.followed) < bare.lit / 3:
        return freed
    return bare if bare.moves and not plain.moves else plain


def key_of(trial: Trial, samples: Mapping[int, Level], wanted: int, *, insist: bool) -> int:
    """The `wanted` sample if it is a good key, or is sound and the user's choice; else the first good one."""
    camera, tracks = trial.camera, trial.followed
    if wanted not in trial.tracks or not tracks:
        return trial.probe
    least = SHARP * np.median([each.sharpness for each in tracks.values()])
    if trial.tracks[wanted].fault == "unmatched":  # it may only lie far from the probe
        own, others = camera.frame(samples[wanted]), sorted(tracks, key=lambda index: tracks[index].overlap)
        tried = (tracked(own, camera.frame(samples[index]), camera) for index in others[:MAX_PROBES])
        tracks |= {wanted: found} if (found := next((each for each in tried if not each.fault), None)) else {}
    # Where no frame is steady, the steadier ones will do.
    most = 1.5 * np.sort([each.saccade for each in tracks.values()])[min(1, len(tracks) - 1)]
    good = [
        index
        for index, each in tracks.items()
        if each.sharpness >= least and each.verdict.status == "ok" and each.saccade <= most
    ]
    return wanted if wanted in (tracks if insist else good) else min(good, default=trial.probe)


def _trial(camera: Camera, samples: Mapping[int, Level], probes: list[int]) -> Trial:
    """With the first probe that many of the samples follow, and some without a saccade, or else the best."""
    frames: dict[int, Frame] = dict(
        zip(samples, side_by_side(camera.frame, [*samples.values()]), strict=True)
    )
    trials: list[Trial] = []
    waiting = [*dict.fromkeys(probes)]
    while waiting and len(trials) < MAX_PROBES:
        probe = waiting.pop(0)
        others = [index for index in frames if index != probe]
        follow = partial(tracked, key=frames[probe], camera=camera)
        tracks = side_by_side(follow, [frames[index] for index in others])
        trials.append(last := Trial(camera, probe, dict(zip(others, tracks, strict=True))))
        if len(last.followed) >= last.lit / 3:
            if len(last.steady) >= min(2, last.lit):
                break
            # The probe's own jump is in every track, so the steadiest sample has the least.
            waiting.sort(key=lambda index: last.followed[index].saccade if index in last.followed else np.inf)
    return max(trials, key=lambda each: len(each.followed) + 2 * len(each.steady))
