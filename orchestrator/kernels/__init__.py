"""The numba kernels that all kinds share. Importing one loads numba, so callers import it late."""
