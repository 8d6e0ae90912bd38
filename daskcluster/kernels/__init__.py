"""Numba kernels: arrays in, arrays out, with no knowledge of Dask."""
