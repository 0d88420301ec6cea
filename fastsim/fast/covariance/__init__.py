"""The covariance family: sliding sums in a series, and products in a collection."""
