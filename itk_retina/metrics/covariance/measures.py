"""FNMI, RMI, FMI and NIMI (thesis 5.1.4 to 5.1.6 and 5.4): four settings of one engine.

Each takes a pixel's neighbourhood in an image and its features for a draw from a Gaussian, whose entropy is
1/2 log det C and a constant.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any

import numpy as np

from itk_retina._util.options import Checked, checked_count, within
from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.features.gauge import Feature
from itk_retina.features.stack import PRESETS, FeatureStack, feature_names
from itk_retina.metrics.base import BoundMeasure, BoundMetric, Measure, Scored
from itk_retina.metrics.covariance.joint import JointGaussian
from itk_retina.metrics.covariance.neighbourhoods import Neighbourhoods, lattice_step, whole_windows

Radius = Annotated[int, within(0, 15)]
# Variables of one image: the covariance's analysis takes seconds beyond this.
MAX_VARIABLES = 1500

_feature = lru_cache(maxsize=256)(Feature.parse)


@dataclass(frozen=True, eq=False)
class Variates:
    """The canonical variates of two images, best correlated first.

    Attributes:
        correlations: of each pair.
        fixed, moving: the variates along the first axis: of variance 1 in `mask`, and 0 outside it.
        mask: the pixels whose neighbourhoods count.
    """

    correlations: Array
    fixed: Array
    moving: Array
    mask: Mask


@dataclass(frozen=True)
class CovarianceMeasure(Checked, Measure):
    """Of a volume, about `samples` neighbourhoods or fewer are taken, on a regular lattice.

    A pixel counts only if its whole window lies in the mask. Chance alone gives about d^2 / 2n for d
    variables an image and n pixels, so do not compare small overlaps with large ones. The radius is at most
    15, and d at most 1,500.

    This value ranks whole-pixel placements well, but its maximum over all maps can lie pixels from the truth.
    The ITK plug-in and the method "intensity" therefore climb a sampled form, except within a weighted sum.
    """

    has_gradient = True
    samples: Annotated[int, within(1000)] = field(default=200_000, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if "features" in vars(self):
            self._settle(features=feature_names(vars(self)["features"]))

    @abstractmethod
    def layout(self) -> tuple[Sequence[str], int]:
        """The features that join the intensity, and the radius of the window over them."""

    def valid_windows(self, mask: Mask) -> Mask:
        """Which windows count, by their first corners."""
        return whole_windows(mask, self.layout()[1])

    def stack(self, image: Array, mask: Mask | None, *, for_gradient: bool = False) -> FeatureStack:
        names, radius = self.layout()
        variables = (len(names) + 1) * (2 * radius + 1) ** image.ndim
        if variables > MAX_VARIABLES:
            raise InputError(
                f"metric '{self}' has {variables} variables a pixel in {image.ndim}D and the limit is "
                f"{MAX_VARIABLES}: use a smaller radius or fewer features"
            )
        return FeatureStack(image, [_feature(name) for name in names], mask, for_gradient=for_gradient)

    def neighbourhoods(self, channels: Sequence[Array], mask: Mask | None) -> Neighbourhoods:
        valid = self.valid_windows(np.ones(channels[0].shape, bool) if mask is None else mask)
        return Neighbourhoods(channels, valid, self.layout()[1], lattice_step(valid, self.samples))

    def bind(self, fixed: Array) -> BoundMetric:
        return _BoundCovariance(self, fixed)

    def score(self, fixed: Array, moving: Array, mask: Mask | None, gradient: bool) -> Scored:
        return self.score_against(self.stack(fixed, mask).channels, moving, mask, gradient)

    def score_against(self, fixed: list[Array], moving: Array, mask: Mask | None, gradient: bool) -> Scored:
        """As `score`, from the fixed image's channels."""
        stack = self.stack(moving, mask, for_gradient=gradient)
        joint = JointGaussian(self.neighbourhoods(fixed + stack.channels, mask))
        if not joint.is_determined:
            return self.unrelated, np.zeros(moving.shape)
        if not gradient:
            return joint.information, None
        return joint.canonical.information, stack.pull_back(joint.gradient())

    def variates(self, fixed: Array, moving: Array, mask: Mask | None = None, count: int = 3) -> Variates:
        """The mixes of each image's variables that agree best, as images: at most `count` pairs.

        A mix of a pixel's neighbours can shift an image, so take a radius of 0 for channels to register by.
        """
        count = checked_count(count, "count", 1)
        bound = BoundMeasure(self, fixed)
        moving, mask = bound.checked(moving, mask)
        too_small = InputError(f"the overlap is too small for metric '{self}': give a larger image or mask")
        if mask is not None and not mask.any():
            raise too_small
        stacks = [self.stack(image, mask).channels for image in (bound.fixed, moving)]
        joint = JointGaussian(self.neighbourhoods(stacks[0] + stacks[1], mask))
        if not joint.is_determined:
            raise too_small
        correlations, radius = joint.canonical.correlations[:count], joint.windows.radius
        border: Any = [(0, 0)] + [(radius, radius)] * moving.ndim
        first, second = (np.pad(images, border) for images in joint.variates(np.ones(len(correlations))))
        return Variates(correlations, first, second, np.pad(joint.windows.valid, radius))


class _BoundCovariance(BoundMeasure):
    """Keeps the fixed image's features for as long as the mask stays the same."""

    metric: CovarianceMeasure
    _kept: tuple[Any, list[Array]] | None = None

    def _score(self, moving: Array, mask: Mask | None, gradient: bool) -> Scored:
        key = None if mask is None else np.packbits(mask).tobytes()
        kept = self._kept
        if kept is None or kept[0] != key:
            kept = self._kept = key, self.metric.stack(self.fixed, mask).channels
        return self.metric.score_against(kept[1], moving, mask, gradient)


@dataclass(frozen=True)
class FNMI(CovarianceMeasure):
    """Feature neighbourhood MI: the intensity and gauge derivatives, over a window around each pixel.

    Args:
        features: gauge derivatives such as "Lw:2", or the name of a preset.
        radius: of the window, in pixels.
        samples: the most neighbourhoods to take of a volume.

    Examples:
        >>> import numpy as np
        >>> from itk_retina import metrics
        >>> image = np.random.default_rng(0).random((64, 64))
        >>> fnmi = metrics.FNMI(features=["Lw:1", "Lww:2"], radius=1)
        >>> fnmi(image, 1 - image) > 10 * fnmi(image, image[::-1])  # inverted contrast still matches
        True
    """

    name = "fnmi"
    features: Sequence[str] = PRESETS["thesis"]
    radius: Radius = 1

    def layout(self) -> tuple[Sequence[str], int]:
        return self.features, self.radius


@dataclass(frozen=True)
class RMI(CovarianceMeasure):
    """Regional MI: the intensities in a window around each pixel.

    Args:
        radius: of the window, in pixels.
        samples: the most neighbourhoods to take of a volume.

    Examples:
        >>> import numpy as np
        >>> from itk_retina import metrics
        >>> image = np.random.default_rng(0).random((64, 64))
        >>> shifted = np.roll(image, 1, axis=1)  # within the window, so most of it is still seen
        >>> metrics.RMI(radius=1)(image, shifted) > 10 * metrics.RMI(radius=0)(image, shifted)
        True
    """

    name = "rmi"
    radius: Radius = 1

    def layout(self) -> tuple[Sequence[str], int]:
        return (), self.radius


@dataclass(frozen=True)
class FMI(CovarianceMeasure):
    """Feature MI: the intensity and gauge derivatives at each pixel, without its neighbours.

    Args:
        features: gauge derivatives such as "Lw:2", or the name of a preset.
        samples: the most neighbourhoods to take of a volume.

    Examples:
        >>> import numpy as np
        >>> from itk_retina import metrics
        >>> image = np.random.default_rng(0).random((64, 64))
        >>> metrics.FMI(["Lw:2"])(image, image**2) == metrics.FNMI(["Lw:2"], radius=0)(image, image**2)
        True
    """

    name = "fmi"
    features: Sequence[str] = PRESETS["thesis"]

    def layout(self) -> tuple[Sequence[str], int]:
        return self.features, 0


@dataclass(frozen=True)
class NIMI(CovarianceMeasure):
    """Neighbourhood incorporated MI: each pixel's intensity and the mean of a window around it.

    Args:
        radius: of the window whose mean is taken, in pixels.
        samples: the most neighbourhoods to take of a volume.

    Examples:
        >>> import numpy as np
        >>> from itk_retina import metrics
        >>> image = np.random.default_rng(0).random((64, 64))
        >>> metrics.NIMI()(image, image**2) > metrics.NIMI()(image, image[::-1])
        True
    """

    name = "nimi"
    radius: Radius = 1

    def layout(self) -> tuple[Sequence[str], int]:
        return [f"mean:{self.radius}"] if self.radius else [], 0

    def valid_windows(self, mask: Mask) -> Mask:
        if min(mask.shape) <= 2 * self.radius:
            return np.zeros_like(mask)
        return np.pad(whole_windows(mask, self.radius), self.radius)
