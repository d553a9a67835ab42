"""A whole eye: many images, linked where they overlap and placed on one canvas."""
