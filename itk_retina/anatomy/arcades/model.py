"""Where the vessels of a typical eye lie and which way they run, with the disc at 0 and the fovea at 1.

Places are complex numbers, so one unit is the distance between the two, about 4.7 mm. The pattern is the same
above and below their axis, so it serves either eye.
"""

import numpy as np

from itk_retina._util.types import Array

# The disc's radius of 0.9 mm.
DISC_RADIUS = 0.19
# The vessels run like a flow from a source at the disc, of which a sink at the fovea takes this fraction.
SINK = 0.5
# The sink's pull fades over this distance, so that the periphery's vessels run straight outwards.
SINK_REACH = 5.0
# The doubled angle's von Mises concentration: most beside the disc, and this much of it less at the fovea.
CONCENTRATION, LEAST_CONCENTRATION, MACULA_SCATTER, MACULA_RADIUS = 3.5, 0.5, 0.8, 0.65
# The arcades follow a quarter ellipse of these half axes and this width, and then run level.
ARCADE_AXES, ARCADE_WIDTH, ARCADE_GAIN = (0.85, 0.9), 0.15, 2.0
# No large vessel comes within this radius of the fovea, and few run within this of the axis.
SPARED_RADIUS, SPARED_BAND = 0.4, 0.2


def course(places: Array) -> tuple[Array, Array]:
    """Natural parameters of the vessels' direction, and the logarithm of their normaliser.

    A vessel at the angle `a` has the log likelihood ratio `(first * exp(-2j * a)).real - second` to chance.
    """
    from_disc, from_fovea = np.abs(places) + 1e-6, np.abs(places - 1) + 1e-6
    source, sink = 1 / from_disc**2, SINK * np.exp(-from_fovea / SINK_REACH) / from_fovea**2
    flow = places * source - (places - 1) * sink
    concentration = (
        np.maximum(CONCENTRATION / (1 + 1.5 * from_disc), LEAST_CONCENTRATION)
        * (1 - MACULA_SCATTER * _bell(from_fovea, MACULA_RADIUS))
        * (1 - _bell(from_disc, DISC_RADIUS))
    )
    # The first terms of the series of the Bessel function I0.
    quarter = concentration**2 / 4
    normaliser = np.log(1 + quarter * (1 + quarter / 4 * (1 + quarter / 9)))
    return flow**2 * (concentration / (np.abs(flow) ** 2 + 1e-12)), normaliser


def density(places: Array) -> Array:
    """How much likelier a large vessel is there than in the periphery."""
    from_disc, (wide, high) = np.abs(places), ARCADE_AXES
    ellipse = np.sqrt((np.minimum(places.real - wide, 0) / wide) ** 2 + (places.imag / high) ** 2)
    arcades = 1 + ARCADE_GAIN * _bell(ellipse - 1, ARCADE_WIDTH) * np.exp(-from_disc)
    axis = 1 - 0.6 * _bell(places.imag, SPARED_BAND) * (1 - _bell(from_disc, DISC_RADIUS))
    return arcades * axis * (1 - 0.9 * _bell(np.abs(places - 1), SPARED_RADIUS))


def _bell(distance: Array, width: float) -> Array:
    return np.exp(np.maximum(distance * distance * (-1 / width**2), -30))
