"""Draw a near map of a retinal pair onto the vessels, by Gauss-Newton steps."""

from itk_retina.stages.refine.feature_mi import refine

__all__ = ["refine"]
