"""Both images of a result on one grid, with a mask of where both show retina."""
