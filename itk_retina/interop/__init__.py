"""The ways into and out of ITK, elastix and 3D Slicer. Each toolkit is imported on first use."""
