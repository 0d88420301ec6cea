"""Norms of a difference: neighbouring windows or cases in lanes, after coarse bounds."""
