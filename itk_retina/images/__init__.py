"""Images in memory: geometry, the field of view, pyramids and resampling. File formats are in `io`."""
