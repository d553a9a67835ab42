"""DICOM files and folders: photographs, OCT scans, RT images, segmentations, and CT and MR series.

Only pixels, geometry and laterality leave this package. Messages quote no metadata beyond the standard's own
terms, and name no file inside a folder.
"""

import lazy_loader

# The names of __init__.pyi are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
