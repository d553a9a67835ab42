"""Multimodal image registration for the eye, built on ITK."""
