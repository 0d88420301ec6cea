"""Sums over every pair of two sets of vectors, which all families use on collections."""
