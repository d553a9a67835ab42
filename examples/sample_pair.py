"""The pair of the ITK examples: a simulated SLO image and the bundled photograph, roughly aligned."""

import itk
import numpy as np

from itk_retina import simulate

_PHOTOGRAPH = simulate.photograph()
_SLO = simulate.simulate_slo(_PHOTOGRAPH, size=288, degrees=2, curve=0)
# The photograph is given the spacing and origin that put it within some pixels of the SLO image.
_SPACING = 1 / _SLO.to_photograph.scale
_ORIGIN = np.array([148, 141]) - _SPACING * _SLO.to_photograph(np.array([[144, 144]]))[0]

# A position in the fixed image, and the same place in the moving one.
TRUTH = [200, 100], (_ORIGIN + _SPACING * _SLO.to_photograph(np.array([[200, 100]]))[0]).tolist()


def itk_images():
    """The fixed and the moving image."""
    moving = itk.image_from_array(_PHOTOGRAPH[..., 1].astype(np.float32))
    moving.SetSpacing([_SPACING] * 2)
    moving.SetOrigin(_ORIGIN.tolist())
    return itk.image_from_array(_SLO.pixels.astype(np.float32)), moving
