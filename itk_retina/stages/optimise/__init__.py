"""Optimise any metric locally, from a good start."""

from itk_retina.stages.optimise.local import optimise

__all__ = ["optimise"]
