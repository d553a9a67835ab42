"""A measure over translation and rotation (thesis 3.4.1 and 5.6.1)."""
