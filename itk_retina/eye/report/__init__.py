"""The review page of an eye, and its notebook output."""
