"""Every window against every other: the matrix profile, and its motifs and discords."""
