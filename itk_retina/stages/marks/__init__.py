"""Take out what belongs to the device or the export, and not to the eye."""

from itk_retina.stages.marks.one_image import retina_of
from itk_retina.stages.marks.shared import without_marks, without_shifted_marks

__all__ = ["retina_of", "without_marks", "without_shifted_marks"]
