"""Say whether to trust a map."""

from itk_retina.stages.judge.retinal import judge

__all__ = ["judge"]
