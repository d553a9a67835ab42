"""Images derived from an image: smoothed, and its gauge derivatives at any scale."""

from itk_retina.features.filters import smooth
from itk_retina.features.gauge import Feature
from itk_retina.features.stack import PRESETS, feature_images

__all__ = ["PRESETS", "Feature", "feature_images", "smooth"]
