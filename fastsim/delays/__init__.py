"""Time-delay estimation: one cross-correlation, several weightings, and one test of the peak."""
