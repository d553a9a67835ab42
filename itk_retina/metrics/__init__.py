"""Similarity measures of two aligned arrays. Higher is better, and information is in nats."""

import lazy_loader

# The names of __init__.pyi are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
