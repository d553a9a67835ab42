"""The thesis's studies: of a measure's surface, of features and of grades."""
