"""What this machine can do at best, on all usable cores, for each kind of work."""

import timeit
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from fastsim.runtime.pool import usable_cores
from fastsim.simd import fft
from fastsim.simd.lanes import LANES, load, sqrt, store

STEPS = 1 << 24


@numba.njit(nogil=True)
def multiply_adds(values):
    a, b, c = load(values, (0,)), load(values, (LANES,)), load(values, (2 * LANES,))
    for _ in range(STEPS):
        a, b, c = a * 0.999 + 1.0, b * 0.999 + 1.0, c * 0.999 + 1.0
    store(values, (0,), a + b + c)


@numba.njit(nogil=True)
def roots(values):
    a, b = load(values, (0,)), load(values, (LANES,))
    for _ in range(STEPS // 16):
        a, b = sqrt(a + 1.1), sqrt(b + 1.1)
    store(values, (0,), a + b)


def transforms(blocks):
    spectra = fft.forward(blocks)
    for _ in range(50):
        fft.inverse(spectra, blocks)
        fft.forward(blocks, spectra)


def rate(function, make, amount):
    cores = usable_cores()
    inputs = [make() for _ in range(cores)]
    with ThreadPoolExecutor(cores) as pool:
        seconds = min(timeit.repeat(lambda: list(pool.map(function, inputs)), number=1, repeat=40))
    return cores * amount / seconds


def measure():
    """A second's worth of bytes read or written, float64 operations, roots, and FFT samples."""
    return {
        "bytes": rate(lambda pair: np.copyto(*pair), lambda: np.ones((2, 1 << 23)), 1 << 27),
        "operations": rate(multiply_adds, lambda: np.ones(3 * LANES), 3 * LANES * STEPS),
        "roots": rate(roots, lambda: np.ones(2 * LANES), 2 * LANES * STEPS // 16),
        "FFT": rate(transforms, lambda: np.zeros((32, 1024)), 101 * 32 * 1024),
    }
