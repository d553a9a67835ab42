"""What both formats say of a B-scan."""

import numpy as np

from itk_retina._util.types import Array

# The scan pattern of a circle.
CIRCULAR = 2


def ascan_means(bscan: Array) -> Array:
    """On the fourth-root scale that the device displays. Values above one mark what was not measured."""
    measured = (bscan >= 0) & (bscan <= 1)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sqrt(np.sqrt(np.where(measured, bscan, 0))).sum(axis=0) / measured.sum(axis=0))
