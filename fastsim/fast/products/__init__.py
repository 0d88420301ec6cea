"""Measures that follow from dot products: by FFT in a series, by one product in a collection."""
