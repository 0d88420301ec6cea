"""Elastic measures: lower bounds first, then the survivors in lanes."""
