"""Where the arithmetic is done: Numba kernels on NumPy arrays, or torch operations."""
