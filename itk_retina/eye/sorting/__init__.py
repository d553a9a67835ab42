"""Group unsorted images by eye: a screen of keypoints proposes pairs, and the chance test decides."""
