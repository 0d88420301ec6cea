"""SimilB: a dot product above the line, and a sum of roots below it."""
