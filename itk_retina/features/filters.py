"""Separable filters in any number of dimensions, each with its exact transpose. Borders are mirrored."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from itk_retina._util.options import checked_number
from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError

# The weights of the pixels from -radius to radius. A tuple, so that it can key a cache.
Kernel = tuple[float, ...]

# A Gaussian is cut off at this many sigmas, as in SciPy.
TRUNCATE = 4
# Wider than any image needs, and keeps the kernel small.
MAX_SMOOTHING_PX = 2000
# Outputs of one matrix product: enough to keep BLAS busy, few enough that the band's zeros cost little.
_BLOCK = 24
# In single precision these lengths are quicker in OpenCV's general filter, which may take a DFT from 50 on.
_TWO_PASSES = range(17, 50)


def as_float(array: Array) -> Array:
    """Single precision stays as it is, for speed and memory; all else becomes double."""
    return np.asarray(array, dtype=np.float32 if array.dtype == np.float32 else np.float64)


def smooth(array: Array, sigma: float | Sequence[float]) -> Array:
    """Gaussian smoothing. `sigma` is in pixels: one number, or one an axis in NumPy's order; 0 skips an axis.

    A last axis of at most four is channels and is left alone, unless it is given a sigma of its own.
    """
    array = as_float(np.asarray(array))
    sigmas = np.asarray(sigma)
    axes = array.ndim - (array.ndim > 2 and array.shape[-1] <= 4 and sigmas.size != array.ndim)
    if sigmas.shape not in ((), (axes,)):
        raise InputError(f"sigma is {sigma!r}: expected one number, or {axes} of them")
    kernels = [
        gaussian_kernel(checked_number(each, "sigma", 0, MAX_SMOOTHING_PX))
        for each in np.broadcast_to(sigmas, axes).tolist()
    ]
    return separable(array, kernels)


@lru_cache(maxsize=256)
def gaussian_kernel(sigma: float, order: int = 0) -> Kernel:
    """A sampled Gaussian or one of its derivatives."""
    # Higher derivatives have longer tails.
    radius = int((TRUNCATE + (order / 2 if order > 1 else 0)) * sigma + 0.5)
    if radius == 0:
        return (1.0,)
    x = np.arange(-radius, radius + 1) / sigma
    gaussian = np.exp(-0.5 * x**2)
    gaussian /= gaussian.sum()
    if order == 0:
        return tuple(gaussian.tolist())
    hermite = [np.ones_like(x), x]
    for n in range(1, order):
        hermite.append(x * hermite[n] - n * hermite[n - 1])
    # Without its mean, the sampled derivative of a constant is zero too.
    mean = 0 if order % 2 else hermite[order] @ gaussian
    return tuple(((hermite[order] - mean) * gaussian / sigma**order).tolist())


def separable(array: Array, kernels: Sequence[Kernel], *, transposed: bool = False) -> Array:
    """Correlate the leading axes of a float array with a kernel each."""
    if len(kernels) == 2 and not transposed:
        down, across = (_weights(kernel, array.dtype) for kernel in kernels)
        if array.dtype == np.float32 and len(down) in _TWO_PASSES and len(across) in _TWO_PASSES:
            rows = cv2.filter2D(array, -1, across[None], borderType=cv2.BORDER_REFLECT)
            return cv2.filter2D(rows, -1, down[:, None], borderType=cv2.BORDER_REFLECT).reshape(array.shape)
        return cv2.sepFilter2D(array, -1, across, down, borderType=cv2.BORDER_REFLECT).reshape(array.shape)
    for axis, kernel in enumerate(kernels):
        array = _filter_axis(array, kernel, axis, transposed)
    return array


@lru_cache(maxsize=256)
def _weights(kernel: Kernel, dtype: np.dtype) -> Array:
    return np.array(kernel, dtype)


def _filter_axis(array: Array, kernel: Kernel, axis: int, transposed: bool) -> Array:
    """A product with a band matrix: as quick as OpenCV, for any axis, and easy to transpose."""
    length = array.shape[axis]
    source = array.reshape(int(np.prod(array.shape[:axis])), length, -1)
    result = np.empty(source.shape, array.dtype)
    for outputs, inputs, matrix in _band(kernel, length, transposed, array.dtype.name):
        if axis == array.ndim - 1:
            np.matmul(source[:, inputs, 0], matrix, out=result[:, outputs, 0])
        else:
            np.matmul(matrix.T, source[:, inputs], out=result[:, outputs])
    return result.reshape(array.shape)


@lru_cache(maxsize=256)
def _band(kernel: Kernel, length: int, transposed: bool, dtype: str) -> list[tuple[slice, slice, Array]]:
    """The filter's matrix in blocks: which outputs, from which inputs, by which (input, output) weights."""
    radius = len(kernel) // 2
    mirrored = np.pad(np.arange(length), radius, "symmetric")
    blocks: list[tuple[slice, slice, Array]] = []
    for start in range(0, length, _BLOCK):
        stop = min(start + _BLOCK, length)
        low, high = max(start - radius, 0), min(stop + radius, length)
        if high - low == _BLOCK + 2 * radius and start > radius + _BLOCK and high < length:
            matrix = blocks[-1][2]  # away from both borders, all blocks are alike
        else:
            centres = np.arange(low, high)[:, None]
            square = np.zeros((high - low, high - low + 2 * radius))
            read = mirrored[centres + np.arange(len(kernel))]
            np.add.at(square, (centres - low, read - low + radius), kernel)
            square = square[:, radius : radius + high - low]
            matrix = np.ascontiguousarray(
                (square if transposed else square.T)[:, start - low : stop - low], dtype
            )
        blocks.append((slice(start, stop), slice(low, high), matrix))
    return blocks


def masked_mean(pixels: Array, mask: Mask, sigma_px: float | list[float]) -> Array:
    """Gaussian smoothing that sees only the mask's pixels."""
    weight, sigmas = mask.astype(np.float32), np.broadcast_to(sigma_px, mask.ndim).tolist()
    return smooth(pixels * weight, sigmas) / (smooth(weight, sigmas) + 1e-6)


def magnitude(components: Sequence[Array]) -> Array:
    """Not by `cv2.magnitude`, whose last bit depends on where the arrays lie in memory."""
    rows = [component.reshape(len(component), -1) for component in components]
    squares = cv2.multiply(rows[0], rows[0])
    for component in rows[1:]:
        cv2.accumulateSquare(component, squares)
    return cv2.sqrt(squares, squares).reshape(components[0].shape)
