"""Maps from the fixed image's pixels to the moving image's: a linear part and smooth bends."""

from itk_retina.transforms.bends import Bend, BSpline, Quadratic, ThinPlate
from itk_retina.transforms.maps import LINEAR_MODELS, MODELS, Map

__all__ = ["LINEAR_MODELS", "MODELS", "BSpline", "Bend", "Map", "Quadratic", "ThinPlate"]
