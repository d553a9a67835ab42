"""Whether a spacing can be believed as millimetres in the patient."""

import math
from collections.abc import Sequence

MM_PER_INCH = 25.4
# What cameras, screens and scanners write into a picture. ITK's readers turn it into a spacing.
_USUAL_DPI = (72, 75, 96, 100, 120, 144, 150, 180, 192, 200, 220, 240, 300, 350, 360, 400, 600, 720, 1200)
_FILM_DPI = (2400, 3200, 4000, 4800)
_FINEST_DPI = 9600
# PNG and BMP store whole pixels a metre, which puts 96 dpi this far off; and float32 rounds by far less.
_ROUNDED, _EXACT = 2e-4, 1e-6
# The side of a retinal image: from under adaptive optics' smallest field to once round the inside of an eye.
RETINAL_FIELD_MM = (0.05, 80.0)


def is_scale(spacing: Sequence[float]) -> bool:
    """False if every step is a stand-in of 1 or a print resolution."""
    return not all(step == 1 or is_print_resolution(step) for step in spacing)


def is_print_resolution(step_mm: float) -> bool:
    """Whether it is a usual count of dots an inch, also as whole dots a centimetre, or any whole count."""
    dpi = MM_PER_INCH / step_mm
    usual = (*_USUAL_DPI, *_FILM_DPI, *(2.54 * round(each / 2.54) for each in _USUAL_DPI))
    if any(math.isclose(dpi, each, rel_tol=_ROUNDED) for each in usual):
        return True
    # A finer one is whole hundreds, unless it is a spacing as people type it, such as 0.0127 for 2000.
    if dpi > max(_USUAL_DPI):
        hundreds = 100 * round(min(dpi, _FINEST_DPI) / 100)
        typed = math.isclose(step_mm, round(step_mm, 5), rel_tol=_EXACT)
        return math.isclose(dpi, hundreds, rel_tol=_EXACT) and not typed
    # Multiples of 127 dpi are round millimetres, such as 0.2 and 0.05.
    whole = round(dpi)
    return whole % 127 != 0 and math.isclose(dpi, whole, rel_tol=_EXACT)


def fits_an_eye(size: Sequence[int], spacing_mm: Sequence[float]) -> bool:
    """Whether a 2D image of this size and spacing can show a retina."""
    side_mm = math.sqrt(math.prod(size) * math.prod(spacing_mm))
    return RETINAL_FIELD_MM[0] <= side_mm <= RETINAL_FIELD_MM[1]
