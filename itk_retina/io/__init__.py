"""Files: images, points, tables, and the folders that results are saved in."""
