"""Running elastix, and its parameter, transform and point files."""
