"""Input arrays, tiles, the thread pool and selection: all that does not depend on the measure."""
