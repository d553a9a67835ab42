"""How well two images agree under a map, window by window. Searches, refinements and verdicts all ask it."""
