"""The covariance engine: mutual information of Gaussian vectors, and the measures built on it."""
