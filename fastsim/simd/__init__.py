"""Building blocks for kernels: vector lanes, special functions, scaling, window sums and the FFT."""
