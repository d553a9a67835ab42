"""The Gaussian of two images' neighbourhoods, behind the covariance measures and the retinal stages."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from itk_retina._util.types import Array
from itk_retina.metrics.covariance.gaussian import (
    MAX_SQUARED_CORRELATION,
    Canonical,
    canonical,
    information,
    information_weights,
)
from itk_retina.metrics.covariance.neighbourhoods import Neighbourhoods


@dataclass(frozen=True, eq=False)
class JointGaussian:
    """The channels of `windows` are the fixed image's, and then as many of the moving image's."""

    windows: Neighbourhoods

    @property
    def is_determined(self) -> bool:
        """With no more pixels than variables, any two images would match perfectly."""
        return self.windows.count > self.windows.size

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return self.windows.moments()

    @property
    def information(self) -> float:
        """The mutual information in nats."""
        return information(self._moments[1], self.windows.size // 2)

    @cached_property
    def canonical(self) -> Canonical:
        return canonical(self._moments[1], self.windows.size // 2)

    def gradient(self) -> Array:
        """The derivative of the information by each pixel of each moving channel."""
        pairs = self.canonical
        # For variates u and v of correlation rho, dI = rho / (1 - rho^2) E[(u - rho v) dv].
        rho = pairs.correlations[:, None]
        gain = (
            np.where(rho < np.sqrt(MAX_SQUARED_CORRELATION), information_weights(rho), 0) / self.windows.count
        )
        residual = np.hstack([pairs.fixed_weights, -rho * pairs.moving_weights])
        return self.windows.scattered(pairs.moving_weights.T @ (gain * residual), self._moments[0])

    def mixes(self, gains: Array) -> list[Array]:
        """For each image, a row of weights for each of its first canonical variates, times its gain."""
        sides = self.canonical.fixed_weights, self.canonical.moving_weights
        return [weights[: len(gains)] * gains[:, None] for weights in sides]

    def variates(self, gains: Array) -> list[Array]:
        """Each image's `mixes` along the first axis: centred, and zero where a window does not count."""
        windows, half = self.windows, len(self.windows.channels) // 2
        sides = windows.channels[:half], windows.channels[half:]
        return [
            replace(windows, channels=channels, step=1).mixed(mixes, mean)
            for channels, mixes, mean in zip(
                sides, self.mixes(gains), np.split(self._moments[0], 2), strict=True
            )
        ]
