"""Many frames of one camera, each followed on a key frame. The first key is the series' reference."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import Self

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array, Mask
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Level
from itk_retina.images.resample import resize_mask
from itk_retina.tracking.average import Average, resampled
from itk_retina.tracking.check import MISSED, UNFOLLOWED, Track
from itk_retina.tracking.frame import MIN_SIDE_PX, Camera, Frame, shrunk
from itk_retina.tracking.start import key_of, started
from itk_retina.tracking.track import tracked
from itk_retina.transforms import Map, Transform
from itk_retina.verdict import Verdict

# So many frames, spread over the series, show what the camera adds and which frame is a good reference.
SAMPLES = 10
# Frames are read in order, so many or so many values at a time, and resampled side by side.
BATCH, BATCH_VALUES = 16, 2**22
# A frame with under this fraction of the usual sharpness is blurred.
BLURRED = 0.85
# A frame that shares less than this with its key is tried on a nearer one.
SCANT = 0.4
# A further key is tried on the frames beyond it, ever more sparsely, until it has missed so many in a row.
PATIENCE = 6
# One that shares more than this with its own key shows little that is new, and may miss only once.
NEAR = 0.7
# Errors add up from key to key, so no frame lies more than this many from the reference.
MAX_STEPS = 24

# For a frame's index: the image and, if not all of it counts, a mask of what does.
Reader = Callable[[int], tuple[Image, Mask | None]]


@dataclass(eq=False)
class Series:
    """Attributes:
    read: gives a frame.
    reference: the index of the first key.
    tracks, keys: by index, what became of each other frame, and which key that was on.
    tick: is called for each frame that is followed.
    """

    read: Reader
    camera: Camera
    reference: int
    tracks: dict[int, Track] = field(default_factory=dict)
    keys: dict[int, int] = field(default_factory=dict)
    tick: Callable[[], object] = lambda: None
    _tried: set[int] = field(default_factory=set)
    _unlit: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        read: Reader,
        indices: Sequence[int],
        wanted: int | None = None,
        tick: Callable[[], object] = lambda: None,
        *,
        surely: bool = False,
    ) -> Self | None:
        """Follow the frames of the commonest size, unless a sample shows them to be no series.

        The reference is the `wanted` frame unless that is bad, and by default an early, sharp and steady one.
        With `surely` they are a series whatever the sample shows.
        """
        first = indices[0] if wanted is None else wanted
        chosen = sorted({first, *(indices[round(at)] for at in np.linspace(0, len(indices) - 1, SAMPLES))})
        found = {index: _shrunk(*read(index)) for index in chosen}
        sizes = [size for size, _ in found.values()]
        size = max(sizes, key=sizes.count)
        samples = {index: level for index, (own, level) in found.items() if own == size and level}
        if len(samples) < 2 or min(samples[min(samples)].size) < MIN_SIDE_PX:
            return None
        trial = started(size, samples, first)
        reference = key_of(trial, samples, first, insist=wanted is not None)
        series = cls(read, trial.camera, reference, tick=tick)
        # A gaze that sweeps leaves the samples far apart, but not a frame and the next.
        if not (surely or len(trial.followed) >= trial.lit / 3 or series.is_one(indices)):
            return None
        series._follow(reference, [index for index in indices if index != reference], samples)
        series._spread()
        return series

    @property
    def unfollowed(self) -> list[int]:
        """The frames that look sound, so that another method may place them."""
        return sorted(index for index, track in self.tracks.items() if track.fault in UNFOLLOWED)

    @property
    def followed(self) -> list[int]:
        """With the reference."""
        return sorted([self.reference, *(index for index, track in self.tracks.items() if not track.fault)])

    @property
    def missed(self) -> int:
        """How many frames show something that was not followed."""
        return sum(track.fault in MISSED for track in self.tracks.values())

    def forget(self, indices: Iterable[int]) -> None:
        """Leave unfollowed frames to others."""
        for index in indices:
            del self.tracks[index], self.keys[index]

    def is_one(self, indices: Sequence[int]) -> bool:
        """Whether most of these frames match the next of them, as those of a series do."""
        pairs = [*pairwise(indices)]
        tracks = [
            tracked(self._frame(later), self._frame(earlier), self.camera)
            for earlier, later in pairs[:: -(-2 * len(pairs) // SAMPLES)]
            if all(self.read(index)[0].geometry.size == self.camera.size for index in (earlier, later))
        ]
        return sum(not track.fault for track in tracks) > len(tracks) / 2

    def shown(self, index: int) -> Mask:
        """Where a frame shows retina, on a grid that spans it. Most frames share the camera's own array."""
        aperture = self.camera.aperture
        if index not in self._unlit:
            return aperture
        return np.unpackbits(self._unlit[index], count=aperture.size).reshape(aperture.shape).view(np.bool_)

    def adopt(self, index: int, to_reference: Transform, verdict: Verdict) -> None:
        """Take a frame that another method has placed, as a key for the unfollowed ones like it."""
        self.tracks[index], self.keys[index] = Track(None, to_reference, verdict, SCANT), self.reference
        self._walk(index, sorted(self.unfollowed, key=lambda other: abs(other - index)))
        self._spread()

    def _spread(self) -> None:
        """Reach the frames that have wandered off a key, by making keys of their followed neighbours."""
        self._drop_blurred()
        while fresh := [each for each in self._frontier() if each[0] not in self._tried]:
            for key, way in fresh:
                ahead = (index for index in sorted(self.tracks)[::way] if (index - key) * way > 0)
                self._walk(key, (index for index in ahead if self._is_wanting(index)))
            self._tried |= {key for key, _ in fresh}
        self._drop_blurred()

    def to_reference(self, index: int) -> Transform:
        """From a followed frame's pixels to the reference's."""
        found: Transform = Map.identity()
        while index != self.reference:
            found, index = found.then(self.tracks[index].map), self.keys[index]
        return found

    def mean(self) -> Array:
        """Of the reference and the frames that were followed, on its grid and in its pixel type."""
        own = self.read(self.reference)[0].pixels
        average, size = Average(own), self.camera.size

        def aligned(item: tuple[int, Array]) -> tuple[Array, Mask]:
            index, pixels = item
            return resampled(
                pixels, resize_mask(self.shown(index), size), self.to_reference(index).inverse, size
            )

        for batch in batches(self.followed, own.size):
            frames = [(index, self.read(index)[0].pixels) for index in batch]
            for each in side_by_side(aligned, [item for item in frames if item[1].shape == own.shape]):
                average.add(*each)
        return average.mean(own.dtype)

    def _frame(self, index: int, level: Level | None = None) -> Frame:
        frame = self.camera.frame(level or shrunk(*self.read(index)))
        if not np.array_equal(frame.shown, self.camera.aperture):
            self._unlit[index] = np.packbits(frame.shown)
        return frame

    def _follow(self, key: int, indices: Sequence[int], samples: dict[int, Level]) -> None:
        fixed, waiting, turn = self._frame(key, samples[key]), iter(indices), threading.Lock()

        def follow_next(_: int) -> None:
            with turn:  # a video is read in order, while the other thread follows a frame
                index = next(waiting)
                given = None if index in samples else self.read(index)
                self.tick()
            if given is None or given[0].geometry.size == self.camera.size:
                frame = self._frame(index, shrunk(*given) if given else samples[index])
                self.tracks[index], self.keys[index] = tracked(frame, fixed, self.camera), key

        side_by_side(follow_next, indices)

    def _frontier(self) -> list[tuple[int, int]]:
        """Each well followed frame that is the last before a wanting one, and which way that lies."""
        found: list[tuple[int, int]] = []
        for way in (1, -1):
            last = None
            for index in sorted(self.tracks)[::way]:
                track = self.tracks[index]
                if self._is_wanting(index):
                    found += [] if last is None else [(last, way)]
                    last = None
                elif track.verdict.status == "ok" and not track.saccade:
                    last = index
        return found

    def _is_wanting(self, index: int) -> bool:
        track = self.tracks[index]
        return track.fault in MISSED or (not track.fault and track.overlap < SCANT)

    def _walk(self, key: int, indices: Iterable[int]) -> None:
        """Follow frames on a further key, where that does better, for as long as it does."""
        fixed, misses, above = self._frame(key), 0, [key]
        while above[-1] in self.keys:
            above.append(self.keys[above[-1]])
        if len(above) > MAX_STEPS:
            return
        patience = 1 if key in self.tracks and self.tracks[key].overlap > NEAR else PATIENCE
        waiting = (index for index in indices if index not in above)
        while (index := next(islice(waiting, 2**misses // 4, None), None)) is not None:
            found, before = tracked(self._frame(index), fixed, self.camera), self.tracks[index]
            # What was wrong with a frame may only lie beyond this key.
            least = NEAR if before.fault in ("torn", "bent") else 0 if before.fault else SCANT
            if found.overlap > max(1.25 * before.overlap, least):
                self.tracks[index], self.keys[index], misses = found, key, 0
            elif (misses := misses + 1) == patience:
                return

    def _drop_blurred(self) -> None:
        """Sharpness is that of a pair, so it is judged among the frames of one key."""
        by_key: dict[int, list[int]] = {}
        for index, track in self.tracks.items():
            if not track.fault and track.sharpness:
                by_key.setdefault(self.keys[index], []).append(index)
        for indices in by_key.values():
            usual = np.median([self.tracks[index].sharpness for index in indices])
            for index in indices:
                if self.tracks[index].sharpness < BLURRED * usual and index not in by_key:
                    self.tracks[index] = replace(self.tracks[index], fault="blurred")


def batches(indices: Iterable[int], values: int) -> Iterator[list[int]]:
    """For frames of so many values each."""
    waiting = iter(indices)
    while batch := list(islice(waiting, min(max(BATCH_VALUES // values, 2), BATCH))):
        yield batch


def _shrunk(image: Image, mask: Mask | None) -> tuple[tuple[int, ...], Level | None]:
    return image.geometry.size, shrunk(image, mask) if image.geometry.ndim == 2 else None
