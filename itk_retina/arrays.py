"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
# (N, 2) or (N, 3) as x, y[, z]; in pixels, (0, 0) is the centre of the top-left pixel.
Points = NDArray[np.float64]
