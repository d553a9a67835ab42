"""Group unsorted images by eye: a screen by local descriptors proposes pairs, and the chance test decides."""
