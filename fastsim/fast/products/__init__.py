"""Measures that follow from dot products: by FFT in a series, and by one product in a collection."""
