"""The chip, one unit to a file. It is plain Python that Numba compiles: see `native`."""
