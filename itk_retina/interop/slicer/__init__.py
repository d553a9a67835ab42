"""3D Slicer's space, markups, scenes, module and SlicerElastix presets."""
