"""Images in memory and on disk: geometry, readers, writers, the imaged field and pyramids."""
