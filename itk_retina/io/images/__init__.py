"""Image formats, one a file, behind `read.read_image` and `write.write_image`."""
