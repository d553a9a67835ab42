"""The union of an eye's fields as one picture."""
