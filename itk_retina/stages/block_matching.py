"""Block matching in 2D and 3D: each window of one image, correlated with the other at every nearby shift."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina._util.types import Array, Mask, Points
from itk_retina.transforms.lattice import along_axes, lattice

# A match this near to no shift is where the map puts it.
NEAR_PX = 1.5


@dataclass(frozen=True, eq=False)
class Matches:
    """For each window: its centre on the grid, and the sum of the images' products at each of `shifts`.

    `correlations` are the normalised sums at no shift. `chance` is the root mean square of a window's sums
    over all cyclic shifts and phases, which is their size between unrelated images.
    """

    windows: "Windows"
    centres: Points
    sums: Array
    correlations: Array
    chance: Array

    @property
    def scores(self) -> Array:
        """The sums over `chance`: about 1 by chance in any window, be it of one vessel or a dense texture."""
        return self.sums / self.chance[:, None]


@dataclass(frozen=True)
class Windows:
    """Squares or cubes `width` pixels wide and `step` apart, each shifted by up to `reach` each way."""

    ndim: int
    width: int
    reach: int
    step: int

    @cached_property
    def shifts(self) -> Points:
        """No shift is the middle one."""
        return lattice([np.arange(-self.reach, self.reach + 1.0)] * self.ndim)

    @cached_property
    def distances(self) -> Array:
        return np.linalg.norm(self.shifts, axis=1)

    def at_rest(self, scores: Array) -> Array:
        """Each window's score at no shift."""
        return scores[:, len(self.shifts) // 2]

    def peaks(self, scores: Array) -> tuple[Array, Array]:
        """Each window's best score within `NEAR_PX`, and its best at any shift."""
        return scores[:, self.distances < NEAR_PX].max(axis=1), scores.max(axis=1)

    def cover(self, mask: Mask) -> Array:
        """The fraction of each window that lies in the mask, as a small image."""
        members = [_members(self, length) for length in mask.shape[::-1]]
        return along_axes(mask.astype(np.float32), members) / np.minimum(mask.shape, self.width).prod()

    def match(self, fixed: Array, moving: Array, chosen: Mask) -> Matches:
        """Correlate the `chosen` windows of aligned float32 images, with an even number of channels last."""
        n, span = self.ndim, self.width + 2 * self.reach
        around = np.ascontiguousarray(self._tiles(moving, self.reach)[chosen])
        own = np.zeros_like(around)
        own[:, *(slice(self.width),) * n] = self._tiles(fixed, 0)[chosen]
        cross = _cross_spectra(around, own)
        # Few of the cyclic shifts are within reach, and a matrix transforms back to just those.
        waves = np.exp(2j * np.pi / span * np.outer(np.arange(2 * self.reach + 1), np.arange(span))) / span
        sums = along_axes(cross, [waves.astype(np.complex64)] * n).real.reshape(len(own), len(self.shifts))
        energies = _energies(own) * _energies(around[:, *(slice(self.reach, -self.reach),) * n])
        corners = np.argwhere(chosen) * self.step - self._spare(fixed) // 2
        return Matches(
            self,
            corners[:, ::-1] + (self.width - 1) / 2,
            sums,
            np.clip(self.at_rest(sums) / (np.sqrt(energies) + 1e-9), -1, 1),
            np.sqrt(_energies(cross.view(np.float32)) / 2) / span**n + 1e-9,  # by Parseval's theorem
        )

    def spare(self, length: int) -> int:
        """How many pixels an axis lacks for whole windows."""
        return -(length - self.width) % self.step + max(self.width - length, 0) // self.step * self.step

    def _spare(self, image: Array) -> Array:
        return np.array([self.spare(length) for length in image.shape[: self.ndim]])

    def _tiles(self, image: Array, margin: int) -> Array:
        """Every window with a margin: the windows' axes, those within a window, and then the channels."""
        n, spare = self.ndim, self._spare(image)
        padded = np.zeros((*(image.shape[:n] + spare + 2 * margin), image.shape[n]), image.dtype)
        padded[*map(slice, spare // 2 + margin, spare // 2 + margin + image.shape[:n])] = image
        views = sliding_window_view(padded, (self.width + 2 * margin,) * n, tuple(range(n)))
        return np.moveaxis(views[(slice(None, None, self.step),) * n], n, -1)


@lru_cache(maxsize=256)
def _members(windows: Windows, length: int) -> Array:
    """For each window along an axis, 1 at its pixels."""
    spare = windows.spare(length)
    starts = np.arange(0, length + spare - windows.width + 1, windows.step) - spare // 2
    within = np.arange(length) - starts[:, None]
    return ((within >= 0) & (within < windows.width)).astype(np.float32)


def _cross_spectra(around: Array, own: Array) -> Array:
    """Of each window, summed over pairs of channels that are taken as complex ones."""
    first, second = _spectra(around), _spectra(own)
    first *= np.conjugate(second, out=second)
    return first.sum(axis=-1) if first.shape[-1] > 1 else first[..., 0]


def _spectra(windows: Array) -> Array:
    if windows.shape[3:] == (2,):  # OpenCV is quicker on such small planes, and SciPy slow to import
        spectra = np.empty_like(windows)
        for window, spectrum in zip(windows, spectra, strict=True):
            cv2.dft(window, spectrum)
        return spectra.view(np.complex64)
    from scipy.fft import fftn

    return fftn(windows.view(np.complex64), axes=range(1, windows.ndim - 1))


def _energies(windows: Array) -> Array:
    axes = list(range(windows.ndim))
    return np.einsum(windows, axes, windows, axes, [0])
