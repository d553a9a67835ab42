"""What a person sees of a result: the review page, notebook output and plots."""
