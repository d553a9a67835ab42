"""Methods and standard toolkits against a known truth: errors, scores and their page."""
