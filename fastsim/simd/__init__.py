"""Parts for kernels: vector lanes, special functions, scaling, sums and the FFT."""
