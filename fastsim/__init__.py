"""Fast, exact time-series similarity."""
