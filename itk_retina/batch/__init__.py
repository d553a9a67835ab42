"""Whole cohorts: the table of pairs, the job for each row, and the batch's own files."""
