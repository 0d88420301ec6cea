"""Where and how work runs: threads, work arrays, Dask, and the compiler."""
