"""Templates correlated with a scene at every cyclic shift by FFT, in units of the sums' size by chance."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np

from itk_retina._util.types import Array

# The energy is a mean over this many pixels a side.
ENERGY_PX = 7


def fast_size(length: float) -> int:
    """The least even length from this one on that the FFT is quick at."""
    return min(base * 2 ** max(math.ceil(math.log2(length / base)), 1) for base in (4, 5, 6))


class Templates:
    """Float32 images of one or two channels that are so alike that the middle one's weights serve for all.

    `inside` is the fraction of each pixel that counts, and `shape` that of the cyclic shifts.
    """

    def __init__(self, images: Sequence[Array], inside: Array, shape: Sequence[int]) -> None:
        self.images, self.shape = images, shape
        self.weights = _weights(images[len(images) // 2], inside, shape)

    @cached_property
    def conjugates(self) -> list[list[Array]]:
        """Of the spectra, for each two images and each channel. One is the real part, one the imaginary."""
        planes = [cv2.split(image) for image in self.images]
        twos = zip(planes[::2], [*planes[1::2], planes[-1]], strict=False)
        return [
            [
                _spectrum(cv2.merge([real, -imaginary]), self.shape).conj()
                for real, imaginary in zip(*two, strict=True)
            ]
            for two in twos
        ]


class Correlator:
    """Of a scene, which is given as each of the `Templates` is."""

    def __init__(self, scene: Array, inside: Array, shape: Sequence[int]) -> None:
        self.spectra = [_spectrum(plane, shape) for plane in cv2.split(scene)]
        self.weights = _weights(scene, inside, shape)

    def scores(self, templates: Templates, least_overlap: float) -> Iterator[Array]:
        """An image for each template, zero where fewer pixels overlap; none if that is everywhere."""
        overlap, variance = map(_correlated_weights, self.weights, templates.weights)
        enough = overlap > least_overlap
        if not enough.any():  # as where two strips cross
            return
        gain = enough / (np.sqrt(np.maximum(variance, 1e-9)) * enough.size)
        for index, conjugates in enumerate(templates.conjugates):
            product = self.spectra[0] * conjugates[0]
            for spectrum, conjugate in zip(self.spectra[1:], conjugates[1:], strict=True):
                product += spectrum * conjugate
            sums = cv2.split(cv2.idft(product[..., None].view(np.float32)))
            for each in sums[: len(templates.images) - 2 * index]:
                yield np.multiply(each, gain, out=each)


def _spectrum(image: Array, shape: Sequence[int]) -> Array:
    return cv2.dft(_padded(image, shape), flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64)[..., 0]


def _weights(image: Array, inside: Array, shape: Sequence[int]) -> list[Array]:
    """The packed spectra of the mask and the local energy. Correlated, they give overlap and variance.

    Those change slowly with the shift, so they are found at every other one.
    """
    energy = cv2.blur(sum(cv2.split(image**2)), (ENERGY_PX, ENERGY_PX))
    energy = (energy + energy.sum() / max(inside.sum(), 1)) * inside / 2
    half = shape[1] // 2, shape[0] // 2
    return [cv2.dft(cv2.resize(_padded(each, shape), half)) for each in (inside, energy)]


def _correlated_weights(scene: Array, template: Array) -> Array:
    coarse = cv2.idft(cv2.mulSpectrums(scene, template, 0, conjB=True), flags=cv2.DFT_SCALE) * 4
    # The shifts are cyclic, so the interpolation wraps around.
    return cv2.pyrUp(cv2.copyMakeBorder(coarse, 1, 1, 1, 1, cv2.BORDER_WRAP))[2:-2, 2:-2]


def _padded(image: Array, shape: Sequence[int]) -> Array:
    below, right = shape[0] - image.shape[0], shape[1] - image.shape[1]
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT)
