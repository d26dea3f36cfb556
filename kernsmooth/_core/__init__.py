"""The numerical core: NumPy and SciPy on clean float64 arrays."""
