"""Decision trees that grade results as the user would (thesis 4.5)."""
