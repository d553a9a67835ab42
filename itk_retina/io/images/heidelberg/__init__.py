"""Heidelberg Engineering's .vol and .e2e files: the localiser or the en-face projection.

Only the fields for pixels, geometry and laterality are parsed, so an odd name or date stops no file.
"""

from itk_retina.io.images.heidelberg.e2e import read_e2e
from itk_retina.io.images.heidelberg.e2e_records import is_e2e
from itk_retina.io.images.heidelberg.vol import is_vol, read_vol

__all__ = ["is_e2e", "is_vol", "read_e2e", "read_vol"]
