"""Every window against every other: the matrix profile."""
