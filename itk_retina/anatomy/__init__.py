"""Structures of the eye."""
