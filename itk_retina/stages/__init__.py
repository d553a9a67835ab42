"""The steps of a method, a folder each, and beside them what they have in common."""
