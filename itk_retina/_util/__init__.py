"""Plumbing that knows nothing of images: option text, safe writing, threads and workers."""
