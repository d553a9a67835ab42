"""What the retinal stages compare on a view: orientations, canonical variates, and windows of either."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array, Mask
from itk_retina.features.vessels import bands, detail, orientation
from itk_retina.images.pyramid import Level
from itk_retina.metrics.covariance.gaussian import information_weights
from itk_retina.metrics.covariance.joint import JointGaussian
from itk_retina.metrics.covariance.neighbourhoods import Neighbourhoods
from itk_retina.stages.block_matching import Matches, Windows
from itk_retina.stages.overlap import View

# A window and its reach to both sides make 32 pixels, the size of a fast FFT.
WINDOWS = Windows(ndim=2, width=20, reach=6, step=20)
MIN_COVER = 0.35
# No variate or cell counts as better correlated than this, so that none drowns the rest.
MAX_CORRELATION = 0.9
# The features are smooth, so every other row and column serves, and this many pixels are one sample.
SAMPLE_STEP, PIXELS_PER_SAMPLE = 2, 12
# So many pixels fix the covariance of ten features to about a hundredth.
SAMPLES = 10_000


def orientations(view: View) -> list[Array]:
    return [orientation(detail(level.pixels, level.mask), level.mask) for level in (view.fixed, view.moving)]


def vessel_features(level: Level) -> Array:
    return bands(detail(level.pixels, level.mask), level.mask)


class ViewFeatures:
    """Some channels of both images of a view, and FNMI's engine on them at a radius of 0."""

    def __init__(self, view: View, channels: Callable[[Level], Array] = vessel_features) -> None:
        self._stacks = fixed, moving = side_by_side(channels, (view.fixed, view.moving))
        self._area = np.count_nonzero(view.core)
        step = max(SAMPLE_STEP, math.isqrt(self._area // SAMPLES))
        self._joint = JointGaussian(Neighbourhoods([*fixed, *moving], view.core, 0, step, single=True))

    @property
    def total_information(self) -> float:
        """The feature mutual information in nats, times the number of independent samples."""
        return self._joint.information * self._area / PIXELS_PER_SAMPLE

    def weights(self, count: int) -> Array:
        """How much each of the first pairs of canonical variates counts."""
        return information_weights(np.minimum(self._joint.canonical.correlations[:count], MAX_CORRELATION))

    def variates(self, gains: Array) -> list[Array]:
        """Each image's first canonical variates along the first axis, each times its gain."""
        mixes = (each.astype(np.float32) for each in self._joint.mixes(gains))
        return [np.tensordot(mix, stack, 1) for mix, stack in zip(mixes, self._stacks, strict=True)]


def weighted_variates(view: View, count: int) -> list[Array] | None:
    """The first canonical variates of both images as channels, last, scaled by the root of their weights.

    None if the images have nothing to correlate.
    """
    features = ViewFeatures(view)
    weights = features.weights(count)
    if len(weights) < count or not weights.any():
        return None
    return [cv2.merge([*planes]) for planes in features.variates(np.sqrt(weights))]


def matched(images: Sequence[Array], inside: Mask, windows: Windows = WINDOWS) -> Matches:
    """Block matching of a fixed and a moving image of two channels, where the fixed one is `inside`."""
    return windows.match(images[0] * inside[..., None], images[1], windows.cover(inside) >= MIN_COVER)
