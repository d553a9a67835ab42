"""Images derived from an image: smoothed, and its gauge derivatives at any scale.

A feature's name is L, up to four letters, and a Gaussian's sigma from 0.5 to 100 pixels. Each w is a
derivative along the gradient, and each v one along the isophote, so "Lw:2" is the gradient's magnitude.
Volumes have no v. The preset "thesis" is Lw:2+Lw:4, and "thesis_best" adds Lvvv:2+Lwvvv:4.

An image is mirrored at its border and continued past a mask, so that the mask's outline is no edge.
"""

from itk_retina.features.filters import smooth
from itk_retina.features.gauge import Feature
from itk_retina.features.stack import PRESETS, feature_images

__all__ = ["PRESETS", "Feature", "feature_images", "smooth"]
