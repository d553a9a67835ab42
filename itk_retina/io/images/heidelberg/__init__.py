"""Heidelberg Engineering's .vol and .e2e files: the localiser, the en-face projection, B-scans and layers.

Only the fields for pixels, geometry and laterality are parsed, so an odd name or date stops no file.
"""

import lazy_loader

# The names of __init__.pyi are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
