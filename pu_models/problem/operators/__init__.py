"""Matrices as sums of blocks over dense, sparse and Dask arrays, which stay where they are."""
