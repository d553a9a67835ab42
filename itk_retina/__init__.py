"""Multimodal image registration for the eye, built on ITK."""

import lazy_loader

__version__ = "0.1.0"

# The names of __init__.pyi are imported on first use, so nobody waits for a feature that they skip.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
