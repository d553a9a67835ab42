"""Lesions through the visits of an eye: their area on one scale, and their growth."""
