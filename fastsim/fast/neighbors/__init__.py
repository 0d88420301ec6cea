"""Nearest neighbours under the Euclidean distance, by bounds that are never written down."""
