"""Find roughly where one image lies on the other."""

from itk_retina.stages.locate.retinal import locate

__all__ = ["locate"]
