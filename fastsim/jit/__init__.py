"""Numba loops: arrays and scalars in, arithmetic only. Callers check shapes and allocate."""
