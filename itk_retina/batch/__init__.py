"""Whole cohorts: the table of pairs, workers that run a job over its rows, and the batch's own files."""
