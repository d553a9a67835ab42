"""Regions of an image as users give them: masks, GeoJSON and ImageJ's ROIs. All become polygons."""
