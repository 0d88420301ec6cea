"""Walking a series in tiles or a matrix in blocks, and keeping all, the best, or those in range."""
